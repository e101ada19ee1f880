//! Shows how one text becomes another: the lines that change, and in a long line the words.

use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp, DiffTag};

use super::values::{self, ROW};
use crate::view::text::{Detail, Line, Page, Tone};

const CONTEXT_LINES: usize = 2;
const CONTEXT_WORDS: usize = 8;

const REMOVED: (&str, Tone) = ("- ", Tone::Bad);
const ADDED: (&str, Tone) = ("+ ", Tone::Good);

pub(super) fn lines(old: &str, new: &str, detail: Detail) -> Page {
    let ending_changes =
        !old.is_empty() && !new.is_empty() && old.ends_with('\n') != new.ends_with('\n');
    let [old, new] = [old, new].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let mut page = Page::new();
    let one = |(sign, tone): (&str, Tone), line: &str| {
        let mut rows = values::folded(&Line::of(tone, sign), tone, bare(line), detail);
        if ending_changes && !line.ends_with('\n') {
            rows.extend_last(Line::of(Tone::Faint, "  (no final newline)"));
        }
        rows
    };
    for group in hunks(&old, &new, CONTEXT_LINES) {
        if group.first().is_some_and(|run| run.old_range().start > 0) {
            page.push(Line::of(Tone::Faint, "  ⋮"));
        }
        for run in group {
            let (was, now) = (part(&old, run.old_range()), part(&new, run.new_range()));
            let is_long = |line: &&str| line.len() > detail.limit(2 * ROW);
            if run.tag() == DiffTag::Equal {
                page.extend(was.iter().map(|line| context(line, detail)));
            } else if was.len() == now.len() && was.iter().all(is_long) {
                let pairs = was.iter().zip(now);
                pairs.for_each(|(was, now)| page.append(words(bare(was), bare(now))));
            } else {
                was.iter().for_each(|line| page.append(one(REMOVED, line)));
                now.iter().for_each(|line| page.append(one(ADDED, line)));
            }
        }
    }
    page
}

/// Each place at which two long lines differ, with a few words around it.
pub(super) fn words(old: &str, new: &str) -> Page {
    let ends_a_word = |c: char| !c.is_alphanumeric() && c != '_';
    let split = |text| Vec::from_iter(str::split_inclusive(text, ends_a_word));
    let (old, new) = (split(old), split(new));
    let mut page = Page::new();
    for place in hunks(&old, &new, CONTEXT_WORDS) {
        let Some((first, last)) = place.first().zip(place.last()) else {
            continue;
        };
        let was = first.old_range().start..last.old_range().end;
        let now = first.new_range().start..last.new_range().end;
        for ((sign, tone), all, range) in [(REMOVED, &old, was), (ADDED, &new, now)] {
            let dots = |is_cut| if is_cut { "…" } else { "" };
            let (before, after) = (dots(range.start > 0), dots(range.end < all.len()));
            let text = format!("{before}{}{after}", part(all, range).concat());
            page.append(values::folded(
                &Line::of(tone, sign),
                tone,
                &text,
                Detail::Brief,
            ));
        }
    }
    page
}

fn hunks(old: &[&str], new: &[&str], context: usize) -> Vec<Vec<DiffOp>> {
    // After the time limit the diff may be longer than necessary, but it is still correct.
    let deadline = Some(Instant::now() + Duration::from_secs(2));
    let runs = similar::capture_diff_slices_deadline(Algorithm::Myers, old, new, deadline);
    similar::group_diff_ops(runs, context)
}

fn context(line: &str, detail: Detail) -> Line {
    let (row, rest) = values::first_row(bare(line), detail.limit(ROW));
    let dots = if rest.is_empty() { "" } else { "…" };
    Line::of(Tone::Faint, format!("  {row}{dots}"))
}

fn part<'a>(all: &'a [&'a str], range: Range<usize>) -> &'a [&'a str] {
    all.get(range).unwrap_or_default()
}

fn bare(line: &str) -> &str {
    line.strip_suffix('\n').unwrap_or(line)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::view::text::Appearance;

    fn shown(old: &str, new: &str, detail: Detail) -> String {
        lines(old, new, detail).render(Appearance::default())
    }

    #[test]
    fn text_shows_the_lines_that_change() {
        assert_eq!(
            shown("a\nb\nc\nd\ne\nf\n", "a\nb\nc\nd\nE\nf", Detail::Brief),
            "  ⋮\n  c\n  d\n- e\n- f\n+ E\n+ f  (no final newline)\n"
        );
    }

    #[test]
    fn a_long_line_is_cut_around_each_change() {
        let line = |one: &str, other: &str| {
            let filler = "x ".repeat(5000);
            format!("{filler}{one} {filler}{other} {filler}\n")
        };
        let text = shown(&line("read", "no"), &line("write", "yes"), Detail::Brief);
        let around = |sign, word| format!("{sign} …{0}{word} {0}…\n", "x ".repeat(8));
        let places = [("-", "read"), ("+", "write"), ("-", "no"), ("+", "yes")];
        assert_eq!(text, places.map(|(sign, word)| around(sign, word)).concat());
    }
}

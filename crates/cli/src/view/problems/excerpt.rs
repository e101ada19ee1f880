//! The source lines that a diagnostic points at, masked and drawn by miette.
//!
//! Only labelled lines are shown. Their neighbours might hold a secret that nobody has marked yet,
//! as in a var file that does not parse.

use std::fmt;
use std::ops::Range;

use miette::{
    GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteError, MietteSpanContents,
    SourceCode, SourceSpan, SpanContents,
};
use stack_hcl_parse::syntax::Span;

use crate::view::text::{Appearance, Line, Page, escape};

/// The most bytes of a line that are shown when the output is not a terminal.
const LONGEST_LINE: usize = 300;
/// The columns that miette's line numbers and our ellipses take.
const MARGIN: usize = 10;

/// Adjacent lines of one file, with their labels.
#[derive(Debug)]
struct Excerpt {
    title: String,
    first_line: usize,
    text: String,
    labels: Vec<LabeledSpan>,
}

/// One label, on the line where its span starts.
struct LabelledLine {
    file: String,
    number: usize,
    column: usize,
    line: String,
    range: Range<usize>,
    label: String,
}

/// Draws the labels in the order given, because for a dependency cycle that order is the cycle's
/// path.
pub(crate) fn draw(
    labels: &[(Span, String)],
    mask: &dyn Fn(&str) -> String,
    appearance: Appearance,
) -> Page {
    let room = appearance
        .width
        .map_or(LONGEST_LINE, |width| width.saturating_sub(MARGIN).max(40));
    let lines: Vec<LabelledLine> = labels
        .iter()
        .map(|(span, label)| LabelledLine::new(span, label, mask, room))
        .collect();
    let theme = if appearance.color {
        GraphicalTheme::unicode()
    } else {
        GraphicalTheme::unicode_nocolor()
    };
    let handler = GraphicalReportHandler::new_themed(theme).without_primary_span_start();
    let mut page = Page::new();
    for excerpt in lines
        .chunk_by(LabelledLine::is_adjacent_to)
        .filter_map(Excerpt::new)
    {
        let mut drawn = String::new();
        if handler.render_report(&mut drawn, &excerpt).is_err() {
            page.push(Line::indented(2).plain(format!("at {}", excerpt.title)));
            continue;
        }
        // The first line is for a message, and an excerpt has none.
        page.extend(drawn.lines().skip(1).map(Line::precolored));
    }
    page
}

/// The line and column of a byte, counted from 1 and in characters.
pub(crate) fn position(text: &str, offset: usize) -> (usize, usize) {
    let before = text
        .get(..text.floor_char_boundary(offset))
        .unwrap_or_default();
    let in_line = before.rsplit('\n').next().unwrap_or_default();
    let line = before.matches('\n').count() + 1;
    (line, in_line.chars().count() + 1)
}

impl LabelledLine {
    fn new(span: &Span, label: &str, mask: &dyn Fn(&str) -> String, room: usize) -> Self {
        let text = span.file().text();
        // The end of a file is shown on its last line.
        let start = text.floor_char_boundary(span.range().start.min(text.trim_end().len()));
        let (before, after) = text.split_at_checked(start).unwrap_or(("", ""));
        let head = before.rsplit('\n').next().unwrap_or_default();
        let tail = after.lines().next().unwrap_or_default();
        let (marked, rest) = tail
            .split_at_checked(span.range().len())
            .unwrap_or((tail, ""));

        // Masking changes the line's length. The label's new range is found from the text that is
        // unchanged before it and after it.
        let clean = |text: &str| escape::line(&mask(text)).replace('\t', "    ");
        let line = clean(&format!("{head}{marked}{rest}"));
        let from = shared_bytes(line.chars(), clean(head).chars());
        let to = line.len() - shared_bytes(line.chars().rev(), clean(rest).chars().rev());
        let (line, range) = shortened(line, from..to.max(from), room);

        let (number, column) = position(text, start);
        let file = escape::line(span.file().name()).into_owned();
        Self {
            file,
            number,
            column,
            line,
            range,
            label: escape::line(&mask(label)).into_owned(),
        }
    }

    fn is_adjacent_to(&self, next: &Self) -> bool {
        let same_line = next.number == self.number && next.line == self.line;
        self.file == next.file && (same_line || next.number == self.number + 1)
    }
}

fn shared_bytes(one: impl Iterator<Item = char>, other: impl Iterator<Item = char>) -> usize {
    one.zip(other)
        .take_while(|(a, b)| a == b)
        .map(|(c, _)| c.len_utf8())
        .sum()
}

/// Cuts a long line around the labelled range. If the line wrapped, its label would point at the
/// wrong text.
fn shortened(line: String, range: Range<usize>, room: usize) -> (String, Range<usize>) {
    if line.len() <= room {
        return (line, range);
    }
    let from = if range.end <= room {
        0
    } else {
        range.start.saturating_sub(room / 4)
    };
    let from = line.floor_char_boundary(from);
    let to = line.floor_char_boundary(from + room);
    let lead = if from > 0 { "…" } else { "" };
    let trail = if to < line.len() { "…" } else { "" };
    let moved = |offset: usize| offset.min(to) - from + lead.len();
    let kept = line.get(from..to).unwrap_or_default();
    let range = moved(range.start)..moved(range.end);
    (format!("{lead}{kept}{trail}"), range)
}

impl Excerpt {
    fn new(lines: &[LabelledLine]) -> Option<Self> {
        let first = lines.first()?;
        let (mut text, mut labels, mut line_start) = (String::new(), Vec::new(), 0);
        for same_line in lines.chunk_by(|a, b| a.number == b.number) {
            text.push_str(&same_line.first()?.line);
            // The space leaves room for a label that points past the end of its line.
            text.push_str(" \n");
            labels.extend(same_line.iter().map(|line| {
                let label = Some(line.label.clone()).filter(|label| !label.is_empty());
                LabeledSpan::new(label, line_start + line.range.start, line.range.len())
            }));
            line_start = text.len();
        }
        let title = format!("{}:{}:{}", first.file, first.number, first.column);
        Some(Self {
            title,
            first_line: first.number - 1,
            text,
            labels,
        })
    }
}

impl fmt::Display for Excerpt {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        Ok(())
    }
}

impl std::error::Error for Excerpt {}

impl miette::Diagnostic for Excerpt {
    fn source_code(&self) -> Option<&dyn SourceCode> {
        Some(self)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        Some(Box::new(self.labels.iter().cloned()))
    }
}

/// An excerpt holds only the lines to show, so every request from miette gets all of them.
impl SourceCode for Excerpt {
    fn read_span<'a>(
        &'a self,
        _: &SourceSpan,
        _: usize,
        _: usize,
    ) -> Result<Box<dyn SpanContents<'a> + 'a>, MietteError> {
        Ok(Box::new(MietteSpanContents::new_named(
            self.title.clone(),
            self.text.as_bytes(),
            (0..self.text.len()).into(),
            self.first_line,
            0,
            self.text.lines().count(),
        )))
    }
}

#[cfg(test)]
mod tests {
    use stack_hcl_parse::syntax::SourceFile;

    use super::*;

    fn drawn(text: &str, ranges: &[Range<usize>]) -> String {
        let file = SourceFile::new("stack.hcl", "stack.hcl", text);
        let labels: Vec<_> = ranges
            .iter()
            .map(|range| (Span::new(&file, range.clone()), "here".to_owned()))
            .collect();
        draw(
            &labels,
            &|text| text.replace("hunter2", "(sensitive)"),
            Appearance::default(),
        )
        .render(Appearance::default())
    }

    #[test]
    fn a_label_follows_its_text_past_secrets_and_escapes() {
        let text = "other = \"unmarked\"\r\na = [\"hunter2\u{1b}\", oops]\r\n";
        let start = text.find("oops").unwrap();
        insta::assert_snapshot!(drawn(text, std::slice::from_ref(&(start..start + 4))), @r#"
          ╭─[stack.hcl:2:18]
        2 │ a = ["(sensitive)\u001b", oops]
          ·                           ──┬─
          ·                             ╰── here
          ╰────
        "#);
    }

    #[test]
    fn no_span_panics_or_shows_part_of_a_secret() {
        let text = "é\t= \"hunter2\"\n\n🙂 = 1\n";
        for start in 0..text.len() + 2 {
            for end in start..text.len() + 2 {
                let shown = drawn(text, &[start..end, end..end]);
                assert!(
                    shown.contains("here") && !shown.contains("hun") && !shown.contains("r2"),
                    "{shown}"
                );
            }
        }
    }

    #[test]
    fn a_very_long_line_is_cut_around_the_label() {
        let text = format!("{0}oops{0}", "é".repeat(5000));
        let shown = drawn(&text, std::slice::from_ref(&(10_000..10_004)));
        assert!(shown.contains("éoopsé") && shown.len() < 600, "{shown}");
    }
}

//! Lays out one value so that it fits a screen. Whatever is cut says so where it was.

use serde_json::Value as Json;
use stack_engine::plan::FieldValue;

use crate::view::text::{Detail, Line, Page, Tone, words};

pub(super) const UNKNOWN: &str = "(known after apply)";
/// The columns that a change's fields may take. Their stage and their change indent them further.
pub(super) const WIDTH: usize = 112;
/// A collection or a document that is longer than this gets lines of its own.
pub(super) const INLINE_VALUE: usize = 72;
/// A path that is longer than this is left out of the alignment, so that it does not push the other
/// values to the right.
const ALIGNED_PATH: usize = 44;
/// Without `-v`, a long line is folded into rows of this width, and cut after this many.
pub(super) const ROW: usize = 100;
const ROWS: usize = 6;

/// Returns the value as several lines if it would not read well on one: multi-line text, a JSON
/// document or a long collection.
pub(super) fn long_text(value: &FieldValue) -> Option<String> {
    let FieldValue::Known(json) = value else {
        return None;
    };
    let is_long = || one_line(json).len() > INLINE_VALUE;
    match json {
        Json::String(text) if text.trim_end().contains('\n') => Some(text.clone()),
        Json::String(_) if is_long() => Some(laid_out(&value.json_document()?, 0) + "\n"),
        Json::Array(_) | Json::Object(_) if is_long() => Some(laid_out(json, 0) + "\n"),
        _ => None,
    }
}

/// JSON in which each part that fits on a line has one, so that a policy takes few.
fn laid_out(json: &Json, indent: usize) -> String {
    let (open, close, parts): (_, _, Vec<(String, &Json)>) = match json {
        Json::Array(items) => (
            '[',
            ']',
            items.iter().map(|it| (String::new(), it)).collect(),
        ),
        Json::Object(entries) => {
            let entry = |(key, it): (&String, _)| (format!("{}: ", Json::from(key.as_str())), it);
            ('{', '}', entries.iter().map(entry).collect())
        }
        scalar => return scalar.to_string(),
    };
    let part = |(key, value): &(String, &Json)| format!("{key}{}", laid_out(value, indent + 2));
    let parts = Vec::from_iter(parts.iter().map(part));
    let short = parts.join(", ");
    if short.is_empty() || (indent + short.len() <= INLINE_VALUE && !short.contains('\n')) {
        return format!("{open}{short}{close}");
    }
    let margin = " ".repeat(indent);
    let parts = parts.join(&format!(",\n{margin}  "));
    format!("{open}\n{margin}  {parts}\n{margin}{close}")
}

pub(super) fn inline(value: &FieldValue, tone: Tone) -> Line {
    match value {
        FieldValue::Known(json) => Line::of(tone, one_line(json)),
        FieldValue::Unknown => Line::of(Tone::Pending, UNKNOWN),
        _ => Line::of(Tone::Faint, "(sensitive)"),
    }
}

pub(super) fn one_line(json: &Json) -> String {
    match json {
        Json::Array(items) => {
            let items: Vec<String> = items.iter().map(one_line).collect();
            format!("[{}]", items.join(", "))
        }
        Json::Object(entries) if !entries.is_empty() => {
            let entry = |(key, value): (&String, &Json)| {
                let bare =
                    !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
                match bare {
                    true => format!("{key} = {}", one_line(value)),
                    false => format!("{} = {}", Json::from(key.as_str()), one_line(value)),
                }
            };
            let entries: Vec<String> = entries.iter().map(entry).collect();
            format!("{{ {} }}", entries.join(", "))
        }
        scalar => scalar.to_string(),
    }
}

pub(super) fn is_blank(value: &FieldValue) -> bool {
    matches!(value, FieldValue::Known(json) if ["\"\"", "[]", "{}"].contains(&&*json.to_string()))
}

pub(super) fn value_column<'a>(paths: impl Iterator<Item = &'a str>) -> usize {
    let widths = paths.map(|path| Line::of(Tone::Plain, path).width());
    widths
        .filter(|width| *width <= ALIGNED_PATH)
        .max()
        .unwrap_or(0)
}

/// The columns that are left for a value after `lead`.
pub(super) fn room_after(lead: &Line, detail: Detail) -> usize {
    detail.limit(WIDTH.saturating_sub(lead.width()).max(UNKNOWN.len() * 2))
}

/// One line of text after `lead`. Each row that continues it has `lead` too, and is indented.
pub(super) fn folded(lead: &Line, tone: Tone, text: &str, detail: Detail) -> Page {
    let (mut page, mut rest) = (Page::new(), text);
    for number in 0..ROWS {
        let (row, after) = first_row(rest, detail.limit(ROW));
        page.push(
            lead.clone()
                .plain(words::when(number > 0, "    "))
                .add(tone, row),
        );
        rest = after;
        if rest.is_empty() {
            return page;
        }
    }
    let cut = cut(rest.chars().count(), "character");
    page.push(lead.clone().plain("    ").append(cut));
    page
}

/// Breaks after a space or punctuation if there is one late in the row, so that words stay whole.
pub(super) fn first_row(text: &str, width: usize) -> (&str, &str) {
    let Some((end, _)) = text.char_indices().nth(width) else {
        return (text, "");
    };
    let (row, _) = text.split_at(end);
    let late = |gap: Option<usize>| gap.filter(|gap| *gap > end / 2);
    let gap = late(row.rfind([' ', ','])).or_else(|| late(row.rfind(['(', '{', '/', ':', ';'])));
    text.split_at(gap.map_or(end, |gap| gap + 1))
}

/// The first `rows` of `page`, unless only one or two would be left out.
pub(super) fn cut_after(page: Page, rows: usize) -> Page {
    match page.lines().split_at_checked(rows) {
        Some((kept, rest)) if rest.len() > 2 => kept
            .iter()
            .cloned()
            .chain([cut(rest.len(), "line")])
            .collect(),
        _ => page,
    }
}

/// Stands where something was left out.
pub(super) fn cut(count: usize, noun: &str) -> Line {
    let count = words::counted(count, &format!("more {noun}"));
    Line::of(Tone::Faint, format!("… {count} (-v shows them)"))
}

/// `items` with commas between them, in rows that fit.
pub(super) fn in_rows<S: AsRef<str>>(items: &[S]) -> Vec<Vec<&str>> {
    let (mut rows, mut width): (Vec<Vec<&str>>, usize) = (Vec::new(), 0);
    for item in items.iter().map(AsRef::as_ref) {
        width += item.len() + 2;
        match rows.last_mut().filter(|_| width <= ROW) {
            Some(row) => row.push(item),
            None => {
                rows.push(vec![item]);
                width = item.len() + 2;
            }
        }
    }
    rows
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::view::text::Appearance;

    #[test]
    fn a_document_takes_a_line_for_each_part_that_fits_one() {
        let policy = r#"{"Statement":[{"Action":["iam:*","s3:Get\u002a"],"Effect":"Allow","Resource":"*"}],"Version":"2012-10-17"}"#;
        let expected = [
            "{",
            r#"  "Statement": [{"Action": ["iam:*", "s3:Get*"], "Effect": "Allow", "Resource": "*"}],"#,
            r#"  "Version": "2012-10-17""#,
            "}\n",
        ];
        let text = long_text(&FieldValue::Known(json!(policy)));
        assert_eq!(text, Some(expected.join("\n")));
    }

    #[test]
    fn a_long_line_is_folded_and_says_where_it_is_cut() {
        let shown = |text: &str, detail| {
            folded(&Line::new(), Tone::Plain, text, detail).render(Appearance::default())
        };
        let text = "é".repeat(1000);
        let brief = shown(&text, Detail::Brief);
        assert_eq!(brief.matches('é').count(), 600);
        assert!(brief.ends_with("… 400 more characters (-v shows them)\n"));
        assert_eq!(shown(&text, Detail::Full), text + "\n");
    }
}

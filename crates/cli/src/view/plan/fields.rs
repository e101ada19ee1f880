//! Shows the fields that change, in aligned columns. Long values are shown as line diffs.

use std::time::Duration;

use serde_json::Value as Json;
use similar::{ChangeTag, TextDiff};
use stack_engine::plan::{FieldChange, FieldValue};

use crate::view::text::{Line, Page, Tone, words};

pub(super) const UNKNOWN: &str = "(known after apply)";
/// A path that is longer than this is left out of the alignment, so that it does not push the other
/// values to the right.
const ALIGNED_PATH: usize = 44;
pub(super) const INLINE_VALUE: usize = 72;

/// Shows each field's value before and after the change.
pub(crate) fn differences(fields: &[FieldChange]) -> Page {
    let column = value_column(fields.iter().map(|field| field.path.as_str())) + 2;
    let mut page = Page::new();
    for field in fields {
        let (sign, tone) = match (&field.before, &field.after) {
            (None, _) => ("+ ", Tone::Good),
            (_, None) => ("- ", Tone::Bad),
            _ => ("~ ", Tone::Changed),
        };
        let lead = Line::of(tone, sign)
            .plain(&field.path)
            .pad_to(column)
            .faint(" = ");
        let warning = words::when(field.forces_replacement, "  # forces replacement");
        let (head, body) = difference(field.before.as_ref(), field.after.as_ref());
        page.push(lead.wrap_here().append(head).add(Tone::Bad, warning));
        page.append(body.indented(4));
    }
    page
}

/// Returns the text that follows the `=`, and the lines that go below it.
fn difference(before: Option<&FieldValue>, after: Option<&FieldValue>) -> (Line, Page) {
    let (old, new) = (before.and_then(long_text), after.and_then(long_text));
    let side = |value: Option<&FieldValue>, text: &Option<String>, tone| match (value, text) {
        (_, Some(text)) => Line::of(
            Tone::Faint,
            format!("({})", words::counted(text.lines().count(), "line")),
        ),
        (Some(value), None) => inline(value, tone),
        (None, None) => Line::new(),
    };
    let head = words::joined(
        [side(before, &old, Tone::Bad), side(after, &new, Tone::Good)],
        " → ",
    );
    // The new value is hidden and may keep the old lines, so they are not shown as deleted.
    if new.is_none() && matches!(after, Some(FieldValue::Unknown | FieldValue::Sensitive)) {
        return (head, Page::new());
    }
    let (old, new) = (old.unwrap_or_default(), new.unwrap_or_default());
    if old == new && !old.is_empty() {
        return (head.faint("  only the layout changes"), Page::new());
    }
    (head, line_diff(&old, &new))
}

fn line_diff(old: &str, new: &str) -> Page {
    // After the time limit the diff may be longer than necessary, but it is still correct.
    let diff = TextDiff::configure()
        .timeout(Duration::from_secs(2))
        .diff_lines(old, new);
    let ending_changes =
        !old.is_empty() && !new.is_empty() && old.ends_with('\n') != new.ends_with('\n');
    let mut page = Page::new();
    for group in diff.grouped_ops(2) {
        if group.first().is_some_and(|op| op.old_range().start > 0) {
            page.push(Line::of(Tone::Faint, "  ⋮"));
        }
        for change in group.iter().flat_map(|op| diff.iter_changes(op)) {
            let (sign, tone) = match change.tag() {
                ChangeTag::Equal => (' ', Tone::Faint),
                ChangeTag::Delete => ('-', Tone::Bad),
                ChangeTag::Insert => ('+', Tone::Good),
            };
            let text = change.value().strip_suffix('\n').unwrap_or(change.value());
            let lacks_ending = ending_changes && change.missing_newline();
            let remark = words::when(lacks_ending, "  (no final newline)");
            page.push(Line::of(tone, format!("{sign} {text}")).faint(remark));
        }
    }
    page
}

/// Returns the value as several lines if it would not read well on one: multi-line text, a JSON
/// document or a long collection.
pub(super) fn long_text(value: &FieldValue) -> Option<String> {
    let FieldValue::Known(json) = value else {
        return None;
    };
    match json {
        Json::String(text) if text.trim_end().contains('\n') => Some(text.clone()),
        Json::String(text) if text.len() > INLINE_VALUE => {
            let document: Json = serde_json::from_str(text).ok()?;
            // The document is reformatted only if parsing it lost nothing, such as digits or a
            // repeated key.
            let faithful = serde_json::to_string(&document).is_ok_and(|again| again == *text);
            (faithful && (document.is_object() || document.is_array()))
                .then(|| format!("{document:#}\n"))
        }
        Json::Array(_) | Json::Object(_) if one_line(json).len() > INLINE_VALUE => {
            Some(format!("{json:#}\n"))
        }
        _ => None,
    }
}

pub(super) fn inline(value: &FieldValue, tone: Tone) -> Line {
    match value {
        FieldValue::Known(json) => Line::of(tone, one_line(json)),
        FieldValue::Unknown => Line::of(Tone::Pending, UNKNOWN),
        _ => Line::of(Tone::Faint, "(sensitive)"),
    }
}

fn one_line(json: &Json) -> String {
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

pub(super) fn value_column<'a>(paths: impl Iterator<Item = &'a str>) -> usize {
    let widths = paths.map(|path| Line::of(Tone::Plain, path).width());
    widths
        .filter(|width| *width <= ALIGNED_PATH)
        .max()
        .unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::view::text::Appearance;

    fn shown(before: Json, after: FieldValue) -> String {
        let (head, body) = difference(Some(&FieldValue::Known(before)), Some(&after));
        let mut page = Page::from(head);
        page.append(body);
        page.render(Appearance::default())
    }

    #[test]
    fn text_shows_the_lines_that_change() {
        let after = FieldValue::Known(json!("a\nb\nc\nd\nE\nf"));
        assert_eq!(
            shown(json!("a\nb\nc\nd\ne\nf\n"), after),
            "(6 lines) → (6 lines)\n  ⋮\n  c\n  d\n- e\n- f\n+ E\n+ f  (no final newline)\n"
        );
    }

    #[test]
    fn a_json_document_in_a_string_is_unfolded() {
        let policy =
            |effect| json!(json!({ "Resource": "x".repeat(80), "Effect": effect }).to_string());
        let text = shown(policy("Allow"), FieldValue::Known(policy("Deny")));
        assert!(
            text.contains("-   \"Effect\": \"Allow\"\n+   \"Effect\": \"Deny\"\n"),
            "{text}"
        );
    }

    #[test]
    fn a_string_cannot_pass_for_an_unknown() {
        assert_eq!(
            shown(json!(UNKNOWN), FieldValue::Unknown),
            "\"(known after apply)\" → (known after apply)\n"
        );
        assert_eq!(
            shown(json!("a\nb"), FieldValue::Sensitive),
            "(2 lines) → (sensitive)\n"
        );
    }
}

//! Shows the fields that change, in aligned columns, each with its value before and after.

use serde_json::Value as Json;
use stack_engine::plan::{FieldChange, FieldValue, Member};

use super::{text_diff, values};
use crate::view::text::{Detail, Line, Page, Tone, words};

/// Without `-v`, the fields of one object or document stop after this many rows.
const MOST_ROWS: usize = 100;

pub(crate) fn differences<'a>(
    fields: impl IntoIterator<Item = &'a FieldChange>,
    detail: Detail,
) -> Page {
    let fields = Vec::from_iter(fields);
    let column = values::value_column(fields.iter().map(|field| field.path.as_str())) + 2;
    let (mut page, mut left_out) = (Page::new(), Vec::new());
    let mut members: &[Member] = &[];
    for field in fields {
        if page.lines().len() >= detail.limit(MOST_ROWS) && !field.forces_replacement {
            left_out.push(field.path.as_str());
            continue;
        }
        for member in field.members.iter().filter(|it| !members.contains(it)) {
            page.append(identity(member));
        }
        members = &field.members;
        let (sign, tone) = match (&field.before, &field.after) {
            (None, _) => ("+ ", Tone::Good),
            (_, None) => ("- ", Tone::Bad),
            _ => ("~ ", Tone::Changed),
        };
        let lead = Line::of(tone, sign).plain(&field.path).pad_to(column);
        let lead = lead.faint(" = ");
        let warning = words::when(field.forces_replacement, "  # forces replacement");
        let (head, body) = difference(field, values::room_after(&lead, detail), detail);
        page.push(lead.wrap_here().append(head).add(Tone::Bad, warning));
        page.append(body.indented(4));
    }
    page.append(cut_fields(&left_out));
    page
}

/// Stands for the fields at `paths`, and says which attributes they belong to.
pub(super) fn cut_fields(paths: &[&str]) -> Page {
    if paths.is_empty() {
        return Page::new();
    }
    let mut attributes = Vec::from_iter(paths.iter().filter_map(|it| it.split(['.', '[']).next()));
    attributes.retain(|name| !name.is_empty());
    attributes.sort_unstable();
    attributes.dedup();
    let lead = words::when(!attributes.is_empty(), ", in ");
    let whose = format!("{lead}{}", words::listed(&attributes, 4));
    values::cut(paths.len(), "field").faint(whose).into()
}

/// Says which member of a list the fields below it belong to.
fn identity(member: &Member) -> Page {
    let unchanged = member.unchanged.iter();
    let fields = unchanged.map(|(path, value)| format!("{path} = {}", values::one_line(value)));
    let text = format!("{} has {}", member.path, Vec::from_iter(fields).join(", "));
    values::folded(
        &Line::of(Tone::Faint, "# "),
        Tone::Faint,
        &text,
        Detail::Brief,
    )
}

/// Returns the text that follows the `=`, and the lines that go below it.
fn difference(field: &FieldChange, room: usize, detail: Detail) -> (Line, Page) {
    if let Some(inside) = field.as_json() {
        return document("JSON", &inside, detail);
    }
    let (before, after) = (field.before.as_ref(), field.after.as_ref());
    let (old, new) = (
        before.and_then(values::long_text),
        after.and_then(values::long_text),
    );
    if old.is_none() && new.is_none() {
        return of_one_line(before, after, room, detail);
    }
    // A side that is one long line is compared as a text too.
    let [old, new] = [(old, before), (new, after)].map(|(text, side)| {
        text.or_else(|| Some(values::one_line(known(side)?) + "\n").filter(|it| it.len() > room))
    });
    let side = |value: Option<&FieldValue>, text: &Option<String>, tone| match (value, text) {
        (_, Some(text)) => size(text.lines().count(), "line"),
        (Some(value), None) => values::inline(value, tone),
        (None, None) => Line::new(),
    };
    let head = arrow(side(before, &old, Tone::Bad), side(after, &new, Tone::Good));
    // The new value is hidden and may keep the old lines, so they are not shown as deleted.
    if is_hidden(after) {
        let old = old.filter(|_| detail == Detail::Full).unwrap_or_default();
        let quoted = |line| Line::of(Tone::Faint, "│ ").plain(line);
        return (head, old.lines().map(quoted).collect());
    }
    let lines = text_diff::lines(&old.unwrap_or_default(), &new.unwrap_or_default(), detail);
    // YAML reads best as lines, unless it was written anew.
    let may_be_shorter = detail == Detail::Brief && lines.lines().len() > 12;
    let yaml = may_be_shorter.then(|| field.as_yaml()).flatten();
    yaml.map(|inside| document("YAML", &inside, detail))
        .filter(|(_, body)| body.lines().len() * 2 < lines.lines().len())
        .unwrap_or((head, lines))
}

fn document(format: &str, inside: &[FieldChange], detail: Detail) -> (Line, Page) {
    let remark = words::when(inside.is_empty(), "  only the layout changes");
    let head = Line::of(Tone::Faint, format!("({format}){remark}"));
    (head, differences(inside, detail))
}

fn of_one_line(
    before: Option<&FieldValue>,
    after: Option<&FieldValue>,
    room: usize,
    detail: Detail,
) -> (Line, Page) {
    let inline = |side: Option<_>, tone| side.map_or_else(Line::new, |it| values::inline(it, tone));
    let (old, new) = (inline(before, Tone::Bad), inline(after, Tone::Good));
    let [was, now] = [before, after].map(|side| known(side).map(values::one_line));
    let head = arrow(old.clone(), new.clone());
    if head.width() <= room {
        return (head, Page::new());
    }
    if old.width().max(new.width()) <= values::ROW {
        let lead = Line::of(
            Tone::Plain,
            words::when(!old.is_empty() && !new.is_empty(), "→ "),
        );
        let rows = [Line::indented(lead.width()).append(old), lead.append(new)];
        return (
            Line::new(),
            rows.into_iter().filter(|row| !row.is_empty()).collect(),
        );
    }
    let length = |text: &Option<String>, line: Line| match text {
        Some(text) => size(text.chars().count(), "character"),
        None => line,
    };
    let head = arrow(length(&was, old), length(&now, new));
    let body = match (was, now) {
        (Some(was), Some(now)) => text_diff::words(&was, &now),
        (Some(was), None) if is_hidden(after) => {
            values::folded(&Line::of(Tone::Faint, "│ "), Tone::Plain, &was, detail)
        }
        (was, now) => text_diff::lines(&was.unwrap_or_default(), &now.unwrap_or_default(), detail),
    };
    (head, body)
}

fn arrow(old: Line, new: Line) -> Line {
    words::joined([old, new], " → ")
}

pub(super) fn size(count: usize, noun: &str) -> Line {
    Line::of(Tone::Faint, format!("({})", words::counted(count, noun)))
}

fn known(side: Option<&FieldValue>) -> Option<&Json> {
    match side? {
        FieldValue::Known(json) => Some(json),
        _ => None,
    }
}

fn is_hidden(side: Option<&FieldValue>) -> bool {
    side.is_some() && known(side).is_none()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::view::text::Appearance;

    fn shown(before: Json, after: FieldValue) -> String {
        let field = FieldChange::new("a", Some(FieldValue::Known(before)), Some(after));
        differences([&field], Detail::Brief).render(Appearance::default())
    }

    #[test]
    fn a_json_document_in_a_string_is_compared_by_structure() {
        let policy = |actions: &str| {
            json!(format!(
                r#"{{"Statement":[{{"Effect":"Allow","Resource":"a\u003eb","Action":[{actions}]}}]}}"#
            ))
        };
        let after = FieldValue::Known(policy(r#""s3:Get", "iam:*""#));
        let expected = [
            "~ a = (JSON)",
            r#"    # Statement[0] has Effect = "Allow", Resource = "a>b""#,
            r#"    + Statement[0].Action[1] = "iam:*""#,
            "",
        ];
        assert_eq!(shown(policy(r#""s3:Get""#), after), expected.join("\n"));
    }

    #[test]
    fn yaml_that_was_written_anew_is_compared_by_structure() {
        let yaml = |quote: &str, last: u8| {
            let entries = (0..20).map(|n| format!("{quote}k{n}{quote}: 1\n"));
            json!(format!("{}last: {last}\n", String::from_iter(entries)))
        };
        let text = shown(yaml("", 1), FieldValue::Known(yaml("\"", 2)));
        assert_eq!(text, "~ a = (YAML)\n    ~ last = 1 → 2\n");
    }

    #[test]
    fn values_of_any_length_fit_and_show_their_change() {
        for length in [10, 50, 95, 120, 5000] {
            let text = |word| json!(format!("{0} {word} {0}", "ab ".repeat(length / 6)));
            let text = shown(text("before"), FieldValue::Known(text("after")));
            assert!(text.contains("before") && text.contains("after"), "{text}");
            assert!(
                text.lines().all(|it| it.chars().count() <= values::WIDTH),
                "{text}"
            );
            assert!(text.lines().count() <= 5, "{text}");
        }
    }

    #[test]
    fn a_string_cannot_pass_for_an_unknown() {
        assert_eq!(
            shown(json!(values::UNKNOWN), FieldValue::Unknown),
            "~ a = \"(known after apply)\" → (known after apply)\n"
        );
        assert_eq!(
            shown(json!("a\nb"), FieldValue::Sensitive),
            "~ a = (2 lines) → (sensitive)\n"
        );
    }
}

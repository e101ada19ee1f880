//! Shows the fields that change, in aligned columns, each with its value before and after.

use serde_json::Value as Json;
use stack_engine::plan::{FieldChange, FieldValue, Member};

use super::{members, text_diff, values};
use crate::view::text::{Detail, Line, Page, Tone, words};

/// Without `-v`, an object shows this many changed fields.
const MOST_FIELDS: usize = 100;
/// Without `-v`, the changes to a text or a document take at most this many rows.
const MOST_ROWS: usize = 60;
/// Those of a stage are cut further to fit in `ROWS_OF_STAGE`, but not below `FEWEST_ROWS` each.
const ROWS_OF_STAGE: usize = 300;
const FEWEST_ROWS: usize = 8;

pub(crate) fn differences<'a>(
    fields: impl IntoIterator<Item = &'a FieldChange>,
    detail: Detail,
) -> Page {
    cut_to(MOST_ROWS, fields, detail)
}

/// How many rows each of a stage's changed values may take. Only the longest are cut.
pub(super) fn fair_rows<'a>(fields: impl IntoIterator<Item = &'a FieldChange>) -> usize {
    let rows = |field| {
        difference(field, values::ROW, Detail::Brief)
            .1
            .lines()
            .len()
    };
    let sizes = Vec::from_iter(fields.into_iter().map(rows));
    let fits = |each: &usize| sizes.iter().map(|it| it.min(each)).sum::<usize>() <= ROWS_OF_STAGE;
    (FEWEST_ROWS..=MOST_ROWS).rfind(fits).unwrap_or(FEWEST_ROWS)
}

pub(super) fn cut_to<'a>(
    rows: usize,
    fields: impl IntoIterator<Item = &'a FieldChange>,
    detail: Detail,
) -> Page {
    let (mut shown, mut left_out) = (Vec::new(), Vec::new());
    for field in fields {
        match shown.len() < detail.limit(MOST_FIELDS) || field.forces_replacement {
            true => shown.push(field),
            false => left_out.push(field.path.as_str()),
        }
    }
    let mut page = listed(&shown, detail.limit(rows), detail);
    page.append(cut_fields(&left_out));
    page
}

/// Each value takes about `rows` at most.
fn listed(fields: &[&FieldChange], rows: usize, detail: Detail) -> Page {
    let column = values::value_column(fields.iter().map(|field| field.path.as_str())) + 2;
    let mut page = Page::new();
    let mut told: &[Member] = &[];
    let mut rest = fields;
    while let Some(field) = rest.first() {
        let whole = members::whole(rest).filter(|_| detail == Detail::Brief);
        let (own, after) = rest.split_at(whole.map_or(1, |(_, count)| count));
        rest = after;

        for member in field.members.iter().filter(|it| !told.contains(it)) {
            page.append(members::identity(member));
        }
        told = &field.members;
        let (sign, tone) = match (&field.before, &field.after) {
            (None, _) => ("+ ", Tone::Good),
            (_, None) => ("- ", Tone::Bad),
            _ => ("~ ", Tone::Changed),
        };
        if let Some((member, _)) = whole {
            page.append(members::in_a_row(sign, tone, member, own));
            continue;
        }
        let name = Line::of(tone, sign).plain(&field.path);
        let (head, body) = difference(
            field,
            values::room_after(&name, detail) - " = ".len(),
            detail,
        );
        // A value that only fits without the alignment does without.
        let is_aligned = !head.is_empty() && column + head.width() < detail.limit(values::WIDTH);
        let lead = name
            .pad_to(if is_aligned { column } else { 0 })
            .faint(" = ");
        let warning = words::when(field.forces_replacement, "  # forces replacement");
        page.push(lead.wrap_here().append(head).add(Tone::Bad, warning));
        // What is only removed matters less than what comes.
        let rows = match field.after {
            None => rows.min(detail.limit(FEWEST_ROWS)),
            Some(_) => rows,
        };
        page.append(values::cut_after(body, rows).indented(4));
    }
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
    yaml.map(|inside| document("YAML; -v shows its lines", &inside, detail))
        .filter(|(_, body)| body.lines().len() * 2 < lines.lines().len())
        .unwrap_or((head, lines))
}

fn document(format: &str, inside: &[FieldChange], detail: Detail) -> (Line, Page) {
    let remark = words::when(inside.is_empty(), "  only the layout changes");
    let head = Line::of(Tone::Faint, format!("({format}){remark}"));
    (head, listed(&Vec::from_iter(inside), usize::MAX, detail))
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
    fn a_member_that_comes_whole_shares_its_rows() {
        let field = |(name, value): (&str, Json)| {
            FieldChange::new(
                format!("in[1].{name}"),
                None,
                Some(FieldValue::Known(value)),
            )
        };
        let fields = [
            ("a[0]", json!("any")),
            ("b", json!("")),
            ("c", json!(22)),
            ("d", json!(true)),
        ];
        assert_eq!(
            differences(&fields.map(field), Detail::Brief).render(Appearance::default()),
            "+ in[1]:\n  + a[0] = \"any\", c = 22, d = true, b = \"\"\n"
        );
    }

    #[test]
    fn yaml_that_was_written_anew_is_compared_by_structure() {
        let yaml = |quote: &str, last: u8| {
            let entries = (0..20).map(|n| format!("{quote}k{n}{quote}: 1\n"));
            json!(format!("{}last: {last}\n", String::from_iter(entries)))
        };
        let text = shown(yaml("", 1), FieldValue::Known(yaml("\"", 2)));
        assert_eq!(
            text,
            "~ a = (YAML; -v shows its lines)\n    ~ last = 1 → 2\n"
        );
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
    fn each_changed_line_is_shown_or_counted_and_only_the_longest_are_cut() {
        let script = |lines| {
            let text = |word| String::from_iter((0..lines).map(|n| format!("{word} {n}\n")));
            let [old, new] = ["get", "put"].map(|it| Some(FieldValue::Known(text(it).into())));
            FieldChange::new("script", old, new)
        };
        let text = |page: Page| page.render(Appearance::default());
        let brief = text(differences([&script(100)], Detail::Brief));
        assert_eq!(brief.lines().count(), 1 + MOST_ROWS + 1);
        assert!(brief.ends_with("    … 140 more lines (-v shows them)\n"));
        let full = text(differences([&script(100)], Detail::Full));
        assert_eq!(full.lines().count(), 1 + 200);

        let mut stage = vec![script(2); 25];
        assert_eq!(fair_rows(&stage), MOST_ROWS);
        stage.extend(vec![script(100); 10]);
        assert_eq!(fair_rows(&stage), 20);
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

//! Shows the members of a list: which one changes, and those that come or go whole.

use stack_engine::plan::{FieldChange, Member};

use super::values;
use crate::view::text::{Detail, Line, Page, Tone};

/// Without `-v`, a member that comes or goes with this many fields has several in each row.
const FIELDS_IN_A_ROW: usize = 4;

/// The member of a list to which the first of `fields` all add short values, or from which they all
/// remove them, and how many of them do.
pub(super) fn whole<'a>(fields: &[&'a FieldChange]) -> Option<(&'a str, usize)> {
    let first = *fields.first()?;
    let is_alike = |member: &str, field: &FieldChange| {
        let is_below = field
            .path
            .strip_prefix(member)
            .is_some_and(|it| it.starts_with('.'));
        let is_short = |value| values::inline(value, Tone::Plain).width() <= values::INLINE_VALUE;
        is_below
            && !field.forces_replacement
            && field.members == first.members
            && field.before.is_some() == first.before.is_some()
            && field
                .before
                .as_ref()
                .xor(field.after.as_ref())
                .is_some_and(is_short)
    };
    let ends = first.path.match_indices("].").map(|(at, _)| at + 1);
    let member = ends.filter_map(|end| first.path.get(..end)).last()?;
    let count = fields.iter().take_while(|it| is_alike(member, it)).count();
    (count >= FIELDS_IN_A_ROW).then_some((member, count))
}

/// The blank fields come last.
pub(super) fn in_a_row(sign: &str, tone: Tone, member: &str, fields: &[&FieldChange]) -> Page {
    let entry = |field: &&FieldChange| {
        let value = field.before.as_ref().or(field.after.as_ref())?;
        let (name, text) = (
            field.path.get(member.len() + 1..)?,
            values::inline(value, tone),
        );
        Some((
            values::is_blank(value),
            format!("{name} = {}", text.render(false)),
        ))
    };
    let mut entries = Vec::from_iter(fields.iter().filter_map(entry));
    entries.sort_by_key(|(is_blank, _)| *is_blank);
    let entries = Vec::from_iter(entries.into_iter().map(|(_, text)| text));
    let mut page = Page::from(Line::of(tone, sign).plain(member).faint(":"));
    for row in values::in_rows(&entries) {
        page.push(Line::indented(2).add(tone, sign).add(tone, row.join(", ")));
    }
    page
}

/// Says which member of a list the fields below it belong to.
pub(super) fn identity(member: &Member) -> Page {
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

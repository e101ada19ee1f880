//! Lists the fields of an object that is created or deleted, shortened so that they stay readable.

use serde_json::Value as Json;
use stack_engine::plan::{FieldChange, FieldValue};
use std::collections::{BTreeMap, BTreeSet};

use super::fields;
use super::values::{self, INLINE_VALUE, UNKNOWN, is_blank};
use crate::view::text::{Detail, Line, Page, Tone};

/// Without `-v`, a new object shows this many fields, and this many lines of each.
const FIELDS: usize = 30;
const LINES: usize = 30;
/// An object with this many fields is mostly a schema, and shows as few as a deleted one.
const SCHEMA: usize = 500;
const FIELDS_OF_DELETED: usize = 4;
/// A prefix that several paths share becomes a heading if it is at least this long.
const HEADING: usize = 12;

/// A path and its value.
type Entry<'a> = (&'a str, FieldValue);

pub(super) fn created(fields: &[FieldChange], detail: Detail) -> Page {
    let limit = match fields.len() {
        ..SCHEMA => FIELDS,
        _ => FIELDS_OF_DELETED,
    };
    shortened(entries(fields), limit, detail)
}

/// The arguments of a data source or an action. They may be all that a plan shows of a policy, so
/// each one that is set is listed.
pub(super) fn arguments(fields: &[FieldChange], detail: Detail) -> Page {
    let mut all = entries(fields);
    all.retain(|(_, value)| detail == Detail::Full || !is_blank(value));
    shortened(all, usize::MAX, detail)
}

/// The few fields that say best which object goes.
pub(super) fn deleted(fields: &[FieldChange], detail: Detail) -> Page {
    let mut all = entries(fields);
    if detail == Detail::Full {
        return nested(&all, detail);
    }
    all.retain(|(_, value)| !is_blank(value));
    let mut first_paths = BTreeMap::new();
    for (path, value) in &all {
        if let FieldValue::Known(Json::String(text)) = value {
            first_paths.entry(text.clone()).or_insert(*path);
        }
    }
    let rank = |(path, value): &Entry<'_>| {
        let is_short_text = matches!(value, FieldValue::Known(Json::String(text))
            if text.len() <= values::ROW
                && !text.contains('\n')
                && (*path == "id" || first_paths.get(text) == Some(path)));
        let name = path.to_lowercase();
        let mut endings = ["name", "identifier"].into_iter();
        let is_name = endings.any(|ending| name.ends_with(ending));
        (
            !is_short_text,
            *path != "id",
            !is_name,
            path.matches(['.', '[']).count(),
        )
    };
    let (shown, hidden) = best(all, FIELDS_OF_DELETED, rank);
    let mut page = nested(&shown, detail);
    page.extend((!hidden.is_empty()).then(|| values::cut(hidden.len(), "field")));
    page
}

fn shortened(mut all: Vec<Entry<'_>>, limit: usize, detail: Detail) -> Page {
    if detail == Detail::Full {
        return nested(&all, detail);
    }
    all.retain(|(_, value)| *value != FieldValue::Known(Json::Null));
    let (mut computed, given): (Vec<_>, Vec<_>) = all
        .into_iter()
        .partition(|(path, value)| *value == FieldValue::Unknown && !path.contains('.'));
    let limit = if given.len() > limit.saturating_add(2) {
        limit
    } else {
        usize::MAX
    };
    // A script or a policy is the last thing to be left out.
    let rank = |(path, value): &Entry<'_>| {
        (
            is_metadata(path) || is_blank(value),
            limit < FIELDS || values::long_text(value).is_none(),
        )
    };
    let (mut shown, hidden) = best(given, limit, rank);
    if computed.len() <= 3 {
        shown.append(&mut computed);
    }
    let mut page = nested(&shown, detail);
    let paths = Vec::from_iter(computed.iter().map(|(path, _)| *path));
    for row in values::in_rows(&paths) {
        page.push(
            Line::new()
                .wrap_here()
                .plain(row.join(", "))
                .faint(" = ")
                .add(Tone::Pending, UNKNOWN),
        );
    }
    page.append(fields::cut_fields(&hidden));
    page
}

/// The `limit` entries of the lowest rank, in their own order, and the paths of the others.
fn best<'a, R: Ord>(
    entries: Vec<Entry<'a>>,
    limit: usize,
    rank: impl Fn(&Entry<'a>) -> R,
) -> (Vec<Entry<'a>>, Vec<&'a str>) {
    let mut ranked = Vec::from_iter(entries.iter().map(rank).zip(0..));
    ranked.sort();
    let kept: BTreeSet<usize> = ranked.into_iter().take(limit).map(|(_, at)| at).collect();
    let (mut shown, mut hidden) = (Vec::new(), Vec::new());
    for (at, entry) in entries.into_iter().enumerate() {
        match kept.contains(&at) {
            true => shown.push(entry),
            false => hidden.push(entry.0),
        }
    }
    (shown, hidden)
}

fn entries(fields: &[FieldChange]) -> Vec<Entry<'_>> {
    let all = fields.iter().filter_map(|field| {
        let value = field.after.as_ref().or(field.before.as_ref())?;
        Some((field.path.as_str(), value.clone()))
    });
    with_short_lists(&all.collect::<Vec<_>>())
}

/// `a[0]`, `a[1]` and so on become one entry `a`, where all are known and they fit on a line.
fn with_short_lists<'a>(entries: &[Entry<'a>]) -> Vec<Entry<'a>> {
    let list_of = |path: &'a str| Some(path.strip_suffix(']')?.rsplit_once('[')?.0);
    let mut sizes: BTreeMap<&str, usize> = BTreeMap::new();
    for (path, _) in entries {
        for list in path.match_indices('[').filter_map(|(at, _)| path.get(..at)) {
            *sizes.entry(list).or_default() += 1;
        }
    }
    let mut folded = Vec::new();
    for run in entries.chunk_by(|(a, _), (b, _)| list_of(a).is_some() && list_of(a) == list_of(b)) {
        let list = run.first().and_then(|(path, _)| list_of(path));
        let list = list.unwrap_or_default();
        let item = |(index, (path, value)): (usize, &Entry<'_>)| match value {
            FieldValue::Known(json)
                if *path == format!("{list}[{index}]") && values::long_text(value).is_none() =>
            {
                Some(json.clone())
            }
            _ => None,
        };
        let items: Option<Json> = run.iter().enumerate().map(item).collect();
        let has_more = || sizes.get(list) != Some(&run.len());
        match items
            .filter(|items| items.to_string().len() + run.len() <= INLINE_VALUE && !has_more())
        {
            Some(items) => folded.push((list, FieldValue::Known(items))),
            None => folded.extend_from_slice(run),
        }
    }
    folded
}

fn nested(mut entries: &[Entry<'_>], detail: Detail) -> Page {
    let mut blocks = Vec::new();
    while !entries.is_empty() {
        let (heading, count) =
            shared_prefix(entries).map_or((None, 1), |(heading, count)| (Some(heading), count));
        let (block, rest) = entries.split_at(count);
        blocks.push((heading, block));
        entries = rest;
    }
    let single = blocks
        .iter()
        .filter(|(heading, _)| heading.is_none())
        .flat_map(|(_, block)| *block);
    let column = values::value_column(single.map(|(path, _)| *path));
    let mut page = Page::new();
    for (heading, block) in blocks {
        let Some(heading) = heading else {
            block
                .iter()
                .for_each(|one| page.append(entry(one, column, detail)));
            continue;
        };
        let inside: Vec<Entry<'_>> = block
            .iter()
            .filter_map(|(path, value)| Some((below(path, heading)?, value.clone())))
            .collect();
        page.push(Line::of(Tone::Plain, heading).faint(":"));
        page.append(nested(&inside, detail).indented(2));
    }
    page
}

/// Returns the prefix of the first path that saves the most text as a heading, and how many entries
/// share it.
fn shared_prefix<'a>(entries: &[Entry<'a>]) -> Option<(&'a str, usize)> {
    let first: &'a str = entries.first()?.0;
    let prefixes = first
        .match_indices('.')
        .filter_map(|(dot, _)| first.get(..dot));
    prefixes
        // A dot inside brackets belongs to a key.
        .filter(|prefix| {
            prefix.len() >= HEADING && prefix.matches('[').count() == prefix.matches(']').count()
        })
        .map(|prefix| {
            let is_below = |(path, _): &&Entry<'_>| below(path, prefix).is_some();
            (prefix, entries.iter().take_while(is_below).count())
        })
        .filter(|(_, count)| *count >= 3)
        .max_by_key(|(prefix, count)| prefix.len() * count)
}

fn below<'a>(path: &'a str, prefix: &str) -> Option<&'a str> {
    path.strip_prefix(prefix)?.strip_prefix('.')
}

fn entry((path, value): &Entry<'_>, column: usize, detail: Detail) -> Page {
    let lead = Line::of(Tone::Plain, path).pad_to(column).faint(" = ");
    let margin = Line::indented(2).faint("│").plain(" ");
    let Some(text) = values::long_text(value) else {
        let inline = values::inline(value, Tone::Plain);
        return match value {
            FieldValue::Known(json) if inline.width() > values::room_after(&lead, detail) => {
                let mut page = Page::from(lead);
                let text = values::one_line(json);
                page.append(values::folded(
                    &Line::indented(2),
                    Tone::Plain,
                    &text,
                    detail,
                ));
                page
            }
            _ => lead.append(inline).into(),
        };
    };
    let count = text.lines().count();
    let kept = if count > LINES + 2 {
        detail.limit(LINES)
    } else {
        count
    };
    let mut page = Page::from(lead.append(fields::size(count, "line")));
    for line in text.lines().take(kept) {
        page.append(values::folded(&margin, Tone::Plain, line, detail));
    }
    page.extend((count > kept).then(|| margin.append(values::cut(count - kept, "line"))));
    page
}

/// These fields are the first to be hidden when a listing is too long.
fn is_metadata(path: &str) -> bool {
    path.split(['.', '['])
        .any(|name| matches!(name, "labels" | "annotations" | "matchLabels" | "tags_all"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::view::text::Appearance;

    #[test]
    fn deep_paths_share_headings_and_short_lists_share_a_line() {
        let known = |text: &str| FieldValue::Known(text.into());
        let entries = [
            ("kind", known("Pod")),
            ("spec.containers[0].args[0]", known("-v")),
            ("spec.containers[0].args[1]", known("run")),
            ("spec.containers[0].image", known("web")),
            ("spec.containers[0].keys[0]", known("a")),
            ("spec.containers[0].keys[1]", FieldValue::Sensitive),
            ("mixed[0]", known("a")),
            ("mixed[1].b", FieldValue::Unknown),
        ];
        let page = nested(&with_short_lists(&entries), Detail::Brief);
        let expected = [
            r#"kind       = "Pod""#,
            r#"spec.containers[0]:"#,
            r#"  args    = ["-v", "run"]"#,
            r#"  image   = "web""#,
            r#"  keys[0] = "a""#,
            r#"  keys[1] = (sensitive)"#,
            r#"mixed[0]   = "a""#,
            r#"mixed[1].b = (known after apply)"#,
        ];
        assert_eq!(
            page.render(Appearance::default()),
            expected.join("\n") + "\n"
        );
    }
}

//! Lists the fields of an object that is created or deleted, shortened so that they stay readable.

use serde_json::Value as Json;
use stack_engine::plan::{FieldChange, FieldValue};

use super::fields::{self, INLINE_VALUE, UNKNOWN};
use crate::view::text::{Detail, Line, Page, Tone, words};

/// Without `-v`, a new object shows this many fields, and this many lines of each. A change to an
/// existing object is never shortened.
const FIELDS: usize = 30;
const LINES: usize = 12;
/// A prefix that several paths share becomes a heading if it is at least this long.
const HEADING: usize = 12;

/// A path and its value.
type Entry<'a> = (&'a str, FieldValue);

pub(crate) fn created(fields: &[FieldChange], detail: Detail) -> Page {
    let mut all = entries(fields);
    if detail == Detail::Full {
        return nested(&all, detail);
    }
    all.retain(|(_, value)| *value != FieldValue::Known(Json::Null));
    let (mut computed, mut shown): (Vec<_>, Vec<_>) = all
        .into_iter()
        .partition(|(path, value)| *value == FieldValue::Unknown && !path.contains('.'));
    let hidden = if shown.len() > FIELDS + 2 {
        shown.len() - FIELDS
    } else {
        0
    };
    for _ in 0..hidden {
        let least = shown.iter().rposition(|(path, _)| is_metadata(path));
        shown.remove(least.unwrap_or(shown.len() - 1));
    }
    if computed.len() <= 3 {
        shown.append(&mut computed);
    }
    let mut page = nested(&shown, detail);
    if !computed.is_empty() {
        let paths: Vec<&str> = computed.iter().map(|(path, _)| *path).collect();
        let lead = Line::new().wrap_here().plain(paths.join(", "));
        page.push(lead.faint(" = ").add(Tone::Pending, UNKNOWN));
    }
    if hidden > 0 {
        page.push(Line::new().faint(format!("… {hidden} more fields (-v shows them)")));
    }
    page
}

pub(crate) fn deleted(fields: &[FieldChange], detail: Detail) -> Page {
    let mut all = entries(fields);
    all.retain(|(path, _)| detail == Detail::Full || matches!(*path, "id" | "name"));
    nested(&all, detail)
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
    let mut folded = Vec::new();
    for run in entries.chunk_by(|(a, _), (b, _)| list_of(a).is_some() && list_of(a) == list_of(b)) {
        let list = run.first().and_then(|(path, _)| list_of(path));
        let list = list.unwrap_or_default();
        let item = |(index, (path, value)): (usize, &Entry<'_>)| match value {
            FieldValue::Known(json)
                if *path == format!("{list}[{index}]") && fields::long_text(value).is_none() =>
            {
                Some(json.clone())
            }
            _ => None,
        };
        let items: Option<Json> = run.iter().enumerate().map(item).collect();
        let is_item = |(path, _): &&Entry<'_>| {
            path.strip_prefix(list)
                .is_some_and(|rest| rest.starts_with('['))
        };
        let has_more = || entries.iter().filter(is_item).count() > run.len();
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
    let column = fields::value_column(single.map(|(path, _)| *path));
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
    let Some(text) = fields::long_text(value) else {
        return lead.append(fields::inline(value, Tone::Plain)).into();
    };
    let count = text.lines().count();
    let kept = if count > LINES + 2 {
        detail.limit(LINES)
    } else {
        count
    };
    let mut page = Page::from(lead.faint(format!("({})", words::counted(count, "line"))));
    for line in text.lines().take(kept) {
        page.push(Line::indented(2).faint("│").plain(" ").plain(line));
    }
    if count > kept {
        page.push(
            Line::indented(2).faint(format!("│ … {} more lines (-v shows them)", count - kept)),
        );
    }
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

//! Matches the members of two lists by what they hold. A plan does not say which lists are sets,
//! and in a set a position means nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde_json::{Map, Value as Json};
use similar::{Algorithm, DiffOp};
use stack_hcl_parse::eval::{Value, View};

use super::path::{field_path, is_within, leaves};

/// Past this many possible pairs, the members are removed and added whole.
const MOST_PAIRS: usize = 250_000;
/// How many fields identify a member, and how long each may be.
const IDENTIFYING_FIELDS: usize = 8;
const IDENTIFYING_LENGTH: usize = 100;

/// A member's index in the old list and in the new one.
type Match = (Option<usize>, Option<usize>);

/// Every member of both lists, once. No match crosses another, so a new order is a change.
pub(super) fn matched(old: &[Value], new: &[Value]) -> Vec<Match> {
    if old.is_empty() || new.is_empty() {
        return unmatched(0..old.len(), 0..new.len());
    }
    let named = names(old).zip(names(new));
    let by_name = named.is_some();
    let (old_keys, new_keys) = named.unwrap_or_else(|| (contents(old), contents(new)));
    let of_run = |run: DiffOp| {
        let (from, to) = (run.old_range(), run.new_range());
        let members = || (old.get(from.clone()).into_iter().chain(new.get(to.clone()))).flatten();
        let holds_secret = |items: &[Value]| items.iter().any(Value::has_sensitive);
        let is_object = |member: &Value| matches!(member.expose(), View::Mapping(_));
        match run {
            DiffOp::Equal { .. } => in_order(from, to),
            // A renamed secret stays matched, so that its old value is hidden too.
            _ if new.get(to.clone()).is_some_and(holds_secret) => in_order(from, to),
            _ if by_name => unmatched(from, to),
            _ if members().any(Value::has_sensitive) => in_order(from, to),
            // An only member is most often a nested block.
            _ if old.len().max(new.len()) == 1 || !members().all(is_object) => in_order(from, to),
            _ if from.len().saturating_mul(to.len()) > MOST_PAIRS => unmatched(from, to),
            _ => by_likeness(old, from, new, to),
        }
    };
    let runs = similar::capture_diff_slices(Algorithm::Myers, &old_keys, &new_keys);
    runs.into_iter().flat_map(of_run).collect()
}

fn in_order(mut from: Range<usize>, mut to: Range<usize>) -> Vec<Match> {
    let count = from.len().max(to.len());
    (0..count).map(|_| (from.next(), to.next())).collect()
}

fn unmatched(from: Range<usize>, to: Range<usize>) -> Vec<Match> {
    let removed = from.map(|index| (Some(index), None));
    removed.chain(to.map(|index| (None, Some(index)))).collect()
}

/// Matches two members if each is the one that is most like the other.
fn by_likeness(old: &[Value], from: Range<usize>, new: &[Value], to: Range<usize>) -> Vec<Match> {
    let contents = |all: &[Value], range: &Range<usize>| -> Vec<(usize, Contents)> {
        let members = all.iter().enumerate().take(range.end).skip(range.start);
        members.map(|(at, one)| (at, Contents::of(one))).collect()
    };
    let (olds, news) = (contents(old, &from), contents(new, &to));
    let (mut matches, mut next_old, mut next_new) = (Vec::new(), from.start, to.start);
    for (position, (at, member)) in news.iter().enumerate() {
        // Of equals, the last one counts as the greatest.
        let candidates = olds.iter().rev().filter(|(was_at, _)| *was_at >= next_old);
        let best = candidates
            .filter_map(|(was_at, was)| Some((was.likeness(member)?, *was_at, was)))
            .max_by_key(|(likeness, ..)| *likeness);
        let Some((likeness, was_at, was)) = best else {
            continue;
        };
        let mut rivals = news.iter().skip(position + 1);
        if !rivals.any(|(_, rival)| was.likeness(rival) > Some(likeness)) {
            matches.extend(unmatched(next_old..was_at, next_new..*at));
            matches.push((Some(was_at), Some(*at)));
            (next_old, next_new) = (was_at + 1, at + 1);
        }
    }
    matches.extend(unmatched(next_old..from.end, next_new..to.end));
    matches
}

/// A member's leaves, without the blank ones that all members of a schema share.
#[derive(Default)]
struct Contents {
    known: BTreeMap<String, Vec<Json>>,
    unknown: Vec<String>,
}

impl Contents {
    fn of(member: &Value) -> Self {
        let mut contents = Self::default();
        for (path, leaf) in leaves("", member) {
            match leaf.expose_json() {
                None => contents.unknown.push(path),
                Some(json) if is_blank(&json) => {}
                Some(json) => contents.known.entry(path).or_default().push(json),
            }
        }
        contents
    }

    /// By how many the fields that stay outnumber those that change. `None` if they do not.
    fn likeness(&self, new: &Self) -> Option<usize> {
        let paths: BTreeSet<&String> = self.known.keys().chain(new.known.keys()).collect();
        let is_known = |path: &&&String| !new.unknown.iter().any(|it| is_within(path, it));
        let (same, different): (Vec<&String>, Vec<_>) = (paths.iter().filter(is_known))
            .partition(|path| self.known.get(**path) == new.known.get(**path));
        (different.is_empty() || same.len() > different.len()).then(|| same.len() - different.len())
    }
}

/// The fields that tell a reader which member changes: its name, or else what stays as it is.
pub(super) fn identity(before: &Value, after: &Value, has_several: bool) -> Map<String, Json> {
    let mut level = vec![(String::new(), before, after)];
    let mut found = Map::new();
    while !level.is_empty() && found.is_empty() {
        let mut below = Vec::new();
        for (path, old, new) in level {
            let (View::Mapping(olds), View::Mapping(news)) = (old.expose(), new.expose()) else {
                continue;
            };
            let is_hidden = old.is_sensitive() || new.is_sensitive();
            for (key, old) in olds.iter().filter(|_| !is_hidden) {
                let Some(new) = news.get(key) else { continue };
                match unchanged(old, new) {
                    Some(json) => drop(found.insert(field_path(&path, key), json)),
                    None => below.push((field_path(&path, key), old, new)),
                }
            }
        }
        level = below;
    }
    if found.contains_key("name") {
        found.retain(|path, _| has_several && path == "name");
    }
    found.into_iter().take(IDENTIFYING_FIELDS).collect()
}

/// A short value, or a short list of them, that is the same on both sides and no secret.
fn unchanged(old: &Value, new: &Value) -> Option<Json> {
    let is_flat = |value: &Value| !matches!(value.expose(), View::Mapping(_) | View::Sequence(_));
    let is_simple = match old.expose() {
        View::Sequence(items) => !items.is_empty() && items.iter().all(is_flat),
        _ => is_flat(old),
    };
    let is_public = || !old.has_sensitive() && !new.has_sensitive();
    let json = (is_simple && is_public()).then(|| old.expose_json())??;
    let fits = !is_blank(&json) && json.to_string().len() <= IDENTIFYING_LENGTH;
    (fits && new.expose_json().as_ref() == Some(&json)).then_some(json)
}

fn is_blank(json: &Json) -> bool {
    json.is_null() || json == "" || json == false
}

/// Each member's `name`, if all have one of their own.
fn names(items: &[Value]) -> Option<Vec<Option<String>>> {
    let name = |item: &Value| match item.get("name")?.expose() {
        View::String(name) => Some(name.to_owned()),
        _ => None,
    };
    let names: Vec<_> = items.iter().map(name).collect();
    let distinct: BTreeSet<_> = names.iter().flatten().collect();
    (distinct.len() == names.len()).then_some(names)
}

/// Objects that differ only in what is blank have the same text, as providers mix up null and empty.
fn contents(items: &[Value]) -> Vec<Option<String>> {
    let text = |item: &Value| match item.expose() {
        View::Mapping(_) => serde_json::to_string(&Contents::of(item).known).ok(),
        _ => item.expose_json().map(|json| json.to_string()),
    };
    items.iter().map(text).collect()
}

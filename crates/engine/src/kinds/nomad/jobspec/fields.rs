//! Paths into a job's JSON, such as those of its unknown and sensitive fields.

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::system::json::items;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Key {
    Field(String),
    /// A group or a task.
    Named(String),
    Index(usize),
}

/// It covers everything below it, so the empty path is the whole job.
pub(crate) type FieldPath = Vec<Key>;

impl Key {
    pub(crate) fn field(name: &str) -> Self {
        Self::Field(name.to_owned())
    }

    /// The key of the item at `index` in the list at `list`.
    pub(crate) fn of_item(list: &[Key], index: usize, item: &Json) -> Self {
        let by_name = matches!(list.last(), Some(Self::Field(name)) if name == "TaskGroups" || name == "Tasks");
        match name_of(item).filter(|_| by_name) {
            Some(name) => Self::Named(name.to_owned()),
            None => Self::Index(index),
        }
    }

    pub(crate) fn find<'a>(&self, json: &'a Json) -> Option<&'a Json> {
        match self {
            Self::Field(name) => json.get(name),
            Self::Index(index) => json.get(index),
            Self::Named(name) => items(json).find(|item| name_of(item) == Some(name)),
        }
    }

    pub(crate) fn find_mut<'a>(&self, json: &'a mut Json) -> Option<&'a mut Json> {
        match self {
            Self::Field(name) => json.get_mut(name),
            Self::Index(index) => json.get_mut(index),
            Self::Named(name) => json
                .as_array_mut()?
                .iter_mut()
                .find(|item| name_of(item) == Some(name)),
        }
    }
}

pub(crate) fn name_of(item: &Json) -> Option<&str> {
    item.get("Name")?.as_str()
}

pub(crate) fn find<'a>(job: &'a Json, path: &[Key]) -> Option<&'a Json> {
    path.iter().try_fold(job, |json, key| key.find(json))
}

pub(crate) fn find_mut<'a>(job: &'a mut Json, path: &[Key]) -> Option<&'a mut Json> {
    path.iter().try_fold(job, |json, key| key.find_mut(json))
}

/// As [`find`], but an index stands for every item: lists shift between versions.
pub(crate) fn find_loosely<'a>(job: &'a Json, path: &[Key]) -> Vec<&'a Json> {
    path.iter().fold(vec![job], |found, key| {
        let found = found.into_iter();
        match key {
            Key::Index(_) => found.filter_map(Json::as_array).flatten().collect(),
            _ => found.filter_map(|json| key.find(json)).collect(),
        }
    })
}

pub(crate) fn is_zero(json: &Json) -> bool {
    json == "" || json == false || json == 0
}

pub(crate) fn covers(paths: &[FieldPath], path: &[Key]) -> bool {
    paths.iter().any(|cover| path.starts_with(cover))
}

/// The keys and values directly below the value at `path`.
pub(crate) fn children<'a>(path: &[Key], json: &'a Json) -> Vec<(Key, &'a Json)> {
    match json {
        Json::Object(entries) => entries
            .iter()
            .map(|(name, value)| (Key::field(name), value))
            .collect(),
        Json::Array(items) => {
            let items = items.iter().enumerate();
            items
                .map(|(index, item)| (Key::of_item(path, index, item), item))
                .collect()
        }
        _ => Vec::new(),
    }
}

pub(crate) fn below(path: &[Key], key: Key) -> FieldPath {
    path.iter().cloned().chain([key]).collect()
}

/// Where two jobs differ. A list or object whose keys differ counts as a whole.
pub(crate) fn differing_paths(one: &Json, other: &Json) -> Vec<FieldPath> {
    fn compare(path: &[Key], one: &Json, other: &Json, found: &mut Vec<FieldPath>) {
        if one == other {
            return;
        }
        let (ones, others) = (children(path, one), children(path, other));
        let same_keys = (ones.iter().map(|it| &it.0)).eq(others.iter().map(|it| &it.0));
        if ones.is_empty() || !same_keys {
            return found.push(path.to_vec());
        }
        for ((key, one), (_, other)) in ones.into_iter().zip(others) {
            compare(&below(path, key), one, other, found);
        }
    }
    let mut found = Vec::new();
    compare(&[], one, other, &mut found);
    found
}

/// Every value in `json`, spelt as in Nomad's diffs.
pub(crate) fn texts(json: &Json) -> Vec<String> {
    match json {
        Json::Null => Vec::new(),
        Json::String(text) => vec![text.clone()],
        Json::Array(items) => items.iter().flat_map(texts).collect(),
        Json::Object(entries) => entries.values().flat_map(texts).collect(),
        scalar => vec![scalar.to_string()],
    }
}

/// Takes the stand-ins at `unknown` out of `job`. Each becomes the live job's value, or is
/// removed, so that Nomad's diff shows only what is known to change.
pub(crate) fn replace_unknown(job: &mut Json, unknown: &[FieldPath], live: &Json) {
    // Backwards, so that removing an item leaves the earlier indices as they are.
    for path in unknown.iter().rev() {
        let Some((key, parent)) = path.split_last() else {
            continue;
        };
        let Some(parent) = find_mut(job, parent) else {
            continue;
        };
        match (find(live, path), key, parent) {
            (Some(value), _, parent) => {
                if let Some(stand_in) = key.find_mut(parent) {
                    *stand_in = value.clone();
                }
            }
            (None, Key::Field(name), Json::Object(entries)) => drop(entries.shift_remove(name)),
            (None, Key::Index(index), Json::Array(items)) if *index < items.len() => {
                drop(items.remove(*index))
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn no_stand_in_is_left() {
        let job = |x: &str, tags: Json| json!({"TaskGroups": [{"Name": "g", "Env": {"OLD": x, "NEW": x, "K": "k"}, "Tags": tags, "args": ["a", x, x]}]});
        let mut first = job("1", json!(["1"]));
        let unknown = differing_paths(&first, &job("0", json!([])));
        assert_eq!(unknown.len(), 5);
        let live = json!({"TaskGroups": [
            {"Name": "other"},
            {"Name": "g", "Env": {"OLD": "old"}, "Tags": ["x", "y"], "args": ["b"]},
        ]});
        replace_unknown(&mut first, &unknown, &live);
        assert_eq!(
            first,
            json!({"TaskGroups": [{"Name": "g", "Env": {"OLD": "old", "K": "k"}, "Tags": ["x", "y"], "args": ["a"]}]})
        );
    }

    #[test]
    fn the_form_in_the_ledger_is_stable() {
        let stored = json!([{"field": "TaskGroups"}, {"named": "g"}, {"index": 0}]);
        let path = vec![
            Key::field("TaskGroups"),
            Key::Named("g".into()),
            Key::Index(0),
        ];
        assert_eq!(serde_json::from_value::<FieldPath>(stored).unwrap(), path);
    }
}

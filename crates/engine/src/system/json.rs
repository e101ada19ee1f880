//! Lenient reading of a JSON document whose shape is not certain.

use serde_json::Value as Json;

/// The items of a list; none if it is not one.
pub(crate) fn items(list: &Json) -> impl Iterator<Item = &Json> {
    list.as_array().into_iter().flatten()
}

/// The text of a string; empty if it is not one.
pub(crate) fn text(string: &Json) -> &str {
    string.as_str().unwrap_or_default()
}

/// As Helm merges: maps by key, and anything else is replaced.
pub(crate) fn merge(base: &mut Json, top: &Json) {
    match (base, top) {
        (Json::Object(base), Json::Object(top)) => {
            for (key, item) in top {
                merge(base.entry(key).or_insert(Json::Null), item);
            }
        }
        (base, top) => *base = top.clone(),
    }
}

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

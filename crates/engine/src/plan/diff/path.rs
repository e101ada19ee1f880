//! The paths of fields, such as `spec.containers[0].image`.

use stack_hcl_parse::eval::{Value, View};

/// `a.b`, or `a["b.c"]` for a key that would not read as one step.
pub(crate) fn field_path(parent: &str, key: &str) -> String {
    let plain = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-');
    if key.is_empty() || !key.chars().all(plain) {
        format!("{parent}[{}]", serde_json::Value::from(key))
    } else if parent.is_empty() {
        key.to_owned()
    } else {
        format!("{parent}.{key}")
    }
}

/// Each part of `value` that is neither null nor a collection, with its path. The members of a
/// list all have the list's path, as an edit shifts their indices.
pub(super) fn leaves<'a>(path: &str, value: &'a Value) -> Vec<(String, &'a Value)> {
    match value.expose() {
        View::Null => Vec::new(),
        View::Mapping(entries) => (entries.iter())
            .flat_map(|(key, entry)| leaves(&field_path(path, key), entry))
            .collect(),
        View::Sequence(items) => items.iter().flat_map(|item| leaves(path, item)).collect(),
        _ => vec![(path.to_owned(), value)],
    }
}

/// Whether `path` is `parent`, or a field inside it.
pub(super) fn is_within(path: &str, parent: &str) -> bool {
    (path.strip_prefix(parent))
        .is_some_and(|rest| parent.is_empty() || rest.is_empty() || rest.starts_with(['.', '[']))
}

//! Merges two values deeply, as Helm merges files of values.

use std::collections::BTreeMap;

use super::types::Type;
use super::value::{Value, View};

/// What becomes of the mark of a map that is merged with another.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Marks {
    /// It covers the merged map, so nothing shows which keys the sensitive one had.
    Whole,
    /// It passes to the map's own entries, so those of the other map stay readable.
    Entries,
}

/// Maps merge by key. Anything else in `top`, null too, replaces what `base` has.
pub(crate) fn deep_merge(base: &Value, top: &Value, marks: Marks) -> Value {
    let is_marked = marks == Marks::Whole && (base.is_sensitive() || top.is_sensitive());
    let merged = match (base.expose(), top.expose()) {
        (View::Mapping(below), View::Mapping(above)) => {
            let entry = |key: &String| {
                let merged = match (base.get(key), top.get(key)) {
                    (Some(base), Some(top)) => deep_merge(&base, &top, marks),
                    (base, top) => top.or(base)?,
                };
                Some((key.clone(), merged))
            };
            let keys = below
                .keys()
                .chain(above.keys().filter(|it| !below.contains_key(*it)));
            Value::object(keys.filter_map(entry).collect::<BTreeMap<_, _>>())
        }
        _ if !may_be_a_map(top) => return top.clone(),
        _ if !may_be_a_map(base) => top.clone(),
        _ => Value::unknown().sensitive_if(base.has_sensitive() || top.has_sensitive()),
    };
    merged.sensitive_if(is_marked)
}

fn may_be_a_map(value: &Value) -> bool {
    match value.expose() {
        View::Mapping(_) => true,
        View::Unknown => matches!(value.ty(), Type::Any | Type::Map(_) | Type::Object(_)),
        _ => false,
    }
}

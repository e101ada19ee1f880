//! Merges the value of a stage's argument with that of its default.

use crate::eval::{Marks, Value, View, deep_merge};
use crate::stack::schema::rule::Rule;

/// `own` wins, and objects are merged at every depth. Layers are left for their kind to merge.
pub fn merged(rule: &Rule, default: &Value, own: &Value) -> Value {
    if rule.layered && !own.is_null() {
        return Value::tuple([default, own].into_iter().flat_map(layers).collect());
    }
    // A secret default must not make secrets of the stage's own entries.
    let default = match default.expose() {
        View::Mapping(entries) => {
            let entry = |name: &String| Some((name.clone(), default.get(name)?));
            Value::object(entries.keys().filter_map(entry).collect())
        }
        _ => default.clone(),
    };
    deep_merge(&default, own, Marks::Whole)
}

fn layers(value: &Value) -> Vec<Value> {
    let marked = |layer: &Value| layer.clone().sensitive_if(value.is_sensitive());
    match value.expose() {
        View::Sequence(layers) => layers.iter().map(marked).collect(),
        _ => vec![value.clone()],
    }
}

/// The names of the entries that only `default` has.
pub fn added_names(default: &Value, own: Option<&Value>) -> Vec<String> {
    let View::Mapping(entries) = default.expose() else {
        return Vec::new();
    };
    let is_added = |name: &&String| own.and_then(|own| own.get(name)).is_none();
    entries.keys().filter(is_added).cloned().collect()
}

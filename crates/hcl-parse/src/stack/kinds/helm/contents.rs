//! What a release is made of: the layers of `values`, or `manifests`.

use std::collections::BTreeMap;

use crate::eval::{Marks, Type, Value, View, deep_merge};
use crate::stack::config::Entries;
use crate::stack::configure::arguments::Arguments;
use crate::stack::configure::shape;
use crate::stack::schema::rule::{Rule, Shape};

/// The layers merged, and what they clear on the way.
pub fn values(arguments: &Arguments<'_>, rule: &Rule) -> (Entries, Value) {
    let mut entries = arguments.entries(rule);
    let given = &entries.value;
    if matches!(given.ty(), Type::Set(_)) {
        arguments.reject(rule, "it is a set, and the order of the layers matters");
    }
    let layers = items(given).unwrap_or_else(|| vec![given.clone()]);
    let conformed = |layer: &Value| {
        let conformed = shape::conform(rule.name, Shape::Object, layer, &entries.span);
        // `helm_release` takes its values as YAML texts.
        let conformed = conformed.map_err(|problem| match layer.ty() {
            Type::String => problem.with_help(
                "name a file in values_files = [\"values.yaml\"]; put other YAML text, such as a template's, through yamldecode(…)",
            ),
            _ => problem,
        });
        arguments
            .reader
            .keep(conformed)
            .unwrap_or_else(Value::unknown)
    };
    let layers: Vec<Value> = (layers.iter().filter(|it| !it.is_null()).map(conformed)).collect();
    let merge = |base: Value, top: Value| deep_merge(&base, &top, Marks::Entries);
    let merged = layers.iter().cloned().reduce(merge);
    entries.value = merged.unwrap_or_else(|| Value::object(BTreeMap::new()));
    let cleared = Value::object(cleared(&layers, &entries.value));
    (entries, cleared)
}

/// A null for each map of `merged` that one of the `layers` had replaced with something else.
fn cleared(layers: &[Value], merged: &Value) -> BTreeMap<String, Value> {
    let View::Mapping(entries) = merged.expose() else {
        return BTreeMap::new();
    };
    let is_map = |value: &Value| matches!(value.expose(), View::Mapping(_));
    let entry = |(key, item): (&String, &Value)| {
        let below: Vec<Value> = layers.iter().filter_map(|it| it.get(key)).collect();
        let cleared = match below.iter().all(is_map) {
            true => Value::object(Some(cleared(&below, item)).filter(|it| !it.is_empty())?),
            false => Value::null(),
        };
        Some((key.clone(), cleared))
    };
    let maps = entries.iter().filter(|(_, item)| is_map(item));
    maps.filter_map(entry).collect()
}

/// Unknown if it is a mistake.
pub fn manifests(arguments: &Arguments<'_>, rule: &Rule) -> Option<Value> {
    let given = arguments.get(rule)?;
    let why = match items(given) {
        Some(items) => (items.iter().zip(1..))
            .find_map(|(item, number)| Some(format!("item {number} {}", flaw(item)?))),
        None if given.is_known() => Some(format!(
            "it must be a list of objects and YAML texts, and is {}",
            shape::describe(given)
        )),
        None => None,
    };
    Some(why.map_or(given.clone(), |why| {
        arguments.reject(rule, &why);
        Value::unknown()
    }))
}

fn flaw(manifest: &Value) -> Option<String> {
    match manifest.expose() {
        View::Null | View::Unknown | View::String(_) => None,
        View::Mapping(_) => {
            let is_missing = |name: &&str| manifest.get(name).is_none_or(|it| it.is_null());
            let missing = ["apiVersion", "kind"].into_iter().find(is_missing)?;
            Some(format!("has no `{missing}`"))
        }
        View::Sequence(_) => Some("is a list: join lists with concat() or flatten()".into()),
        _ => Some("must be an object or YAML text".into()),
    }
}

/// Each with the list's own mark.
fn items(list: &Value) -> Option<Vec<Value>> {
    let View::Sequence(items) = list.expose() else {
        return None;
    };
    let marked = |item: &Value| item.clone().sensitive_if(list.is_sensitive());
    Some(items.iter().map(marked).collect())
}

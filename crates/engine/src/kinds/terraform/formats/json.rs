//! Turns the engine's JSON into values.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;
use stack_hcl_parse::eval::Value;
use stack_hcl_parse::terraform::{InstanceAddress, InstanceKey};

/// Each instance under its own address, and all the instances of a resource under the resource's.
pub(crate) fn by_address(
    instances: impl Iterator<Item = (InstanceAddress, Value)>,
) -> BTreeMap<String, Value> {
    let mut values = BTreeMap::new();
    let mut counted: BTreeMap<String, BTreeMap<u64, Value>> = BTreeMap::new();
    let mut named: BTreeMap<String, BTreeMap<String, Value>> = BTreeMap::new();
    for (mut address, value) in instances {
        values.insert(address.to_string(), value.clone());
        let key = address.resource.as_mut().and_then(|it| it.key.take());
        let all = address.to_string();
        match key {
            Some(InstanceKey::Index(at)) => counted.entry(all).or_default().insert(at, value),
            Some(InstanceKey::Name(key)) => named.entry(all).or_default().insert(key, value),
            None => None,
        };
    }
    for (address, all) in counted {
        values.insert(address, Value::tuple(all.into_values().collect()));
    }
    for (address, all) in named {
        values.insert(address, Value::object(all));
    }
    values
}

/// An object with `value`, `type` and `sensitive`.
pub(super) fn typed_output(output: &Json) -> Value {
    Value::from_typed_json(&output["value"], &output["type"])
        .sensitive_if(output["sensitive"] == true)
}

/// Joins a value with the two trees of the same shape that say where it is unknown and sensitive.
pub(crate) fn marked(json: &Json, unknown: &Json, sensitive: &Json) -> Value {
    let value = match (json, unknown) {
        (_, Json::Bool(true)) => Value::unknown(),
        (Json::Array(items), _) => {
            let item = |(at, item): (usize, _)| marked(item, &unknown[at], &sensitive[at]);
            Value::tuple(items.iter().enumerate().map(item).collect())
        }
        (Json::Object(entries), _) => {
            let marks = unknown.as_object().into_iter().flatten();
            let unknown_names = marks.filter(|(_, it)| **it == true).map(|(name, _)| name);
            let entry = |name: &String| {
                let value = marked(&json[name], &unknown[name], &sensitive[name]);
                (name.clone(), value)
            };
            Value::object(entries.keys().chain(unknown_names).map(entry).collect())
        }
        _ => Value::from_json(json),
    };
    value.sensitive_if(*sensitive == true)
}

/// Where a tree of marks has them, whatever empty branches it has.
pub(super) fn marked_paths(marks: &Json) -> BTreeSet<String> {
    let below = |step: String, marks| {
        marked_paths(marks)
            .into_iter()
            .map(move |it| format!("{step}/{it}"))
    };
    match marks {
        Json::Array(items) => (items.iter().enumerate())
            .flat_map(|(at, item)| below(at.to_string(), item))
            .collect(),
        Json::Object(entries) => (entries.iter())
            .flat_map(|(name, item)| below(format!("{name:?}"), item))
            .collect(),
        mark => BTreeSet::from_iter((*mark == true).then(String::new)),
    }
}

/// Whether a tree of marks has one anywhere.
pub(super) fn any_mark(marks: &Json) -> bool {
    match marks {
        Json::Array(items) => items.iter().any(any_mark),
        Json::Object(entries) => entries.values().any(any_mark),
        mark => *mark == true,
    }
}

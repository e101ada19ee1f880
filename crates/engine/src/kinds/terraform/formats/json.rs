//! Turns the engine's JSON into values.

use std::collections::BTreeMap;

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
        match address
            .resource
            .as_mut()
            .and_then(|resource| resource.key.take())
        {
            Some(InstanceKey::Index(index)) => drop(
                counted
                    .entry(address.to_string())
                    .or_default()
                    .insert(index, value),
            ),
            Some(InstanceKey::Name(key)) => drop(
                named
                    .entry(address.to_string())
                    .or_default()
                    .insert(key, value),
            ),
            None => {}
        }
    }
    values.extend(
        counted
            .into_iter()
            .map(|(address, all)| (address, Value::tuple(all.into_values().collect()))),
    );
    values.extend(
        named
            .into_iter()
            .map(|(address, all)| (address, Value::object(all))),
    );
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
        (Json::Array(items), _) => Value::tuple(
            items
                .iter()
                .enumerate()
                .map(|(at, item)| marked(item, &unknown[at], &sensitive[at]))
                .collect(),
        ),
        (Json::Object(entries), _) => {
            let open = unknown
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(_, mark)| **mark == true);
            let names = entries.keys().chain(open.map(|(name, _)| name));
            Value::object(
                names
                    .map(|name| {
                        (
                            name.clone(),
                            marked(&json[name], &unknown[name], &sensitive[name]),
                        )
                    })
                    .collect(),
            )
        }
        _ => Value::from_json(json),
    };
    value.sensitive_if(*sensitive == true)
}

/// Whether a tree of marks has one anywhere.
pub(super) fn any_mark(marks: &Json) -> bool {
    match marks {
        Json::Array(items) => items.iter().any(any_mark),
        Json::Object(entries) => entries.values().any(any_mark),
        mark => *mark == true,
    }
}

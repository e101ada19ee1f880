//! An object as a plan may show it: secrets are marked, and what is not settled is unknown.

use std::collections::BTreeSet;

use serde_json::Value as Json;
use stack_hcl_parse::eval::Value;

use super::manifest::Object;
use crate::secrets::Secrets;

/// The same object from other renderings. What differs in them gives a field away.
#[derive(Clone, Default)]
pub(super) struct Witnesses<'a> {
    /// Rendered again, or with other stand-ins for what is unknown. The first must agree on keys too.
    pub unsettled: Vec<&'a Json>,
    /// Rendered with other secrets.
    pub secret: Option<&'a Json>,
}

impl<'a> Witnesses<'a> {
    fn at(&self, index: impl serde_json::value::Index + Copy) -> Self {
        Self {
            unsettled: self.unsettled.iter().map(|other| &other[index]).collect(),
            secret: self.secret.map(|other| &other[index]),
        }
    }
}

/// `body` is `object`'s own, or its live form. What the address says already is left out.
pub(super) fn object(
    object: &Object,
    body: &Json,
    witnesses: &Witnesses,
    secrets: &Secrets,
) -> Value {
    let keys = keys_of(body, witnesses)
        .into_iter()
        .filter(|key| *key != "kind");
    let field = |key: &str| {
        let (json, witnesses) = (&body[key], witnesses.at(key));
        match key {
            "metadata" => {
                let keys = keys_of(json, &witnesses)
                    .into_iter()
                    .filter(|key| !matches!(*key, "name" | "namespace"));
                let entries: Vec<_> = keys
                    .map(|key| {
                        (
                            key.to_owned(),
                            mark(&json[key], &witnesses.at(key), secrets),
                        )
                    })
                    .collect();
                if entries.is_empty() {
                    Value::null()
                } else {
                    Value::object(entries.into_iter().collect())
                }
            }
            "data" | "stringData" if object.is_secret() => {
                super::values::map_leaves(&mark(json, &witnesses, secrets), true, &|leaf, _| {
                    leaf.clone()
                })
            }
            _ => mark(json, &witnesses, secrets),
        }
    };
    Value::object(keys.map(|key| (key.to_owned(), field(key))).collect())
}

fn keys_of<'a>(json: &'a Json, witnesses: &Witnesses<'a>) -> BTreeSet<&'a str> {
    let maps = [json]
        .into_iter()
        .chain(witnesses.unsettled.iter().copied())
        .filter_map(Json::as_object);
    maps.flat_map(|map| map.keys().map(String::as_str))
        .collect()
}

fn mark(json: &Json, witnesses: &Witnesses, secrets: &Secrets) -> Value {
    let mut others = witnesses.unsettled.iter();
    let settled = others.next().is_none_or(|first| same_shape(json, first))
        && others.all(|other| same_shape(json, other) || json.is_object() && other.is_object());
    if !settled {
        return Value::unknown();
    }
    if witnesses
        .secret
        .is_some_and(|other| !same_shape(json, other) && !only_gains_or_loses_keys(json, other))
    {
        return Value::from_json(json).sensitive();
    }
    match json {
        Json::Object(_) => Value::object(
            (keys_of(json, witnesses).into_iter())
                .map(|key| {
                    (
                        key.to_owned(),
                        mark(&json[key], &witnesses.at(key), secrets),
                    )
                })
                .collect(),
        ),
        Json::Array(items) => Value::tuple(
            items
                .iter()
                .enumerate()
                .map(|(index, item)| mark(item, &witnesses.at(index), secrets))
                .collect(),
        ),
        Json::String(text) => Value::string(text).sensitive_if(secrets.plainly_in(text)),
        other => Value::from_json(other).sensitive_if(secrets.plainly_in(&other.to_string())),
    }
}

/// A key that is made of a secret would be missing on both sides.
fn only_gains_or_loses_keys(one: &Json, other: &Json) -> bool {
    let maps = one.as_object().zip(other.as_object());
    maps.is_some_and(|(one, other)| {
        one.keys().all(|key| other.contains_key(key))
            || other.keys().all(|key| one.contains_key(key))
    })
}

/// Whether a list or a map is hidden as a whole, as other secrets give it another shape.
pub(super) fn hides_a_collection(json: &Json, other: &Json) -> bool {
    let is_followed = same_shape(json, other) || only_gains_or_loses_keys(json, other);
    match json {
        Json::Object(entries) => {
            !is_followed
                || entries
                    .iter()
                    .any(|(key, it)| hides_a_collection(it, &other[key]))
        }
        Json::Array(items) => {
            !is_followed
                || items
                    .iter()
                    .enumerate()
                    .any(|(at, it)| hides_a_collection(it, &other[at]))
        }
        _ => false,
    }
}

/// Equal, apart from what is inside a list or a map.
fn same_shape(one: &Json, other: &Json) -> bool {
    match (one, other) {
        (Json::Object(one), Json::Object(other)) => {
            one.len() == other.len() && one.keys().all(|key| other.contains_key(key))
        }
        (Json::Array(one), Json::Array(other)) => one.len() == other.len(),
        _ => one == other,
    }
}

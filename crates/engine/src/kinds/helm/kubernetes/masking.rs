//! Keeps secrets out of plans and errors, and shows as unknown what differs between renderings.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value as Json;
use stack_hcl_parse::eval::{Value, View};

use super::manifest::{Manifest, Object};
use crate::plan::{Change, FieldValue};
use crate::secrets::Secrets;
use crate::system::json::text;

/// The paths of some fields, by the address of their object.
pub(crate) type FieldsByObject = BTreeMap<String, BTreeSet<String>>;

/// The same object from other renderings. A field that differs in one is unknown or secret.
#[derive(Clone, Default)]
pub(crate) struct OtherRenderings<'a> {
    /// Rendered again, or with other stand-ins for what is unknown. The first must agree on keys too.
    pub varying: Vec<&'a Json>,
    /// Rendered with other secrets.
    pub secret: Option<&'a Json>,
}

impl<'a> OtherRenderings<'a> {
    pub(super) fn at(&self, index: impl serde_json::value::Index + Copy) -> Self {
        Self {
            varying: self.varying.iter().map(|other| &other[index]).collect(),
            secret: self.secret.map(|other| &other[index]),
        }
    }
}

/// `body`, which is `object`'s own or its live form, as a plan may show it. The fields that its
/// address gives are left out.
pub(crate) fn masked_object(
    object: &Object,
    body: &Json,
    renderings: &OtherRenderings,
    secrets: &Secrets,
) -> Value {
    let keys = keys_of(body, renderings).into_iter();
    let keys = keys.filter(|key| *key != "kind");
    let field = |key: &str| {
        let (json, renderings) = (&body[key], renderings.at(key));
        match key {
            "metadata" => {
                let mut keys = keys_of(json, &renderings);
                keys.retain(|key| !matches!(*key, "name" | "namespace"));
                match keys.is_empty() {
                    true => Value::null(),
                    false => mark_fields(json, keys, &renderings, secrets),
                }
            }
            "data" | "stringData" if object.is_secret() => {
                let marked = mark(json, &renderings, secrets);
                map_leaves(&marked, true, &|leaf, _| leaf.clone())
            }
            _ => mark(json, &renderings, secrets),
        }
    };
    Value::object(keys.map(|key| (key.to_owned(), field(key))).collect())
}

fn keys_of<'a>(json: &'a Json, renderings: &OtherRenderings<'a>) -> BTreeSet<&'a str> {
    let maps = [json]
        .into_iter()
        .chain(renderings.varying.iter().copied())
        .filter_map(Json::as_object);
    maps.flat_map(|map| map.keys().map(String::as_str))
        .collect()
}

fn mark_fields(
    json: &Json,
    keys: BTreeSet<&str>,
    others: &OtherRenderings,
    secrets: &Secrets,
) -> Value {
    let field = |key: &str| (key.to_owned(), mark(&json[key], &others.at(key), secrets));
    Value::object(keys.into_iter().map(field).collect())
}

/// `json` with its sensitive and unknown parts marked.
pub(super) fn mark(json: &Json, renderings: &OtherRenderings, secrets: &Secrets) -> Value {
    let mut others = renderings.varying.iter();
    let settled = others.next().is_none_or(|first| same_shape(json, first))
        && others.all(|other| same_shape(json, other) || json.is_object() && other.is_object());
    if !settled {
        return Value::unknown();
    }
    if (renderings.secret).is_some_and(|other| is_reshaped(json, other)) {
        return Value::from_json(json).sensitive();
    }
    match json {
        Json::Object(_) => mark_fields(json, keys_of(json, renderings), renderings, secrets),
        Json::Array(items) => {
            let item = |(index, item)| mark(item, &renderings.at(index), secrets);
            Value::tuple(items.iter().enumerate().map(item).collect())
        }
        Json::String(text) => Value::string(text).sensitive_if(secrets.appears_in_plan(text)),
        other => Value::from_json(other).sensitive_if(secrets.appears_in_plan(&other.to_string())),
    }
}

/// `json` with each of its leaves marked as sensitive.
pub(super) fn all_leaves(json: &Json) -> Value {
    map_leaves(&Value::from_json(json), true, &|leaf, _| leaf.clone())
}

/// Then no key is made of a secret: each side would have a key that the other lacks.
fn only_gains_or_loses_keys(one: &Json, other: &Json) -> bool {
    let maps = one.as_object().zip(other.as_object());
    maps.is_some_and(|(one, other)| {
        one.keys().all(|key| other.contains_key(key))
            || other.keys().all(|key| one.contains_key(key))
    })
}

/// Whether a list or a map is hidden as a whole, as other secrets give it another shape.
pub(crate) fn hides_a_collection(json: &Json, other: &Json) -> bool {
    match json {
        Json::Object(_) | Json::Array(_) if is_reshaped(json, other) => true,
        Json::Object(entries) => {
            (entries.iter()).any(|(key, it)| hides_a_collection(it, &other[key]))
        }
        Json::Array(items) => {
            (items.iter().enumerate()).any(|(at, it)| hides_a_collection(it, &other[at]))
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

/// `value` with each part that is not a collection passed through `replace`, which is told
/// whether the part is secret.
pub(crate) fn map_leaves(
    value: &Value,
    secret: bool,
    replace: &impl Fn(&Value, bool) -> Value,
) -> Value {
    let secret = secret || value.is_sensitive();
    let inner = |item| map_leaves(item, secret, replace);
    match value.expose() {
        View::Sequence(items) => Value::tuple(items.iter().map(inner).collect()),
        View::Mapping(entries) => {
            let entry = |(key, item): (&String, _)| (key.clone(), inner(item));
            Value::object(entries.iter().map(entry).collect())
        }
        _ if secret => replace(value, true).sensitive(),
        _ => replace(value, false),
    }
}

/// Hides the old side of the fields that were secret at the last apply. The chart may have changed
/// a secret beyond recognition, and the new rendering says nothing about a field that is gone.
pub(crate) fn hide_old_fields(changes: &mut [Change], secret: &FieldsByObject) {
    let holds = |outer: &str, inner: &str| {
        inner
            .strip_prefix(outer)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    };
    for change in changes {
        let Some(paths) = secret.get(&change.address) else {
            continue;
        };
        for field in change.fields.iter_mut().filter(|it| it.before.is_some()) {
            let overlaps = |path: &String| holds(path, &field.path) || holds(&field.path, path);
            if paths.iter().any(overlaps) {
                field.before = Some(FieldValue::Sensitive);
            }
        }
    }
}

/// For when the ledger does not say which fields were secret. It hides the old side of each field
/// that is gone, and of each one in a list that holds a secret, since its items may have shifted.
pub(crate) fn hide_unrecorded_fields(changes: &mut [Change], secret_now: &FieldsByObject) {
    let list_of = |path: &str| {
        let index = path
            .rmatch_indices('[')
            .map(|(at, _)| at)
            .rfind(|at| !path.get(at + 1..).is_some_and(|it| it.starts_with('"')));
        path.get(..index?).map(str::to_owned)
    };
    for change in changes {
        let paths = secret_now.get(&change.address).into_iter().flatten();
        let lists: BTreeSet<String> = paths.filter_map(|it| list_of(it)).collect();
        for field in change.fields.iter_mut().filter(|it| it.before.is_some()) {
            if field.after.is_none()
                || list_of(&field.path).is_some_and(|list| lists.contains(&list))
            {
                field.before = Some(FieldValue::Sensitive);
            }
        }
    }
}

/// Masks the content of the manifest's Secrets. Such a text may be as plain as `admin`, so it is
/// not added to the secrets of the whole run.
pub(crate) fn secret_masker(manifest: &Manifest) -> impl Fn(&str) -> String + use<> {
    let secrets = Secrets::default();
    add_secret_data(manifest, &secrets);
    // The API server quotes an object that it cannot patch, with what the live one holds.
    let quoted_object = regex::Regex::new(r#"Invalid value: "\{(?:[^"\\]|\\.)*"?"#).ok();
    move |line| match &quoted_object {
        Some(quoted) => secrets.mask(&quoted.replace_all(line, "Invalid value: (the object)")),
        None => secrets.mask(line),
    }
}

pub(super) fn add_secret_data(manifest: &Manifest, secrets: &Secrets) {
    let objects = manifest.all().filter(|object| object.is_secret());
    let data = objects.filter_map(|secret| secret.body["data"].as_object());
    for encoded in data.flat_map(|entries| entries.values()).map(text) {
        secrets.add(encoded);
        let decoded = BASE64_STANDARD.decode(encoded).unwrap_or_default();
        secrets.add(&String::from_utf8_lossy(&decoded));
    }
}

/// Whether the two differ in their own shape or value, beyond one having more keys.
fn is_reshaped(one: &Json, other: &Json) -> bool {
    !same_shape(one, other) && !only_gains_or_loses_keys(one, other)
}

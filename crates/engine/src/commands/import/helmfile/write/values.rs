//! A stage's `values_files` and `values`. What its environments share is written once.

use serde_json::{Map, Value as Json, json};

use super::environments::{grouped, interleaved};
use super::expressions::Expressions;
use crate::commands::import::helmfile::lookups::has_holes;
use crate::commands::import::helmfile::model::Values;
use crate::commands::import::writer::{self, Body};
use crate::kinds::helm::yaml;
use crate::system::json::merge;

/// Where values go that are too long for the stack file.
const FOLDER: &str = "./stack-values";
const MOST_LINES: usize = 16;

/// Adds the arguments to `body`, and gives the files that they need, by their paths.
pub(super) fn write(
    body: &mut Body,
    stage: &str,
    values: &[(usize, &Values)],
    expressions: &mut Expressions<'_>,
) -> Vec<(String, String)> {
    let environments = expressions.environments;
    let among = Vec::from_iter(values.iter().map(|(at, _)| *at));
    let mut paths = own_files(values, expressions);
    let (mut layers, mut files) = (Vec::new(), Vec::new());

    let parts = Vec::from_iter(values.iter().map(|(at, it)| (*at, split(&it.overlay))));
    let (shared, own) = factored(
        parts
            .iter()
            .map(|(at, (plain, _))| (*at, plain.clone()))
            .collect(),
    );
    if is_long([&shared]) {
        let path = format!("{FOLDER}/{stage}.yaml");
        paths.push((writer::json(&path.as_str().into()), among.clone()));
        files.push((path, yaml::in_block_style(&shared)));
    } else if shared != json!({}) {
        layers.push(writer::json(&shared));
    }
    if is_long(own.iter().map(|(_, it)| it)) {
        let path = |environment: &str| format!("{FOLDER}/{stage}.{environment}.yaml");
        let own = Vec::from_iter(own.iter().filter(|(_, it)| *it != json!({})));
        let some = Vec::from_iter(own.iter().map(|(at, _)| *at));
        let name = match some[..] {
            [only] => &environments.0[only],
            _ => "${stack.environment}",
        };
        paths.push((format!("\"{}\"", path(name)), some));
        files.extend(
            own.iter()
                .map(|(at, it)| (path(&environments.0[*at]), yaml::in_block_style(it))),
        );
    } else if own.iter().any(|(_, it)| *it != json!({})) {
        let written = Vec::from_iter(own.iter().map(|(at, it)| (*at, writer::json(it))));
        let groups = grouped(written.iter().filter(|(_, it)| it != "{}").cloned());
        layers.push(match &groups[..] {
            [(only, some)] => environments.only(some, &among, only.clone(), "null"),
            _ => environments.table(&written),
        });
    }

    let looked_up = parts
        .into_iter()
        .map(|(at, (_, looked_up))| (at, looked_up));
    layers.extend(conditional(looked_up, &among, expressions));
    let whole = values.iter().map(|(at, it)| (*at, it.layers.clone()));
    for (layer, some) in interleaved(whole.collect()) {
        layers.push(environments.only(&some, &among, expressions.text(&layer, true), "null"));
    }
    let set = values.iter().map(|(at, it)| (*at, it.set.clone()));
    layers.extend(conditional(set, &among, expressions));

    let has_gaps = paths.iter().any(|(_, some)| *some != among);
    let paths = paths
        .into_iter()
        .map(|(path, some)| environments.only(&some, &among, path, "null"));
    match writer::list(paths) {
        list if list == "[]" => {}
        list if has_gaps => drop(body.attribute("values_files", format!("compact({list})"))),
        list => drop(body.attribute("values_files", list)),
    }
    match &layers[..] {
        [] => {}
        [only] => drop(body.attribute("values", only)),
        _ => drop(body.attribute("values", writer::list(layers))),
    }
    files
}

/// The user's own files, each with the environments that use it.
fn own_files(
    values: &[(usize, &Values)],
    expressions: &mut Expressions<'_>,
) -> Vec<(String, Vec<usize>)> {
    let mut lists = Vec::new();
    for (at, own) in values {
        let general = |file: &String| {
            let is_shared = values
                .iter()
                .any(|(other, it)| other != at && it.files.contains(file));
            match is_shared {
                true => file.clone(),
                false => (expressions.lookups)
                    .for_any_environment(file, &expressions.environments.0[*at]),
            }
        };
        lists.push((*at, own.files.iter().map(general).collect()));
    }
    let all = interleaved(lists).into_iter();
    all.map(|(file, some)| (expressions.source(&file, &some), some))
        .collect()
}

/// Layers that are worked out only in their own environments, as a look-up may fail in another.
fn conditional(
    values: impl Iterator<Item = (usize, Json)>,
    among: &[usize],
    expressions: &mut Expressions<'_>,
) -> Vec<String> {
    let (shared, own) = factored(values.collect());
    let all = std::iter::once((shared, among.to_vec())).chain(grouped(own));
    let layer = |(value, some): (Json, Vec<usize>)| {
        let value = expressions.value(&value);
        expressions.environments.only(&some, among, value, "null")
    };
    all.filter(|(it, _)| *it != json!({})).map(layer).collect()
}

/// The entries of a map that have no look-up, and those that have.
fn split(values: &Json) -> (Json, Json) {
    let (mut plain, mut looked_up) = (Map::new(), Map::new());
    for (key, item) in values.as_object().into_iter().flatten() {
        if !has_holes(key) && !has_holes(&item.to_string()) {
            plain.insert(key.clone(), item.clone());
        } else if item.is_object() && !has_holes(key) {
            let (inner, rest) = split(item);
            plain.extend((inner != json!({})).then(|| (key.clone(), inner)));
            looked_up.insert(key.clone(), rest);
        } else {
            looked_up.insert(key.clone(), item.clone());
        }
    }
    (plain.into(), looked_up.into())
}

/// What all the maps share, and what is left of each.
fn factored(values: Vec<(usize, Json)>) -> (Json, Vec<(usize, Json)>) {
    let as_map = |value: Json| if value.is_object() { value } else { json!({}) };
    let mut own = Vec::from_iter(values.into_iter().map(|(at, it)| (at, as_map(it))));
    let mut shared = json!({});
    let first = own.first().and_then(|(_, it)| it.as_object().cloned());
    for (key, item) in first.unwrap_or_default() {
        let rests = if own.iter().all(|(_, it)| it.get(&key) == Some(&item)) {
            shared[&key] = item;
            Vec::from_iter(own.iter().map(|(at, _)| (*at, json!({}))))
        } else if own.iter().all(|(_, it)| it[&key].is_object()) {
            let (inner, rests) =
                factored(own.iter().map(|(at, it)| (*at, it[&key].clone())).collect());
            if inner == json!({}) {
                continue;
            }
            merge(&mut shared[&key], &inner);
            rests
        } else {
            continue;
        };
        for ((_, value), (_, rest)) in own.iter_mut().zip(rests) {
            match value.as_object_mut() {
                Some(entries) if rest == json!({}) => drop(entries.shift_remove(&key)),
                _ => value[&key] = rest,
            }
        }
    }
    (shared, own)
}

fn is_long<'a>(values: impl IntoIterator<Item = &'a Json>) -> bool {
    let texts = Vec::from_iter(values.into_iter().map(writer::json));
    let lines = || texts.iter().flat_map(|it| it.lines());
    lines().count() > MOST_LINES || lines().any(|it| it.len() > 120 || it.contains("\\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_environments_share_stands_once() {
        let dev = json!({"a": {"b": 1, "c": [1], "d": {}}, "e": null, "f": {"g": 1}});
        let prod = json!({"a": {"b": 1, "c": [2], "d": {"x": 1}}, "e": null, "f": 2});
        let (shared, own) = factored(vec![(0, dev.clone()), (1, prod.clone())]);
        assert_eq!(shared, json!({"a": {"b": 1}, "e": null}));
        assert_eq!(own[0].1, json!({"a": {"c": [1], "d": {}}, "f": {"g": 1}}));
        for ((_, rest), whole) in own.iter().zip([dev, prod]) {
            let mut merged = shared.clone();
            merge(&mut merged, rest);
            assert_eq!(merged, whole);
        }
    }
}

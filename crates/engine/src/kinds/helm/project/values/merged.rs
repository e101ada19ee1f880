//! Merges values as Helm does, where some of them are not known yet.
//!
//! What is not known is a marker in the JSON. A null that is left in a map is one that some
//! versions of Helm keep and others drop.

use serde_json::{Map, Value as Json, json};

use super::declared::GLOBAL;
use crate::kinds::helm::project::tree::{Dependency, Tree};

/// The only key of a value that is not known. Such a value may also turn out to be absent.
pub(super) const UNKNOWN: &str = "\0unknown";
/// A key of each map that may have more entries than it shows.
pub(super) const OPEN: &str = "\0open";

/// Helm rounds the numbers that are larger.
pub(super) const LARGEST_EXACT: f64 = (1u64 << 53) as f64;

pub(super) fn unknown() -> Json {
    json!({ UNKNOWN: 0 })
}

pub(super) fn is_unknown(value: &Json) -> bool {
    value.get(UNKNOWN).is_some()
}

pub(super) fn has_unknown(value: &Json) -> bool {
    match value {
        Json::Array(items) => items.iter().any(has_unknown),
        Json::Object(entries) => is_unknown(value) || entries.values().any(has_unknown),
        _ => false,
    }
}

/// Makes unknown what Helm may read otherwise from a YAML file.
pub(super) fn doubt(values: &mut Json) {
    match values {
        Json::Number(it) if it.as_f64().is_none_or(|it| it.abs() >= LARGEST_EXACT) => {
            *values = unknown();
        }
        Json::String(text) if may_be_a_number(text) => *values = unknown(),
        Json::Array(items) => items.iter_mut().for_each(doubt),
        Json::Object(entries) => {
            let count = entries.len();
            // Unless they are quoted, these keys become `true` and `false`.
            let switches = ["y", "n", "yes", "no", "on", "off"];
            entries.retain(|key, _| !switches.iter().any(|it| key.eq_ignore_ascii_case(it)));
            entries.values_mut().for_each(doubt);
            if entries.len() < count {
                entries.insert(OPEN.to_owned(), unknown());
            }
        }
        _ => {}
    }
}

/// Go also takes `08` and `1_0.5` for numbers.
fn may_be_a_number(text: &str) -> bool {
    let digits = text.trim_start_matches(['+', '-']);
    let is_odd = digits.contains('_') || matches!(digits.as_bytes(), [b'0', b'0'..=b'9', ..]);
    digits == ".inf" || (is_odd && digits.replace('_', "").parse::<f64>().is_ok())
}

fn entry(map: &Json, key: &str) -> Option<Json> {
    let may_have_it = is_unknown(map) || map.get(OPEN).is_some();
    match map.get(key) {
        Some(found) => Some(found.clone()),
        None => may_have_it.then(unknown),
    }
}

fn at(map: &Json, path: &[String]) -> Option<Json> {
    let Some((first, rest)) = path.split_first() else {
        return Some(map.clone());
    };
    (rest.iter()).try_fold(entry(map, first)?, |map, key| entry(&map, key))
}

/// `top` laid over `base`.
pub(super) fn over(top: &Json, base: &Json) -> Json {
    let (Some(above), Some(below), false) = (top.as_object(), base.as_object(), is_unknown(top))
    else {
        return top.clone();
    };
    let keys = below
        .keys()
        .chain(above.keys().filter(|it| !below.contains_key(*it)));
    let merged = keys
        .map(|key| if key == UNKNOWN { OPEN } else { key.as_str() })
        .filter_map(|key| {
            let merged = match (entry(top, key), entry(base, key)) {
                (Some(top), Some(base)) => over(&top, &base),
                (top, base) => top.or(base)?,
            };
            Some((key.to_owned(), merged))
        });
    Json::Object(merged.collect())
}

/// The values of each chart that is sure to be rendered, with their path. The top chart is last.
pub(super) fn by_chart<'a>(tree: &'a Tree, given: &Json) -> Vec<(Vec<&'a str>, &'a Tree, Json)> {
    let tags = entry(&over(given, &defaults(tree)), "tags").unwrap_or_default();
    let mut merger = Merger {
        tags: Some(&tags),
        found: Vec::new(),
    };
    merger.chart(tree, Vec::new(), given);
    merger.found
}

struct Merger<'a, 'b> {
    /// `None` to take every subchart for enabled, as Helm does to evaluate conditions.
    tags: Option<&'b Json>,
    found: Vec<(Vec<&'a str>, &'a Tree, Json)>,
}

fn defaults(chart: &Tree) -> Json {
    let mut defaults = chart.defaults.clone().unwrap_or_else(unknown);
    doubt(&mut defaults);
    defaults
}

fn with_every_subchart(chart: &Tree, given: &Json) -> Json {
    let mut merger = Merger {
        tags: None,
        found: Vec::new(),
    };
    merger.chart(chart, Vec::new(), given)
}

impl<'a> Merger<'a, '_> {
    fn chart(&mut self, chart: &'a Tree, path: Vec<&'a str>, given: &Json) -> Json {
        let switches = self.switches(chart, path.is_empty(), given);
        let mut own = defaults(chart);
        for (dependency, is_on) in chart.dependencies.iter().zip(&switches) {
            if self.tags.is_some() && *is_on != Some(false) {
                own = with_imports(own, dependency, is_on.is_some());
            }
        }
        let mut values = over(given, &own);
        if path.is_empty() && self.tags.is_some() {
            drop_cleared(&mut values, given, &own, &chart.dependencies);
        }
        if !values.is_object() || is_unknown(&values) {
            return unknown();
        }
        let global = entry(&values, GLOBAL).unwrap_or_else(|| json!({}));
        for (dependency, is_on) in chart.dependencies.iter().zip(switches) {
            let key = dependency.key.as_str();
            values[key] = match (dependency.chart.as_deref(), is_on) {
                (_, Some(false)) => continue,
                (Some(subchart), Some(true)) => {
                    let given =
                        with_global(entry(&values, key).unwrap_or_else(|| json!({})), &global);
                    self.chart(subchart, [&path[..], &[key]].concat(), &given)
                }
                // What it is given stands, whatever its defaults are.
                _ => over(
                    &entry(&values, key)
                        .filter(Json::is_object)
                        .unwrap_or_else(unknown),
                    &unknown(),
                ),
            };
        }
        if self.tags.is_some() {
            self.found.push((path, chart, values.clone()));
        }
        values
    }

    /// Whether each dependency is enabled, if that is known.
    fn switches(&self, chart: &Tree, is_top: bool, given: &Json) -> Vec<Option<bool>> {
        let dependencies = chart.dependencies.iter();
        let has_switches = dependencies
            .clone()
            .any(|it| it.conditions.len() + it.tags.len() > 0);
        let Some(tags) = self.tags.filter(|_| has_switches) else {
            return dependencies.map(|_| Some(true)).collect();
        };
        let values = with_every_subchart(chart, given);
        let decides = |it: &Json| it.is_boolean() || is_unknown(it);
        let is_on = |dependency: &Dependency| {
            let mut conditions = dependency
                .conditions
                .iter()
                .filter_map(|it| at(&values, it));
            if let Some(condition) = conditions.find(decides) {
                return condition.as_bool();
            }
            let set = dependency
                .tags
                .iter()
                .filter_map(|it| entry(tags, it))
                .filter(decides);
            let set = set.map(|it| it.as_bool()).collect::<Option<Vec<_>>>()?;
            let has_own_tags =
                !is_top && values.get("tags").is_some() && !dependency.tags.is_empty();
            (!has_own_tags).then(|| set.is_empty() || set.contains(&true))
        };
        dependencies.map(is_on).collect()
    }
}

fn with_global(mut given: Json, global: &Json) -> Json {
    let own = entry(&given, GLOBAL).unwrap_or_else(|| json!({}));
    // Helm skips what is a map on one side only.
    let clashes = |(key, it): (&String, &Json)| {
        own.get(key)
            .is_some_and(|own| own.is_object() != it.is_object())
    };
    let is_plain = own.is_object() && global.as_object().is_some_and(|it| !it.iter().any(clashes));
    if !given.is_object() || is_unknown(&given) {
        return unknown();
    }
    given[GLOBAL] = if is_plain {
        over(global, &own)
    } else {
        unknown()
    };
    given
}

/// Imports come from the charts' own values, never from those that a release is given.
fn with_imports(mut own: Json, dependency: &Dependency, is_sure: bool) -> Json {
    for (from, to) in &dependency.imports {
        let source = match dependency.chart.as_deref().filter(|_| is_sure) {
            Some(it) if it.dependencies.iter().all(|it| it.imports.is_empty()) => {
                with_every_subchart(
                    it,
                    &entry(&own, &dependency.key).unwrap_or_else(|| json!({})),
                )
            }
            _ => unknown(),
        };
        let table = match from.first().is_some_and(|it| it == GLOBAL) {
            true => Some(unknown()),
            false => at(&source, from).filter(Json::is_object),
        };
        if let Some(table) = table {
            own = over(
                &own,
                &to.iter().rfold(table, |inner, key| json!({ key: inner })),
            );
        }
    }
    own
}

/// Every version of Helm drops a key of the top chart's own that is given as null.
fn drop_cleared(values: &mut Json, given: &Json, own: &Json, dependencies: &[Dependency]) {
    let (Some(values), Some(given)) = (values.as_object_mut(), given.as_object()) else {
        return;
    };
    let entries = given
        .iter()
        .filter(|(key, _)| !dependencies.iter().any(|it| it.key == **key));
    for (key, given) in entries.filter(|(key, _)| !own[*key].is_null() && !is_unknown(&own[*key])) {
        match values.get_mut(key) {
            Some(_) if given.is_null() => drop(values.shift_remove(key)),
            Some(inner) => drop_cleared(inner, given, &own[key], &[]),
            None => {}
        }
    }
}

/// As the versions of Helm that drop every null have it.
pub(super) fn without_nulls(values: &Json) -> Json {
    let Json::Object(entries) = values else {
        return values.clone();
    };
    let kept = entries.iter().filter(|(_, it)| !it.is_null());
    Json::Object(Map::from_iter(
        kept.map(|(key, it)| (key.clone(), without_nulls(it))),
    ))
}

//! What a refresh found changed outside, as far as an apply would care.

use std::collections::{BTreeMap, BTreeSet};

use hcl::edit::structure::{Block, Body};
use serde_json::Value as Json;
use stack_hcl_parse::syntax::{Span, parse_body};
use stack_hcl_parse::terraform::NodeId;

use super::changes;
use crate::kinds::terraform::formats::plan_file::{PlanFile, ResourceChange, Verb};
use crate::kinds::terraform::instance::module::Module;
use crate::kinds::terraform::secrets::sensitivity::Sensitivity;
use crate::plan::{Change, ChangeAction, Drift, DriftKind, FieldChange, FieldValue};

/// The drift that `plan` would put right, or delete with its resource.
pub(crate) fn in_plan(module: &Module, plan: &PlanFile) -> Vec<Drift> {
    if plan.drift.is_empty() {
        return Vec::new();
    }
    let sensitivity = Sensitivity::new(module);
    let planned: BTreeMap<_, _> = (plan.resources.iter())
        .filter(|change| change.alters() || (change.verb == Verb::Delete && !change.is_deposed))
        .map(|change| (&change.address, change))
        .collect();
    let repaired = |seen: &ResourceChange| {
        let repair = changes::describe(module, planned.get(&seen.address)?, &sensitivity);
        let set = seen.node.map(|node| Arguments::of(module, node));
        let is_set = |field: &FieldChange| set.as_ref().is_none_or(|set| set.covers(field));
        describe(module, seen, &sensitivity, |drifted| {
            if repair.action == ChangeAction::Delete {
                // An argument that had no value may be one that the provider fills in.
                return !is_unset(drifted.before.as_ref()) && is_set(drifted);
            }
            let mut touched =
                (repair.fields.iter()).filter(|field| overlap(&field.path, &drifted.path));
            // A computed attribute is unknown or missing after many a change that is not about it.
            touched.any(|field| match field.after {
                Some(FieldValue::Known(_) | FieldValue::Sensitive) => true,
                None if repair.action == ChangeAction::Update || field.forces_replacement => true,
                _ => is_set(drifted),
            })
        })
    };
    plan.drift.iter().filter_map(repaired).collect()
}

/// Leaves "changed outside" only on the changes that have `drift`, so that `plan` and `drift` agree.
pub(crate) fn keep_marks_of(drift: &[Drift], changes: &mut [Change]) {
    for change in changes.iter_mut().filter(|change| change.drift) {
        change.drift = drift.iter().any(|one| one.address == change.address);
        if let (false, Some(note)) = (change.drift, &change.note) {
            let rest = Vec::from_iter(note.split(", ").filter(|part| *part != "changed outside"));
            change.note = (!rest.is_empty()).then(|| rest.join(", "));
        }
    }
}

pub(crate) fn describe(
    module: &Module,
    seen: &ResourceChange,
    sensitivity: &Sensitivity<'_>,
    counts: impl Fn(&FieldChange) -> bool,
) -> Option<Drift> {
    let address = seen.address.to_string();
    if seen.verb == Verb::Delete {
        return Some(Drift::new(address, DriftKind::Deleted));
    }
    let [stored, found] = [seen.sides.before(), seen.sides.after()]
        .map(|side| side.expose_json().unwrap_or_default());
    let fields = changes::describe(module, seen, sensitivity).fields;
    let mut fields = real_changes(&fields, &stored, &found);
    fields.retain(counts);
    (!fields.is_empty()).then(|| Drift {
        fields,
        ..Drift::new(address, DriftKind::Changed)
    })
}

/// `fields` without those in which the provider only words the same object differently.
fn real_changes(fields: &[FieldChange], stored: &Json, found: &Json) -> Vec<FieldChange> {
    let is_real = |field: &&FieldChange| {
        let name = attribute(&field.path);
        let changes_too = |whole: &str| {
            let path = field.path.replacen(name, whole, 1);
            fields.iter().any(|other| overlap(&other.path, &path))
        };
        let is_respelled = match (&field.before, &field.after) {
            (None, other) | (other, None) => is_unset(other.as_ref()),
            (Some(FieldValue::Known(one)), Some(FieldValue::Known(other))) => is_same(one, other),
            _ => false,
        };
        // The fields of a sensitive attribute show no values, so the attribute is compared too.
        !is_respelled
            && !is_same(&stored[name], &found[name])
            && whole_of(name, stored, found).is_none_or(|whole| changes_too(&whole))
    };
    fields.iter().filter(is_real).cloned().collect()
}

/// The map that holds what the server has, of which the map `name` is the part that the provider's
/// own defaults do not explain. An edit of those defaults changes the part, and not the whole.
fn whole_of(name: &str, stored: &Json, found: &Json) -> Option<String> {
    let is_whole = |whole: &String| {
        [stored, found].into_iter().all(|side| {
            let mut part = side[name].as_object().into_iter().flatten();
            side.get(whole).is_some() && part.all(|(key, value)| side[whole][key] == *value)
        })
    };
    let is_map = stored[name].is_object() || found[name].is_object();
    let names = [format!("{name}_all"), format!("effective_{name}")];
    names.into_iter().find(is_whole).filter(|_| is_map)
}

/// Many providers read back what was never set as empty, zero or false, and reformat JSON text.
fn is_same(one: &Json, other: &Json) -> bool {
    let parsed = |text| (serde_json::from_str(text).ok()).filter(Json::is_object);
    match (one, other) {
        _ if one == other => true,
        (Json::Null, json) | (json, Json::Null) => is_blank(json),
        (Json::Object(a), Json::Object(b)) => {
            (a.keys().chain(b.keys())).all(|key| is_same(&one[key], &other[key]))
        }
        (Json::Array(a), Json::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b))
        }
        (Json::String(a), Json::String(b)) => parsed(a).is_some_and(|a| Some(a) == parsed(b)),
        _ => false,
    }
}

fn is_blank(json: &Json) -> bool {
    json == ""
        || json == false
        || json == 0
        || json.as_array().is_some_and(Vec::is_empty)
        || json.as_object().is_some_and(serde_json::Map::is_empty)
}

fn is_unset(side: Option<&FieldValue>) -> bool {
    side.is_none_or(|side| matches!(side, FieldValue::Known(json) if is_blank(json)))
}

fn attribute(path: &str) -> &str {
    path.split(['.', '[']).next().unwrap_or(path)
}

/// Whether one path holds the other. Indices do not count, as an edit shifts them.
fn overlap(one: &str, other: &str) -> bool {
    fn steps(path: &str) -> impl Iterator<Item = &str> {
        (path.split(['.', '[', ']'])).filter(|step| !step.bytes().all(|byte| byte.is_ascii_digit()))
    }
    steps(one).zip(steps(other)).all(|(a, b)| a == b)
}

/// The paths of the arguments that a resource's block sets and does not ignore.
pub(crate) struct Arguments(BTreeSet<String>);

impl Arguments {
    pub(crate) fn of(module: &Module, resource: NodeId) -> Self {
        Self(arguments(module, resource))
    }

    /// A nested block has computed attributes too. One that the source does not set only counts if
    /// it had no value.
    pub(crate) fn covers(&self, field: &FieldChange) -> bool {
        self.0.iter().any(|path| {
            overlap(path, &field.path)
                || (attribute(path) == attribute(&field.path) && is_unset(field.before.as_ref()))
        })
    }
}

fn arguments(module: &Module, resource: NodeId) -> BTreeSet<String> {
    let header = &module.tree.node(resource).span;
    let Ok(body) = parse_body(header.file()) else {
        return BTreeSet::new();
    };
    let is_own = |block: &&Block| {
        let range = Span::of(header.file(), *block).range();
        range.contains(&header.range().start)
    };
    let Some(Block { body, .. }) = body.blocks().find(is_own) else {
        return BTreeSet::new();
    };
    let ignored = (body.get_blocks("lifecycle"))
        .find_map(|lifecycle| lifecycle.body.get_attribute("ignore_changes"))
        .map(|ignored| ignored.value.to_string())
        .unwrap_or_default();
    let is_ignored = |name: &str| {
        let mut words = ignored.split(|c: char| !c.is_alphanumeric() && c != '_');
        ignored.trim() == "all" || words.any(|word| word == name)
    };
    let mut paths = paths_in(body);
    paths.retain(|path| !is_ignored(attribute(path)));
    paths
}

fn paths_in(body: &Body) -> BTreeSet<String> {
    let mut paths = BTreeSet::from_iter(body.attributes().map(|it| it.key.as_str().to_owned()));
    for block in body.blocks() {
        let (name, inner) = match block.labels.first() {
            Some(label) if block.has_ident("dynamic") => {
                let contents = block.body.get_blocks("content");
                let inner = contents.flat_map(|content| paths_in(&content.body));
                (label.as_str(), inner.collect())
            }
            _ => (block.ident.as_str(), paths_in(&block.body)),
        };
        paths.extend(inner.is_empty().then(|| name.to_owned()));
        paths.extend(inner.iter().map(|path| format!("{name}.{path}")));
    }
    paths
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use stack_hcl_parse::eval::Value;

    use super::*;
    use crate::plan::diff;

    fn fields(stored: &Json, found: &Json) -> Vec<FieldChange> {
        let [stored, found] = [stored, found].map(Value::from_json);
        diff(Some(&stored), Some(&found))
    }

    fn changed(stored: Json, found: Json) -> Vec<String> {
        let real = real_changes(&fields(&stored, &found), &stored, &found);
        real.into_iter().map(|field| field.path).collect()
    }

    #[test]
    fn an_edit_of_a_providers_default_tags_is_no_change_and_hides_none() {
        for (part, whole) in [("tags", "tags_all"), ("labels", "effective_labels")] {
            let stored = json!({part: null, whole: {"team": "red"}});
            let old_default = json!({part: {"team": "red"}, whole: {"team": "red"}});
            assert_eq!(changed(stored.clone(), old_default.clone()), [""; 0]);
            assert_eq!(changed(old_default, stored.clone()), [""; 0]);

            let by_hand = json!({"team": "red", "owner": "them"});
            let mut paths = [format!("{part}.owner"), format!("{whole}.owner")];
            paths.sort();
            let found = json!({part: by_hand, whole: by_hand});
            assert_eq!(changed(stored, found), paths);
        }
        let unrelated = |tag| json!({"tags": {"a": tag}, "tags_all": {"b": "1"}});
        assert_eq!(changed(unrelated("1"), unrelated("2")), ["tags.a"]);
    }

    #[test]
    fn another_spelling_of_the_same_value_is_no_change() {
        let stored = json!({"m": [{"a": null}], "n": null, "on": true, "p": r#"{"a":1,"b":2}"#});
        let found = json!({"m": [{"a": {}}], "n": 0, "on": false, "p": r#"{"b": 2, "a": 1}"#});
        assert_eq!(changed(stored, found), ["on"]);

        let hidden = [FieldChange::new("data", None, Some(FieldValue::Sensitive))];
        let count = |data| real_changes(&hidden, &json!({}), &json!({"data": data})).len();
        assert_eq!([count(json!({})), count(json!({"a": "b"}))], [0, 1]);
    }

    #[test]
    fn what_a_nested_block_computes_is_not_an_argument() {
        let source = "meta { name = 1 }\ndynamic \"rule\" {\ncontent { port = 1 }\n}\n";
        let set = Arguments(paths_in(&source.parse().unwrap()));
        let stored = json!({"id": 1, "meta": [{"name": 1, "version": 1}], "rule": [{"port": 1}]});
        let meta = json!([{"labels": {"a": "b"}, "name": 2, "version": 2}]);
        let found = json!({"id": 2, "meta": meta, "rule": [{"port": 2}]});
        let mut fields = fields(&stored, &found);
        fields.retain(|field| set.covers(field));
        assert_eq!(
            Vec::from_iter(fields.iter().map(|field| &field.path)),
            ["meta[0].labels.a", "meta[0].name", "rule[0].port"]
        );
    }
}

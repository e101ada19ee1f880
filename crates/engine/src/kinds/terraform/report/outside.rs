//! What a refresh found changed outside, as far as an apply would care.

use std::collections::{BTreeMap, BTreeSet};

use hcl::edit::structure::Block;
use serde_json::Value as Json;
use stack_hcl_parse::syntax::{Span, parse_body};
use stack_hcl_parse::terraform::NodeId;

use super::changes;
use crate::kinds::terraform::formats::plan_file::{PlanFile, ResourceChange, Verb};
use crate::kinds::terraform::instance::module::Module;
use crate::kinds::terraform::secrets::sensitivity::Sensitivity;
use crate::plan::{ChangeAction, Drift, DriftKind, FieldChange, FieldValue};

/// The drift that `plan` would put right.
pub(super) fn in_plan(module: &Module, plan: &PlanFile) -> Vec<Drift> {
    if plan.drift.is_empty() {
        return Vec::new();
    }
    let sensitivity = Sensitivity::new(module);
    let planned: BTreeMap<_, _> = (plan.resources.iter())
        .filter(|change| change.alters())
        .map(|change| (&change.address, change))
        .collect();
    let repaired = |seen: &ResourceChange| {
        let repair = changes::describe(module, planned.get(&seen.address)?, &sensitivity);
        let set = arguments(module, seen.node?);
        describe(module, seen, &sensitivity, |drifted| {
            let mut touched =
                (repair.fields.iter()).filter(|field| overlap(&field.path, &drifted.path));
            // A computed attribute is unknown or missing after many a change that is not about it.
            touched.any(|field| match field.after {
                Some(FieldValue::Known(_) | FieldValue::Sensitive) => true,
                None if repair.action == ChangeAction::Update || field.forces_replacement => true,
                _ => set.contains(attribute(&drifted.path)),
            })
        })
    };
    plan.drift.iter().filter_map(repaired).collect()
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
    let mut fields = changes::describe(module, seen, sensitivity).fields;
    fields.retain(|field| !is_normalisation(field) && counts(field));
    (!fields.is_empty()).then(|| Drift {
        fields,
        ..Drift::new(address, DriftKind::Changed)
    })
}

/// Many providers read back what was never set as empty, zero or false.
fn is_normalisation(field: &FieldChange) -> bool {
    let is_blank = |json: &Json| {
        json == ""
            || json == false
            || json == 0
            || json.as_array().is_some_and(Vec::is_empty)
            || json.as_object().is_some_and(serde_json::Map::is_empty)
    };
    match (&field.before, &field.after) {
        (None, Some(FieldValue::Known(json))) | (Some(FieldValue::Known(json)), None) => {
            is_blank(json)
        }
        _ => false,
    }
}

pub(crate) fn attribute(path: &str) -> &str {
    path.split(['.', '[']).next().unwrap_or(path)
}

/// Whether one path holds the other. Indices do not count, as an edit shifts them.
fn overlap(one: &str, other: &str) -> bool {
    fn steps(path: &str) -> impl Iterator<Item = &str> {
        (path.split(['.', '[', ']'])).filter(|step| !step.bytes().all(|byte| byte.is_ascii_digit()))
    }
    steps(one).zip(steps(other)).all(|(a, b)| a == b)
}

/// The arguments and nested blocks that a resource's block sets and does not ignore.
pub(crate) fn arguments(module: &Module, resource: NodeId) -> BTreeSet<String> {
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
    let blocks = body.blocks().map(|block| match block.labels.first() {
        Some(label) if block.has_ident("dynamic") => label.as_str(),
        _ => block.ident.as_str(),
    });
    (body.attributes().map(|argument| argument.key.as_str()))
        .chain(blocks)
        .filter(|name| !is_ignored(name))
        .map(str::to_owned)
        .collect()
}

//! A plan file's changes, field by field.

use std::collections::BTreeSet;

use serde_json::Value as Json;
use stack_hcl_parse::eval::{Value, View};
use stack_hcl_parse::terraform::{InstanceAddress, NodeSet};

use super::invocations;
use crate::kinds::terraform::formats::state::State;

use crate::kinds::terraform::formats::plan_file::{PlanFile, ResourceChange, Verb};
use crate::kinds::terraform::instance::module::Module;
use crate::kinds::terraform::secrets::sensitivity::{self, Sensitivity};
use crate::plan::{self, Change, ChangeAction, FieldChange, FieldValue, PlannedValue, StagePlan};

/// The reason for a read whose result is in the plan, and is only read again for a `check`.
const FOR_A_CHECK: &str = "read_because_check_nested";

/// Sets the changes, reads and invocations of `plan`.
pub(crate) fn list(module: &Module, file: &PlanFile, plan: &mut StagePlan) {
    let sensitivity = Sensitivity::for_display(module);
    let those = |is_wanted: fn(&ResourceChange) -> bool| {
        let resources = file.resources.iter().filter(|it| is_wanted(it));
        Vec::from_iter(resources.map(|it| describe(module, it, &sensitivity)))
    };
    plan.changes = those(ResourceChange::is_change);
    plan.reads = those(ResourceChange::is_read);
    plan.invocations = (file.invocations.iter())
        .map(|it| invocations::describe(it, &invocations::config(module, it, &sensitivity)))
        .collect();
}

/// The id of what `state` has at `address`, for a delete that no plan file shows yet. A state does
/// not always say which of the other attributes are secret.
pub(crate) fn stored_id(
    module: &Module,
    state: &State,
    address: &InstanceAddress,
    sensitivity: &Sensitivity<'_>,
) -> Vec<FieldChange> {
    let node = module.tree.resource(address);
    let stored = state.managed().find(|object| object.address == *address);
    let id = stored.and_then(|it| sensitivity.mark(node, state.attributes(it)).get("id"));
    let was_secret = sensitivity.reached(&address.keyless().to_string(), "id")
        || (node.is_none() && sensitivity.has_lost_track());
    let id = id.map(|id| ("id".to_owned(), id.sensitive_if(was_secret)));
    let id = id.map(|id| Value::object([id].into()));
    plan::diff(id.as_ref(), None)
}

pub(super) fn is_planned(module: &Module, blocked: &NodeSet, output: &str) -> bool {
    (module.tree.output(output)).is_none_or(|node| !blocked.contains(&node))
}

pub(super) fn of_outputs(module: &Module, plan: &PlanFile, blocked: &NodeSet) -> Vec<FieldChange> {
    let sensitivity = Sensitivity::for_display(module);

    let changed = plan
        .outputs
        .iter()
        .filter(|(name, sides)| sides.verb() != Verb::Keep && is_planned(module, blocked, name));
    let side = |name: &String, value: Value, was_secret: bool| {
        let is_secret = was_secret || sensitivity.reaches_output(name);
        let entry = (!value.is_null()).then(|| (name.clone(), value.sensitive_if(is_secret)));
        Value::object(entry.into_iter().collect())
    };
    changed
        .flat_map(|(name, sides)| {
            let was_secret = sensitivity.reached(&sensitivity::output_label(name), "");
            plan::diff(
                Some(&side(name, sides.before(), was_secret)),
                Some(&side(name, sides.after(), false)),
            )
        })
        .collect()
}

pub(crate) fn describe(
    module: &Module,
    resource: &ResourceChange,
    sensitivity: &Sensitivity<'_>,
) -> Change {
    let action = match resource.verb {
        Verb::Create => ChangeAction::Create,
        Verb::Update => ChangeAction::Update,
        Verb::Replace => ChangeAction::Replace,
        Verb::Delete => ChangeAction::Delete,
        Verb::Forget => ChangeAction::Forget,
        Verb::Read => ChangeAction::Read,
        Verb::Keep if resource.is_import() => ChangeAction::Import,
        Verb::Keep => ChangeAction::Move,
    };
    let mut change = Change::new(resource.address.to_string(), action);
    if !matches!(resource.verb, Verb::Keep | Verb::Forget) {
        let (before, after) = sides(module, resource, sensitivity);
        // A provider may have copied an old secret into an attribute of its own.
        if let (Verb::Delete, Some(before)) = (resource.verb, &before) {
            module.step.secrets().add_value(before);
        }
        change.fields = plan::diff(before.as_ref(), Some(&after));
        for path in &resource.sides.replace_paths {
            mark_forcing(&mut change.fields, path);
        }
    }
    change.drift = resource.drifted;
    change.replacement = resource.sides.replacement();
    change.import_id = import_id(resource, sensitivity);
    let why = match resource.reason.as_deref() {
        _ if resource.is_deposed => Some("left over from an earlier replacement"),
        Some("replace_because_tainted") => Some("tainted"),
        Some("replace_by_request") => Some("as requested"),
        Some("replace_by_triggers") => Some("by replace_triggered_by"),
        _ if resource.is_import() && action != ChangeAction::Import => Some("imported first"),
        _ if resource.drifted => Some("changed outside"),
        _ => None,
    };
    let moved = resource
        .moved_from
        .as_ref()
        .map(|from| format!("moved from {from}"));
    let is_only_marked = action == ChangeAction::Update
        && change.fields.is_empty()
        && resource.sides.changes_sensitivity();
    let others = [
        resource
            .reason
            .as_deref()
            .and_then(reason_to_delete_or_read),
        why,
        is_only_marked.then_some("no value changes, only which are sensitive"),
    ];
    change.note = moved
        .into_iter()
        .chain(others.into_iter().flatten().map(str::to_owned))
        .reduce(|first, second| format!("{first}, {second}"));
    change
}

/// A reason that is newer than this list is given in the engine's own words.
fn reason_to_delete_or_read(reason: &str) -> Option<&str> {
    Some(match reason {
        "delete_because_no_resource_config" => "no longer in the module",
        "delete_because_no_module" => "its module is no longer called",
        "delete_because_wrong_repetition" => "its block has gained or lost count or for_each",
        "delete_because_count_index" => "its index is beyond the count",
        "delete_because_each_key" => "its key is no longer in for_each",
        "delete_because_no_move_target" => "the module has nothing at that new address",
        "read_because_config_unknown" => "its arguments are not all known yet",
        "read_because_dependency_pending" => "it depends on something that changes",
        FOR_A_CHECK => "for a check",
        _ if reason.starts_with("replace_") => return None,
        _ => reason,
    })
}

fn import_id(resource: &ResourceChange, sensitivity: &Sensitivity<'_>) -> Option<FieldValue> {
    let id = resource.sides.import_id()?;
    let is_secret = (resource.node).is_some_and(|node| sensitivity.imports_a_secret(node));
    Some(match id.expose_json() {
        None => FieldValue::Unknown,
        _ if is_secret || sensitivity.reaches_everything => FieldValue::Sensitive,
        Some(json) => FieldValue::Known(json),
    })
}

/// The resource before and after the change, with every secret marked.
pub(crate) fn sides(
    module: &Module,
    resource: &ResourceChange,
    sensitivity: &Sensitivity<'_>,
) -> (Option<Value>, Value) {
    let [before, after] = [resource.sides.before(), resource.sides.after()]
        .map(|side| sensitivity.mark(resource.node, side));
    let label = (resource.moved_from.as_ref())
        .map(|from| from.keyless().to_string())
        .or_else(|| Some(module.tree.label(resource.node?)))
        .unwrap_or_else(|| resource.address.keyless().to_string());
    // Without its block, only the memo can say what the resource was given.
    let may_all_be_secret = resource.node.is_none() && sensitivity.has_lost_track();
    // The engine does not carry a mark from `input` to `output`.
    let echoes_secret = resource.type_name() == Some("terraform_data")
        && before
            .get("input")
            .is_some_and(|input| input.has_sensitive());
    let was_secret = |name: &str| {
        may_all_be_secret
            || sensitivity.reached(&label, name)
            || (echoes_secret && name == "output")
    };
    let before =
        (resource.sides.existed() && !resource.is_read()).then(|| attributes(&before, was_secret));
    (before, attributes(&after, |_| false))
}

/// Leaves out the attributes that are not set, as a schema has many.
fn attributes(resource: &Value, is_secret: impl Fn(&str) -> bool) -> Value {
    let View::Mapping(entries) = resource.expose() else {
        return resource.clone();
    };
    let set = entries.iter().filter(|(_, value)| !value.is_null());
    let marked =
        set.map(|(name, value)| (name.clone(), value.clone().sensitive_if(is_secret(name))));
    Value::object(marked.collect()).sensitive_if(resource.is_sensitive())
}

/// Marks the fields at or below `path`, else below its nearest parent that has any.
fn mark_forcing(fields: &mut [FieldChange], path: &[Json]) {
    let mut prefixes: Vec<String> = Vec::new();
    for step in path {
        prefixes.push(match (prefixes.last(), step.as_str()) {
            (None, name) => name.unwrap_or_default().to_owned(),
            (Some(parent), Some(name)) => format!("{parent}.{name}"),
            (Some(parent), None) => format!("{parent}[{step}]"),
        });
    }
    let is_below = |field: &FieldChange, prefix: &str| {
        field
            .path
            .strip_prefix(prefix)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    };
    if let Some(prefix) = prefixes
        .iter()
        .rev()
        .find(|prefix| fields.iter().any(|field| is_below(field, prefix)))
    {
        fields
            .iter_mut()
            .filter(|field| is_below(field, prefix))
            .for_each(|field| field.forces_replacement = true);
    }
}

/// Adds the values that an approval of `plan` is tied to.
pub(super) fn add_values(
    module: &Module,
    file: &PlanFile,
    blocked: &NodeSet,
    plan: &mut StagePlan,
) {
    let (sensitivity, facts) = (Sensitivity::for_display(module), &mut plan.facts);
    for change in file
        .resources
        .iter()
        .filter(|it| it.alters() && !it.is_data())
    {
        let (before, after) = sides(module, change, &sensitivity);
        facts
            .values
            .insert(change.address.to_string(), PlannedValue::new(before, after));
        if change.reason.as_deref() == Some("replace_because_tainted") {
            facts.tainted.insert(change.address.to_string());
        }
    }
    // What waits for an earlier stage's file or state may be read with other arguments.
    if module.pending_reads.foreseen.is_empty() && module.pending_reads.in_doubt.is_empty() {
        let reads = (file.resources.iter())
            .filter(|it| it.is_read() && it.reason.as_deref() != Some(FOR_A_CHECK))
            .map(|it| (it.address.to_string(), sides(module, it, &sensitivity).1));
        let invocations = (file.invocations.iter()).map(|it| {
            (
                it.address.clone(),
                invocations::config(module, it, &sensitivity),
            )
        });
        let arguments = reads.chain(invocations);
        (facts.values)
            .extend(arguments.map(|(address, it)| (address, PlannedValue::new(None, it))));
    }
    for (name, sides) in &file.outputs {
        if is_planned(module, blocked, name) && matches!(sides.verb(), Verb::Create | Verb::Update)
        {
            let after = sides.after().sensitive_if(sensitivity.reaches_output(name));
            // A targeted plan evaluates only some of what an output reads.
            facts.values.insert(
                sensitivity::output_label(name),
                PlannedValue::new(None, after).partial(),
            );
        }
    }
    // A provider's schema, or `sensitive()`, may mark what the variable's block does not.
    let marked = (file.resources.iter().map(|it| &it.sides)).chain(file.outputs.values());
    let marked: BTreeSet<String> = marked
        .flat_map(|sides| sides.after().expose_secrets())
        .collect();
    for (name, value) in module
        .inputs
        .values
        .iter()
        .filter(|(_, it)| !it.has_sensitive())
    {
        let mut texts = value.clone().sensitive().expose_secrets().into_iter();
        if texts.any(|text| marked.contains(&text) && module.step.secrets().appears_in(&text)) {
            facts.secret_inputs.insert(name.clone());
        }
    }
}

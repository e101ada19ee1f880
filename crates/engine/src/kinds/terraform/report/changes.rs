//! A plan file's changes, field by field.

use serde_json::Value as Json;
use stack_hcl_parse::eval::{Value, View};
use stack_hcl_parse::terraform::NodeSet;

use crate::kinds::terraform::cli::workdir::Site;
use crate::kinds::terraform::formats::plan_file::{PlanFile, ResourceChange, Verb};
use crate::kinds::terraform::secrets::sensitivity::{self, Taint};
use crate::plan::{self, Change, ChangeAction, FieldChange};

pub(crate) fn of_resources(site: &Site, plan: &PlanFile) -> Vec<Change> {
    let taint = Taint::for_display(site);
    plan.resources
        .iter()
        .filter(|change| change.is_change())
        .map(|change| describe(site, change, &taint))
        .collect()
}

pub(crate) fn of_outputs(site: &Site, plan: &PlanFile, unexamined: &NodeSet) -> Vec<FieldChange> {
    let taint = Taint::for_display(site);
    let is_examined = |name: &str| {
        site.tree
            .output(name)
            .is_none_or(|node| !unexamined.contains(&node))
    };
    let changed = plan
        .outputs
        .iter()
        .filter(|(name, sides)| sides.verb() != Verb::Keep && is_examined(name));
    let side = |name: &String, value: Value, was_secret: bool| {
        let is_secret = was_secret || taint.reaches_output(name);
        let entry = (!value.is_null()).then(|| (name.clone(), value.sensitive_if(is_secret)));
        Value::object(entry.into_iter().collect())
    };
    changed
        .flat_map(|(name, sides)| {
            let was_secret = taint.reached(&sensitivity::output_label(name), "");
            plan::diff(
                Some(&side(name, sides.before(), was_secret)),
                Some(&side(name, sides.after(), false)),
            )
        })
        .collect()
}

pub(crate) fn describe(site: &Site, resource: &ResourceChange, taint: &Taint<'_>) -> Change {
    let action = match resource.verb {
        Verb::Create => ChangeAction::Create,
        Verb::Update => ChangeAction::Update,
        Verb::Replace => ChangeAction::Replace,
        Verb::Delete => ChangeAction::Delete,
        Verb::Forget => ChangeAction::Forget,
        Verb::Keep | Verb::Read if resource.is_import() => ChangeAction::Import,
        Verb::Keep | Verb::Read => ChangeAction::Move,
    };
    let mut change = Change::new(resource.address.to_string(), action);
    if resource.alters() {
        let (before, after) = sides(site, resource, taint);
        change.fields = plan::diff(before.as_ref(), Some(&after));
        resource
            .sides
            .replace_paths
            .iter()
            .for_each(|path| mark_forcing(&mut change.fields, path));
    }
    change.drift = resource.drifted;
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
    change.note = moved
        .into_iter()
        .chain(why.map(str::to_owned))
        .reduce(|first, second| format!("{first}, {second}"));
    change
}

/// The resource before and after the change, with every secret marked.
pub(crate) fn sides(
    site: &Site,
    resource: &ResourceChange,
    taint: &Taint<'_>,
) -> (Option<Value>, Value) {
    let [before, after] = [resource.sides.before(), resource.sides.after()]
        .map(|side| taint.mark(resource.node, side));
    let label = (resource.moved_from.as_ref())
        .map(|from| from.keyless().to_string())
        .or_else(|| Some(site.tree.label(resource.node?)))
        .unwrap_or_default();
    // The engine does not carry a mark from `input` to `output`.
    let echoes_secret = (resource.address.resource.as_ref())
        .is_some_and(|step| step.type_name == "terraform_data")
        && before
            .get("input")
            .is_some_and(|input| input.has_sensitive());
    let was_secret =
        |name: &str| taint.reached(&label, name) || (echoes_secret && name == "output");
    let before = (resource.sides.existed()).then(|| attributes(&before, was_secret));
    (before, attributes(&after, |_| false))
}

/// Without the attributes that are not set: a schema has many.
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

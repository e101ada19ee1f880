//! What other blocks read of a Terraform stage: `outputs` and `resources`.

use std::collections::BTreeMap;
use std::collections::BTreeSet;

use serde_json::Value as Json;
use stack_hcl_parse::eval::{Value, View};
use stack_hcl_parse::syntax::Diagnostic;
use stack_hcl_parse::terraform::{InstanceAddress, InstanceKey};

use crate::kinds::terraform::Request;
use crate::kinds::terraform::cli::workdir::Site;
use crate::kinds::terraform::formats::plan_file::PlanFile;
use crate::kinds::terraform::formats::state::State;
use crate::kinds::terraform::secrets::sensitivity::Taint;

/// A state does not tell an output that is null from one that was never applied, so the ledger does.
const NULL_OUTPUTS: &str = "null_outputs";

pub(crate) fn null_outputs_memo(stage: &Value) -> Option<(&'static str, Option<Json>)> {
    let outputs = stage.get("outputs")?;
    let View::Mapping(outputs) = outputs.expose() else {
        return None;
    };
    let nulls: Vec<&String> = outputs
        .iter()
        .filter(|(_, value)| value.is_null())
        .map(|(name, _)| name)
        .collect();
    Some((
        NULL_OUTPUTS,
        (!nulls.is_empty()).then(|| serde_json::json!(nulls)),
    ))
}

/// A state that lacks what was just applied is not the one that the engine wrote to.
pub(crate) fn check_is_stored(
    request: &Request,
    site: &Site,
    plan: &PlanFile,
    state: &State,
) -> Result<(), Diagnostic> {
    let stored = state.outputs();
    let has_value = |name: &&String| {
        plan.output(name)
            .is_some_and(|it| it.is_known() && !it.is_null())
    };
    let mut outputs = plan.outputs.keys().filter(has_value);
    let output = outputs.find(|name| !stored.contains_key(*name));
    let objects: BTreeSet<_> = state.managed().map(|object| &object.address).collect();
    let mut made = plan
        .resources
        .iter()
        .filter(|change| change.alters() && !change.is_data());
    let missing = (output.map(|name| format!("the output `{name}`"))).or_else(|| {
        Some(
            made.find(|change| !objects.contains(&change.address))?
                .address
                .to_string(),
        )
    });
    missing.map_or(Ok(()), |missing| {
        Err(Diagnostic::error(format!("{} was applied, but its state lacks {missing}", request.common.address))
            .at(&request.common.span, "")
            .with_detail(format!("stack read {}, so the engine has written elsewhere", site.location.describe()))
            .with_help("look for a wrapper or a setting that leads the engine to another state, and name that state with `workspace` or `backend`"))
    })
}

/// The value of a stage whose state is up to date with its module.
pub(crate) fn applied(site: &Site, state: &State) -> Value {
    stage(
        site,
        state.outputs(),
        |_| Value::null(),
        Value::object(state.resources()),
    )
}

/// The value of a stage that may be half built, or older than its module.
pub(crate) fn as_it_stands(request: &Request, site: &Site, state: &State) -> Value {
    let nulls: Vec<String> = request.step.memo(NULL_OUTPUTS).unwrap_or_default();
    let missing = |name: &str| {
        if nulls.iter().any(|null| null == name) {
            Value::null()
        } else {
            Value::unknown()
        }
    };
    marked_stage(
        site,
        &Taint::new(site).with_earlier(),
        state.outputs(),
        missing,
        with_open_resources(site, state.resources()),
    )
}

/// Every resource of the module that `known` lacks is unknown.
pub(crate) fn with_open_resources(site: &Site, mut known: BTreeMap<String, Value>) -> Value {
    for (id, _) in site.tree.nodes().filter(|(_, node)| node.mode().is_some()) {
        let Some(address) = site.tree.address(id) else {
            continue;
        };
        known
            .entry(address.to_string())
            .or_insert_with(Value::unknown);
    }
    Value::object(known)
}

pub(crate) fn stage(
    site: &Site,
    outputs: BTreeMap<String, Value>,
    missing: impl Fn(&str) -> Value,
    resources: Value,
) -> Value {
    marked_stage(site, &Taint::new(site), outputs, missing, resources)
}

fn marked_stage(
    site: &Site,
    taint: &Taint<'_>,
    mut outputs: BTreeMap<String, Value>,
    missing: impl Fn(&str) -> Value,
    resources: Value,
) -> Value {
    for declared in site.tree.root_outputs() {
        let value = outputs
            .remove(&declared.name)
            .unwrap_or_else(|| missing(&declared.name));
        let secret = declared.sensitive || taint.reaches_output(&declared.name);
        outputs.insert(declared.name.clone(), value.sensitive_if(secret));
    }
    for value in outputs.values_mut().filter(|_| taint.reaches_everything) {
        *value = value.clone().sensitive();
    }
    Value::object(
        [
            ("outputs".to_owned(), Value::object(outputs)),
            ("resources".to_owned(), taint.mark_all(resources)),
        ]
        .into(),
    )
}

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
pub(crate) fn typed_output(output: &Json) -> Value {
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
pub(crate) fn any_mark(marks: &Json) -> bool {
    match marks {
        Json::Array(items) => items.iter().any(any_mark),
        Json::Object(entries) => entries.values().any(any_mark),
        mark => *mark == true,
    }
}

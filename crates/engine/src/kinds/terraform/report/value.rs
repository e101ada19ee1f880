//! What other blocks read of a Terraform stage: `outputs` and `resources`.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;
use stack_hcl_parse::eval::{Value, View};
use stack_hcl_parse::syntax::Diagnostic;

use crate::kinds::terraform::formats::plan_file::PlanFile;
use crate::kinds::terraform::formats::state::State;
use crate::kinds::terraform::instance::module::Module;
use crate::kinds::terraform::instance::request::Request;
use crate::kinds::terraform::secrets::sensitivity::Sensitivity;
use crate::kinds::terraform::state::storage::Storage;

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
    storage: &Storage,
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
            .with_detail(format!("stack read {}, so the engine has written elsewhere", storage.describe()))
            .with_help("look for a wrapper or a setting that leads the engine to another state, and name that state with `workspace` or `backend`"))
    })
}

/// The value of a stage whose state is up to date with its module.
pub(crate) fn applied(module: &Module, state: &State) -> Value {
    stage(
        module,
        state.outputs(),
        |_| Value::null(),
        Value::object(state.resources()),
    )
}

/// The value of a stage that may be half built, or older than its module.
pub(crate) fn as_stored(request: &Request, module: &Module, state: &State) -> Value {
    let nulls: Vec<String> = request.step.memo(NULL_OUTPUTS).unwrap_or_default();
    let missing = |name: &str| {
        if nulls.iter().any(|null| null == name) {
            Value::null()
        } else {
            Value::unknown()
        }
    };
    marked_stage(
        module,
        &Sensitivity::new(module).with_earlier(),
        state.outputs(),
        missing,
        with_unknown_resources(module, state.resources()),
    )
}

/// Every resource of the module that `known` lacks is unknown.
pub(crate) fn with_unknown_resources(module: &Module, mut known: BTreeMap<String, Value>) -> Value {
    for (id, _) in module
        .tree
        .nodes()
        .filter(|(_, node)| node.mode().is_some())
    {
        let Some(address) = module.tree.address(id) else {
            continue;
        };
        known
            .entry(address.to_string())
            .or_insert_with(Value::unknown);
    }
    Value::object(known)
}

pub(crate) fn stage(
    module: &Module,
    outputs: BTreeMap<String, Value>,
    missing: impl Fn(&str) -> Value,
    resources: Value,
) -> Value {
    marked_stage(
        module,
        &Sensitivity::new(module),
        outputs,
        missing,
        resources,
    )
}

fn marked_stage(
    module: &Module,
    sensitivity: &Sensitivity<'_>,
    mut outputs: BTreeMap<String, Value>,
    missing: impl Fn(&str) -> Value,
    resources: Value,
) -> Value {
    for declared in module.tree.root_outputs() {
        let value = outputs
            .remove(&declared.name)
            .unwrap_or_else(|| missing(&declared.name));
        let secret = declared.sensitive || sensitivity.reaches_output(&declared.name);
        outputs.insert(declared.name.clone(), value.sensitive_if(secret));
    }
    for value in outputs
        .values_mut()
        .filter(|_| sensitivity.reaches_everything)
    {
        *value = value.clone().sensitive();
    }
    Value::object(
        [
            ("outputs".to_owned(), Value::object(outputs)),
            ("resources".to_owned(), sensitivity.mark_all(resources)),
        ]
        .into(),
    )
}

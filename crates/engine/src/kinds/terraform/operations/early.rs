//! Reads outputs and resources from a stage that is only partly applied.

use std::collections::BTreeMap;

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::terraform::InstanceAddress;

use super::planner::Planner;
use crate::failure::Failure;
use crate::graph::Export;
use crate::kinds::terraform::cli::plan::{Folder, PlanCommand};
use crate::kinds::terraform::cli::scratch::Scratch;
use crate::kinds::terraform::report::{stage_plan, value};
use crate::kinds::terraform::rounds::trial::TrialPlan;
use crate::system::env_changes::EnvChanges;

/// The stage's value, with `exports` as they are or will be, and its other outputs unknown.
///
/// A targeted plan only evaluates the outputs that read a targeted resource. The others are
/// evaluated in a scratch copy, as the inputs of resources.
pub(crate) async fn read(
    planner: &Planner<'_>,
    trial: &TrialPlan,
    env: &EnvChanges,
    exports: &[Export],
) -> Result<Value, Failure> {
    let (request, workdir, state) = (planner.request, planner.workdir, planner.facts.state);
    let module = &workdir.module;
    let tree = &module.tree;
    let is_planned = |name: &&String| {
        tree.output(name)
            .is_some_and(|node| !trial.blocked.contains(&node))
    };
    let names = exports.iter().filter_map(|export| match export {
        Export::Output(name) => Some(name),
        Export::Resource(_) => None,
    });
    let reads_a_resource = |name: &String| {
        tree.upstream(tree.output(name))
            .iter()
            .any(|id| tree.node(*id).mode().is_some())
    };
    let (evaluated, names): (Vec<String>, Vec<String>) = names
        .filter(is_planned)
        .cloned()
        .partition(reads_a_resource);
    let planned = stage_plan::planned_value(request, module, trial, state).get("outputs");
    let mut stored = state.outputs();
    let mut outputs = BTreeMap::new();
    for name in evaluated {
        let value = planned
            .as_ref()
            .and_then(|planned| planned.get(&name))
            .filter(|value| request.situation.preview || value.is_wholly_known());
        // Once all is applied, what is still unknown changes on every plan, or is null.
        let value = value.or_else(|| stored.remove(&name));
        outputs.insert(name, value.unwrap_or_else(Value::null));
    }
    if !names.is_empty() {
        let scratch = Scratch::new(workdir, &[], &names, &[])?;
        let readers: Vec<InstanceAddress> = (0..names.len())
            .filter_map(|number| format!("terraform_data.stack_read_{number}").parse().ok())
            .collect();
        let command = PlanCommand {
            folder: Folder::Scratch(&scratch),
            targets: &readers,
            flags: Vec::new(),
            env,
        };
        let outcome = command.run(request, workdir).await?;
        planner.check(&outcome.errors)?;
        for (name, reader) in names.into_iter().zip(readers) {
            let mut changes = outcome.plan.resources.iter();
            let planned = changes.find(|change| change.address == reader);
            let value = planned.and_then(|change| change.sides.after().get("input"));
            outputs.insert(name, value.unwrap_or_else(Value::unknown));
        }
    }
    let resources = if request.situation.preview {
        stage_plan::planned_resources(module, trial, state)
    } else {
        value::with_unknown_resources(module, state.resources())
    };
    Ok(value::stage(
        module,
        outputs,
        |_| Value::unknown(),
        resources,
    ))
}

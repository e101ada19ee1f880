//! Reads outputs and resources from a stage that is only partly applied.

use std::collections::BTreeMap;

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::terraform::InstanceAddress;

use super::planner::{Survey, Surveyor};
use crate::failure::Failure;
use crate::graph::Export;
use crate::kinds::terraform::cli::plan::{Ground, Question};
use crate::kinds::terraform::cli::scratch::Scratch;
use crate::kinds::terraform::report::{diagnosis, stage_plan, value};

/// The stage's value, with `exports` as they are or will be, and its other outputs unknown.
///
/// A targeted plan only evaluates the outputs that read a targeted resource. The others are
/// evaluated in a scratch copy, as the inputs of resources.
pub(crate) async fn read(
    surveyor: &Surveyor<'_>,
    survey: &Survey,
    exports: &[Export],
) -> Result<Value, Failure> {
    let Surveyor {
        request,
        site,
        state,
        gates,
        ..
    } = *surveyor;
    let tree = &site.tree;
    let is_examined = |name: &&String| {
        tree.output(name)
            .is_some_and(|node| !survey.unexamined.contains(&node))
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
        .filter(is_examined)
        .cloned()
        .partition(reads_a_resource);
    let planned = stage_plan::planned_value(request, site, survey, state).get("outputs");
    let mut stored = state.outputs();
    let mut outputs = BTreeMap::new();
    for name in evaluated {
        let value = planned
            .as_ref()
            .and_then(|planned| planned.get(&name))
            .filter(|value| request.situation.preview || value.is_wholly_known());
        // Once all is applied, what is still unknown changes on every plan, or is null.
        outputs.insert(
            name.clone(),
            value
                .or_else(|| stored.remove(&name))
                .unwrap_or_else(Value::null),
        );
    }
    if !names.is_empty() {
        let scratch = Scratch::new(site, &[], &names, &[])?;
        let readers: Vec<InstanceAddress> = (0..names.len())
            .filter_map(|number| format!("terraform_data.stack_read_{number}").parse().ok())
            .collect();
        let question = Question {
            ground: Ground::Scratch(&scratch),
            targets: &readers,
            flags: Vec::new(),
            env: &survey.env,
        };
        let attempt = question.ask(request, site).await?;
        if !attempt.errors.is_empty() {
            return Err(diagnosis::failure(
                request,
                site,
                state,
                gates,
                &attempt.errors,
                &[],
            ));
        }
        for (name, reader) in names.into_iter().zip(readers) {
            let planned = attempt
                .plan
                .resources
                .iter()
                .find(|change| change.address == reader);
            outputs.insert(
                name,
                planned
                    .and_then(|change| change.sides.after().get("input"))
                    .unwrap_or_else(Value::unknown),
            );
        }
    }
    let resources = if request.situation.preview {
        stage_plan::planned_resources(site, survey, state)
    } else {
        value::with_open_resources(site, state.resources())
    };
    Ok(value::stage(site, outputs, |_| Value::unknown(), resources))
}

//! `data "terraform_state"`: the outputs and resources of a state that this stack does not own.

use std::collections::BTreeMap;
use std::path::Path;

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::StateData;
use stack_hcl_parse::syntax::Diagnostic;

use crate::failure::Failure;
use crate::kinds::terraform::{Backend, Remote, backend_arguments, base_command, choose_engine};
use crate::step::Step;

/// The engine does the reading, so every backend works as it does for a module.
pub(crate) async fn read(step: &Step, data: &StateData) -> Result<Value, Failure> {
    let kind = data.backend.known().cloned().unwrap_or_default();
    let workspace = data.workspace.as_ref().and_then(|it| it.known());
    let engine = choose_engine(data.engine, None, step.host());
    // With a workspace named, `init` fails unless that exists, so a misspelt one is never created.
    let launch = |dir: &Path| {
        let command = base_command(step, engine, dir).envs(data.env.known().into_iter().flatten());
        command.envs(workspace.map(|name| ("TF_WORKSPACE", name)))
    };
    let arguments = backend_arguments(&kind, &data.config.value, &data.dir);
    step.secrets().add_value(&arguments);
    let failed = format!(
        "{} cannot read its state from the {kind} backend",
        step.name()
    );
    let backend = Backend::Given {
        kind: &kind,
        arguments: &arguments,
    };
    let remote = Remote::connect(step, &data.dir, &launch, backend, &failed).await?;
    let state = remote.pull(&launch, &failed).await?;
    if state.is_empty() {
        return Err(Diagnostic::error(format!(
            "{} found no state in the {kind} backend, or an empty one",
            step.name()
        ))
        .at(&data.config.span, "")
        .with_help(
            "check `config` and `workspace`, and that the module which owns it has been applied",
        )
        .into());
    }
    Ok(Value::object(BTreeMap::from([
        ("outputs".to_owned(), Value::object(state.outputs())),
        ("resources".to_owned(), Value::object(state.resources())),
    ])))
}

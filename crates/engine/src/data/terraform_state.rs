//! `data "terraform_state"`: the outputs and resources of a state that this stack does not own.

use std::collections::BTreeMap;
use std::path::Path;

use stack_hcl_parse::eval::{Value, View};
use stack_hcl_parse::stack::StateData;
use stack_hcl_parse::syntax::Diagnostic;
use stack_hcl_parse::terraform::Engine;

use crate::failure::Failure;
use crate::kinds::terraform::{
    Backend, Remote, backend_arguments, base_command, choose_engine, direct, is_redirecting,
};
use crate::step::Step;

/// Every backend works as it does for a module: what cannot be read directly, the engine reads.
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
    let mut found = None;
    // Only the engine knows where such a variable leads.
    let is_redirected =
        (data.env.known().into_iter().flatten()).any(|(name, _)| is_redirecting(name));
    if !is_redirected && let View::Mapping(entries) = arguments.expose() {
        let workspace = workspace.map(String::as_str);
        let mut settings = direct::Settings::new(entries, workspace, launch(&data.dir).into_host());
        settings.may_be_old = engine == Engine::Terraform;
        found = direct::read(step, &kind, settings, &direct::Expected::default()).await?;
    }
    let state = match found {
        Some(state) => state,
        None => {
            let (kind, arguments) = (kind.as_str(), &arguments);
            let backend = Backend::Given { kind, arguments };
            let remote = Remote::connect(step, &data.dir, &launch, backend, &failed).await?;
            remote.pull(&launch, &failed).await?
        }
    };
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

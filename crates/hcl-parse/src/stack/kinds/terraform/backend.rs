//! The backends that a stage cannot use, or can use only if their server is set up for it.

use super::local_module::Module;
use crate::stack::config::TerraformConfig;
use crate::stack::kinds::kind::StageCheck;
use crate::stack::model::environment::DEFAULT;
use crate::syntax::{Diagnostic, Span};
use crate::terraform::ModuleBackend;

pub fn problems(
    terraform: &TerraformConfig,
    module: Option<&Module>,
    stage: &StageCheck<'_>,
) -> Vec<Diagnostic> {
    let own = module.and_then(|module| module.backend.as_ref());
    let given = (terraform.backend.as_ref()).filter(|it| it.wins_over(own));
    let found = match (given, own) {
        (Some(given), _) => [remote_execution(&given.kind, &given.span), None],
        (None, Some(own)) => [
            remote_execution(&own.kind, &own.span),
            missing_workspace(terraform, own, stage),
        ],
        (None, None) => [None, None],
    };
    found.into_iter().flatten().collect()
}

/// The mode is a setting of the workspace on the server, so this cannot be more than a warning.
fn remote_execution(kind: &str, span: &Span) -> Option<Diagnostic> {
    matches!(kind, "remote" | "cloud").then(|| {
        Diagnostic::warning("this backend works only if its workspaces use local execution")
            .at(span, "")
            .with_detail(
                "`stack` reads each plan from a local file, which a remote run does not write.",
            )
            .with_help(
                "set each workspace's execution mode to Local, which keeps its state where it is",
            )
    })
}

fn missing_workspace(
    terraform: &TerraformConfig,
    own: &ModuleBackend,
    stage: &StageCheck<'_>,
) -> Option<Diagnostic> {
    let (context, address) = (stage.context, &stage.config.address);
    // Only a run can tell which workspace these have.
    let is_open = context.stack().passes_through_to(&stage.block.address)
        || stage.config.env.known()?.contains_key("TF_WORKSPACE");
    let workspace = match (&terraform.workspace, context.environment()) {
        _ if is_open => return None,
        (Some(written), _) => written.known()?.clone(),
        (None, environment) if stage.block.is_keyed() => format!("{environment}-{}", address.id()),
        (None, DEFAULT) => return None,
        (None, _) if context.any_of_glob && own.kind == "cloud" => return None,
        (None, environment) => environment.to_owned(),
    };
    let problem = own.refuses_workspace(&workspace, &address.to_string())?;
    Some(problem.at(stage.block.span(), ""))
}

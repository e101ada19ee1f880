//! Works out where a Terraform stage keeps its state, as far as that can be known without a run.

use super::local_module::Module;
use super::schema::{CLUSTER, INPUTS, SOURCE, VAR_FILES, WORKSPACE, generate};
use crate::eval::{Traversal, Value, references};
use crate::stack::config::{BackendConfig, Source, StageConfig, TerraformConfig};
use crate::stack::kinds::kind::Claim;
use crate::stack::model::body::{Argument, Body};
use crate::stack::model::context::Context;
use crate::stack::model::environment::DEFAULT;
use crate::stack::model::stack::Block;
use crate::stack::schema::backend;
use crate::stack::schema::stage::{ENABLED, ENV, FOR_EACH};
use crate::syntax::{Diagnostic, Span};

/// False if the module's own backend wins, or if the state stays in the module's folder.
pub fn decides_place(backend: &BackendConfig, module: Option<&Module>) -> bool {
    let fills_gap = |module: &Module| backend.wins_over(module.backend.as_ref());
    let stays = backend.kind == "local" && backend.arguments.value.get("path").is_none();
    !stays && (backend.in_stage || module.is_some_and(fills_gap))
}

/// `backend` is the one from the stack file, if it decides the place.
pub fn claim(
    context: &Context,
    stage: &StageConfig,
    terraform: &TerraformConfig,
    backend: Option<&BackendConfig>,
    module: Option<&Module>,
) -> Option<Claim> {
    let workspace = match &terraform.workspace {
        Some(workspace) => Some(workspace.known()?.clone()),
        None => None,
    };
    if let Some(backend) = backend {
        // An environment variable can name the server, and a relative path starts from the block's
        // file.
        let dir = (backend.kind == "local").then(|| backend.span.file().dir());
        let (values, env) = (backend.arguments.value.expose_json()?, stage.env.known()?);
        if module.is_none() && !backend.is_complete() && backend.in_stage {
            // A module that is yet to be fetched may say the rest.
            return None;
        }
        let taken = backend.taken_from(module.and_then(|it| it.backend.as_ref()));
        let taken = Value::object(taken).expose_json()?;
        let arguments = format!("{values} {taken} {env:?} {dir:?}");
        let workspace = workspace.unwrap_or(DEFAULT.into());
        return Some(Claim {
            noun: "Terraform state",
            help: "put ${stage.id} in the backend's key or path, or give each its own `workspace`",
            identity: vec![backend.kind.clone(), arguments, workspace],
        });
    }
    let Source::Local(_) = terraform.source.known()? else {
        return None;
    };
    // These variables can send the engine to another state, which only a run can find out.
    let redirects = |name: &String| name == "TF_WORKSPACE" || name.starts_with("TF_CLI_ARGS");
    let is_redirected = stage.env.known()?.keys().any(redirects);
    if is_redirected || module?.backend.as_ref().is_some_and(|own| own.is_computed) {
        return None;
    }
    // Stages that share a folder may each generate a backend.
    let mut code = terraform.additions.files.iter().filter(|it| it.is_code());
    if code.any(|it| !it.contents.is_known()) {
        return None;
    }
    let own = module?.backend.as_ref().map(|own| own.text.clone());
    let workspace = workspace.unwrap_or_else(|| match stage.address.key {
        Some(_) => format!("{}-{}", context.environment(), stage.address.id()),
        None => context.environment().to_owned(),
    });
    Some(Claim {
        noun: "Terraform state",
        help: "they have one `source`: give each its own `workspace`, made of `stack.environment` and `stage.id`, or its own `backend`",
        identity: vec![format!("{:?} {own:?}", module?.dir), workspace],
    })
}

/// An error if every environment has the same backend. That is certain only if no argument that
/// locates the state can differ between them.
pub fn one_backend(
    context: &Context,
    block: &Block,
    backend: &BackendConfig,
) -> Option<Diagnostic> {
    let own = block.body.nested(&backend::SCHEMA).next();
    let body = own.or(context.stack().backend.as_ref())?;
    let deciding = [&WORKSPACE, &ENV, &ENABLED, &CLUSTER].map(|rule| block.body.argument(rule));
    let varies = || body_may_vary(body) || deciding.into_iter().flatten().any(may_vary);
    let help = "put ${stack.environment} in the backend's key or path, or set `workspace = stack.environment`";
    (has_several_environments(context) && !varies()).then(|| one_state(&backend.span, help))
}

/// Without a backend from the stack, only the workspace keeps environments apart.
pub fn one_workspace(context: &Context, block: &Block, module: &Module) -> Option<Diagnostic> {
    let workspace = block.body.expr(&WORKSPACE)?;
    // Any of these arguments may change where the module's own backend keeps the state.
    let of_backend = [&ENV, &CLUSTER, &INPUTS, &VAR_FILES]
        .into_iter()
        .filter(|_| module.backend.is_some());
    let mut deciding = [&WORKSPACE, &SOURCE, &ENABLED, &FOR_EACH]
        .into_iter()
        .chain(of_backend)
        .filter_map(|rule| block.body.argument(rule));
    let help = "put ${stack.environment} in the workspace's name";
    let generated_may_vary = (module.backend.is_some() || !module.is_complete)
        && block.body.nested(&generate::SCHEMA).any(body_may_vary);
    (has_several_environments(context) && !generated_may_vary && !deciding.any(may_vary))
        .then(|| one_state(&workspace.span(), help))
}

fn one_state(span: &Span, help: &str) -> Diagnostic {
    Diagnostic::error("every environment would share one Terraform state")
        .at(span, "the same in all of them")
        .with_help(help)
}

fn has_several_environments(context: &Context) -> bool {
    match &context.stack().environments[..] {
        [] => context.environment() != DEFAULT,
        [only] => only.is_glob(),
        _ => true,
    }
}

fn body_may_vary(body: &Body) -> bool {
    body.arguments.iter().any(may_vary) || body.blocks.iter().any(body_may_vary)
}

fn may_vary(argument: &Argument) -> bool {
    let varies = |traversal: &Traversal| match traversal.root.as_str() {
        "stage" => false,
        "stack" => traversal.name(0) == Some("environment"),
        _ => true,
    };
    argument
        .exprs()
        .any(|expr| expr.span().text().contains("env(") || references(expr).iter().any(varies))
}

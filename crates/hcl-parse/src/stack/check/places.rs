//! No two stages, instances or environments may share a release or a state.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::PathBuf;

use super::local_module::Module;
use crate::eval::{Value, references};
use crate::stack::body::Body;
use crate::stack::environment::DEFAULT;
use crate::stack::{
    BackendConfig, Block, Context, HelmConfig, Source, StageAddress, StageConfig, TerraformConfig,
    ToolConfig,
};
use crate::syntax::{Diagnostic, Span};

#[derive(PartialEq, Eq, Hash)]
enum Place {
    Release {
        cluster: String,
        namespace: String,
        name: String,
    },
    /// Where the module itself would keep it.
    ModuleState { dir: PathBuf, workspace: String },
    BackendState {
        kind: String,
        arguments: String,
        workspace: String,
    },
}

#[derive(Default)]
pub(super) struct Places(HashMap<Place, (StageAddress, Span)>);

impl Places {
    /// What is not known yet is left for the run to compare.
    pub fn claim(
        &mut self,
        context: &Context,
        block: &Block,
        stage: &StageConfig,
        module: Option<&Module>,
    ) -> Option<Diagnostic> {
        let (place, across_environments) = match &stage.tool {
            ToolConfig::Helm(helm) => (release(stage, helm), None),
            ToolConfig::Terraform(terraform) => {
                let backend = terraform
                    .backend
                    .as_ref()
                    .filter(|backend| decides_place(backend, module));
                let shared = match backend {
                    Some(backend) => shared_by_environments(context, block, backend),
                    None => module.and_then(|module| one_workspace(context, block, module)),
                };
                (state(context, stage, terraform, backend, module), shared)
            }
            ToolConfig::Nomad(_) | ToolConfig::Task(_) => return None,
        };
        match place.map(|place| self.0.entry(place)) {
            Some(Entry::Occupied(taken)) => return Some(clash(taken.key(), taken.get(), stage)),
            Some(Entry::Vacant(free)) => {
                free.insert((stage.address.clone(), stage.span.clone()));
            }
            None => {}
        }
        across_environments
    }
}

fn exact(value: Option<Value>) -> Option<String> {
    Some(value.unwrap_or_else(Value::null).expose_json()?.to_string())
}

fn release(stage: &StageConfig, helm: &HelmConfig) -> Option<Place> {
    let cluster = match stage.arguments.get("cluster") {
        Some(cluster) => exact(Some(cluster.get("name")?))?,
        None => {
            let env = stage.env.known()?.iter();
            format!(
                "{:?}",
                Vec::from_iter(env.filter(|(name, _)| name.contains("KUBE")))
            )
        }
    };
    Some(Place::Release {
        cluster,
        namespace: helm.namespace.known()?.clone(),
        name: helm.release.known()?.clone(),
    })
}

/// False if the module's own backend wins, or if the state stays in the module's folder.
fn decides_place(backend: &BackendConfig, module: Option<&Module>) -> bool {
    let fills_gap = |module: &Module| {
        module
            .backend
            .as_ref()
            .is_none_or(|own| own.is_empty && own.kind == backend.kind)
    };
    let stays = backend.kind == "local" && backend.arguments.value.get("path").is_none();
    !stays && (backend.in_stage || module.is_some_and(fills_gap))
}

fn state(
    context: &Context,
    stage: &StageConfig,
    terraform: &TerraformConfig,
    backend: Option<&BackendConfig>,
    module: Option<&Module>,
) -> Option<Place> {
    let workspace = match &terraform.workspace {
        Some(workspace) => Some(workspace.known()?.clone()),
        None => None,
    };
    if let Some(backend) = backend {
        // The environment can name the server, and a relative path starts from the block's file.
        let dir = (backend.kind == "local").then(|| backend.span.file().dir());
        let arguments = format!(
            "{} {:?} {dir:?}",
            exact(Some(backend.arguments.value.clone()))?,
            stage.env.known()?
        );
        return Some(Place::BackendState {
            kind: backend.kind.clone(),
            arguments,
            workspace: workspace.unwrap_or(DEFAULT.into()),
        });
    }
    let Source::Local(_) = terraform.source.known()? else {
        return None;
    };
    // The run finds out where these lead the engine.
    let is_steered = stage
        .env
        .known()?
        .keys()
        .any(|name| name == "TF_WORKSPACE" || name.starts_with("TF_CLI_ARGS"));
    if is_steered || module?.backend.as_ref().is_some_and(|own| own.is_computed) {
        return None;
    }
    let workspace = workspace.unwrap_or_else(|| match stage.address.key {
        Some(_) => format!("{}-{}", context.environment(), stage.address.id()),
        None => context.environment().to_owned(),
    });
    Some(Place::ModuleState {
        dir: module?.dir.clone(),
        workspace,
    })
}

fn clash(
    place: &Place,
    (first, first_span): &(StageAddress, Span),
    stage: &StageConfig,
) -> Diagnostic {
    let (what, help) = match place {
        Place::Release { .. } => ("Helm release", "give each its own `release` or `namespace`"),
        Place::ModuleState { .. } => (
            "Terraform state",
            "they have one `source`: give each its own `workspace`, made of `stack.environment` and `stage.id`, or its own `backend`",
        ),
        Place::BackendState { .. } => (
            "Terraform state",
            "put ${stage.id} in the backend's key or path, or give each its own `workspace`",
        ),
    };
    let problem = Diagnostic::error(format!(
        "`{first}` and `{}` would share one {what}",
        stage.address
    ));
    let problem = problem.at(&stage.span, "").with_help(help);
    if first.block() == stage.address.block() {
        problem
    } else {
        problem.at(first_span, "")
    }
}

/// Sure only where nothing that says where the state lives can differ between environments.
fn shared_by_environments(
    context: &Context,
    block: &Block,
    backend: &BackendConfig,
) -> Option<Diagnostic> {
    let stack = context.stack();
    let body = block
        .body
        .nested("backend")
        .next()
        .or(stack.backend.as_ref())?;
    let deciding = ["workspace", "env", "enabled", "cluster"]
        .into_iter()
        .filter_map(|name| block.body.expr(name));
    (has_several_environments(context) && !body_may_vary(body) && !deciding.into_iter().any(may_vary)).then(|| {
        Diagnostic::error("every environment would share one Terraform state")
            .at(&backend.span, "the same in all of them")
            .with_help("put ${stack.environment} in the backend's key or path, or set `workspace = stack.environment`")
    })
}

/// Without a backend from the stack, only the workspace keeps environments apart.
fn one_workspace(context: &Context, block: &Block, module: &Module) -> Option<Diagnostic> {
    let workspace = block.body.expr("workspace")?;
    // The module's own backend may be told where to go by any of these.
    let steering = ["env", "cluster", "inputs", "var_files"]
        .into_iter()
        .filter(|_| module.backend.is_some());
    let mut deciding = ["workspace", "source", "enabled", "for_each"]
        .into_iter()
        .chain(steering)
        .filter_map(|name| block.body.expr(name));
    (has_several_environments(context) && !deciding.any(may_vary)).then(|| {
        Diagnostic::error("every environment would share one Terraform state")
            .at(&workspace.span(), "the same in all of them")
            .with_help("put ${stack.environment} in the workspace's name")
    })
}

fn has_several_environments(context: &Context) -> bool {
    match &context.stack().environments[..] {
        [] => context.environment() != DEFAULT,
        [only] => only.is_glob(),
        _ => true,
    }
}

fn body_may_vary(body: &Body) -> bool {
    body.arguments
        .iter()
        .any(|argument| may_vary(&argument.expr))
        || body.blocks.iter().any(body_may_vary)
}

fn may_vary(expr: &crate::syntax::Expr) -> bool {
    let varies = |traversal: &crate::eval::Traversal| match traversal.root.as_str() {
        "stage" => false,
        "stack" => traversal.steps.first().and_then(|step| step.name()) == Some("environment"),
        _ => true,
    };
    expr.span().text().contains("env(") || references(expr).iter().any(varies)
}

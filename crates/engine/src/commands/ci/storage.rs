//! Whether the states and the ledger outlive a job's checkout.

use std::collections::BTreeSet;
use std::path::Path;

use stack_hcl_parse::eval::{Value, View};
use stack_hcl_parse::stack::{Source, Stack, TerraformConfig, ToolConfig};
use stack_hcl_parse::syntax::Diagnostic;
use stack_hcl_parse::terraform::ModuleTree;

use super::Pipeline;
use super::needs::add_login;
use crate::graph::analysis::Analysis;
use crate::kinds::terraform::choose_engine;
use crate::system::host::Host;

pub(super) fn add<'a>(
    pipeline: &mut Pipeline,
    stack: &Stack,
    analyses: impl Iterator<Item = &'a Analysis>,
    host: &Host,
) {
    let top = (pipeline.repository.clone()).unwrap_or_else(|| stack.root().to_owned());
    let is_outside =
        |path: &str| Path::new(path).is_absolute() && !Path::new(path).starts_with(&top);

    let (scheme, rest) = (stack.ledger().and_then(|(url, _)| url.split_once("://"))).unzip();
    add_login(pipeline, scheme.unwrap_or_default());
    if scheme.is_none_or(|scheme| scheme == "file" && !rest.is_some_and(is_outside)) {
        let error = Diagnostic::error("the ledger is in the checkout, so each job starts without it")
            .with_detail(
                "Runs then do not lock each other out, removed stages go unnoticed, and tasks without `unless` run every time.",
            )
            .with_help("set `ledger = \"s3://BUCKET/PREFIX\"` in the `stack` block; gs:// and az:// work too");
        pipeline.local_ledger = Some(match stack.ledger() {
            Some((_, span)) => error.at(span, ""),
            None => error,
        });
    }

    let mut reported = BTreeSet::new();
    for analysis in analyses {
        let live = stack
            .blocks()
            .iter()
            .filter(|block| block.removal_destroys().is_none());
        for block in live {
            let (address, config) = (block.address(), analysis.checked.stage_of(block.address()));
            let Some(ToolConfig::Terraform(stage)) = config.map(|config| &config.tool) else {
                continue;
            };
            let Some((kind, path)) = backend(stage, stack.root(), host) else {
                if reported.insert(address) {
                    let message = format!(
                        "{address} keeps its state in the checkout, unless its module has a backend"
                    );
                    pipeline
                        .warnings
                        .push(Diagnostic::warning(message).at(block.span(), ""));
                }
                continue;
            };
            add_login(pipeline, &kind);
            let is_kept = path.is_some_and(|path| match path.expose() {
                View::String(path) => is_outside(path),
                _ => !path.is_known(),
            });
            if kind == "local" && !is_kept && reported.insert(address) {
                let error = Diagnostic::error(format!(
                    "{address} keeps its state in the checkout, which is lost when a job ends"
                ))
                .with_help("add a remote `backend`, and run `stack apply --migrate-state`");
                pipeline.local_states.push(match stack.is_implicit() {
                    true => error,
                    false => error.at(block.span(), ""),
                });
            }
        }
    }
}

pub(super) fn module_dir(stage: &TerraformConfig) -> Option<&Path> {
    match stage.source.known()? {
        Source::Local(dir) => Some(dir),
        Source::Git(_) => None,
    }
}

/// The backend's type and `path`. `None` if only fetching the module would tell.
fn backend(stage: &TerraformConfig, root: &Path, host: &Host) -> Option<(String, Option<Value>)> {
    let dir = module_dir(stage);
    let engine = choose_engine(stage.engine, dir, host);
    let own = dir.and_then(|dir| ModuleTree::read(dir, engine, None, root).backend());
    let given = stage
        .backend
        .as_ref()
        .filter(|given| given.wins_over(own.as_ref()));
    match (given, own) {
        (Some(given), _) => Some((given.kind.clone(), given.arguments.value.get("path"))),
        (None, Some(own)) => Some((own.kind, own.literal.get("path").cloned())),
        (None, None) => dir.map(|_| ("local".to_owned(), None)),
    }
}

//! Whether the states and the ledger outlive a job's checkout.

use std::collections::BTreeSet;
use std::path::Path;

use stack_hcl_parse::eval::View;
use stack_hcl_parse::stack::Stack;
use stack_hcl_parse::syntax::Diagnostic;

use super::needs::add_login;
use super::pipeline::Pipeline;
use crate::graph::analysis::Analysis;
use crate::kinds::{self, inspect::StateStore};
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

    let mut reported = BTreeSet::new();
    for analysis in analyses {
        let ledger = stack.ledger_of(analysis.context.environment());
        let (scheme, rest) = ledger.and_then(|(url, _)| url.split_once("://")).unzip();
        add_login(pipeline, scheme.unwrap_or_default());
        if scheme.is_none_or(|scheme| scheme == "file" && !rest.is_some_and(is_outside)) {
            (pipeline.local_ledger).get_or_insert_with(|| local_ledger(analysis));
        }
        for block in (stack.blocks().iter()).filter(|it| it.removal_destroys().is_none()) {
            let (address, stage) = (block.address(), analysis.checked.stage_of(block.address()));
            let module = stage.and_then(|it| kinds::of(it).module());
            let path = match module.map(|it| it.state_store(stack.root(), host)) {
                Some(StateStore::File(path)) => path,
                Some(StateStore::Remote(backend)) => {
                    add_login(pipeline, &backend);
                    continue;
                }
                Some(StateStore::Unknown) if reported.insert(address) => {
                    let warning = Diagnostic::warning(format!(
                        "{address} keeps its state in the checkout, unless its module has a backend"
                    ));
                    pipeline.warnings.push(warning.at(block.span(), ""));
                    continue;
                }
                Some(StateStore::Unknown) | None => continue,
            };
            let is_kept = path.is_some_and(|path| match path.expose() {
                View::String(path) => is_outside(path),
                _ => !path.is_known(),
            });
            if !is_kept && reported.insert(address) {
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

fn local_ledger(analysis: &Analysis) -> Diagnostic {
    let (stack, environment) = (analysis.stack(), analysis.context.environment());
    let whose = match stack.environments().iter().any(|it| it.ledger().is_some()) {
        true => format!(" of `{environment}`"),
        false => String::new(),
    };
    let error = Diagnostic::error(format!("the ledger{whose} is in the checkout, so each job starts without it"))
        .with_detail(
            "Runs then do not lock each other out, removed stages go unnoticed, and tasks without `unless` run every time.",
        )
        .with_help("set `ledger = \"s3://BUCKET/PREFIX\"` in the `stack` block; gs:// and az:// work too");
    match stack.ledger_of(environment) {
        Some((_, span)) => error.at(span, ""),
        None => error,
    }
}

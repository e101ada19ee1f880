//! `stack unlock`: clears a dead run's lock, and what its tools left pending.

use std::sync::Arc;

use stack_hcl_parse::stack::BlockAddress;
use stack_hcl_parse::syntax::Diagnostic;

use crate::failure::Failure;
use crate::kinds;
use crate::ledger::Unlocked;
use crate::plan::Goal;
use crate::run::{self, Need, Run};

/// Gives a line for each thing that it did.
pub(super) async fn unlock(run: &Arc<Run>) -> Result<Vec<String>, Failure> {
    let scope = run::lock_scope(run, Goal::Apply);
    let Unlocked { cleared, rival } = run.shared.ledger.force_unlock(&scope).await?;
    let line = |holder| format!("cleared the lock of {holder}");
    let mut lines: Vec<String> = cleared.iter().map(line).collect();
    if let Some(rival) = rival {
        let message = format!("pending releases were not looked for, as {rival} is alive");
        run.notice(Diagnostic::warning(message).with_help("run `stack unlock` again after it"));
        return Ok(lines);
    }
    let lock = run::lock(run, "unlock", Goal::Apply).await?;
    let recovered = recover(run, &mut lines).await;
    lock.release().await?;
    recovered.map(|()| lines)
}

async fn recover(run: &Arc<Run>, lines: &mut Vec<String>) -> Result<(), Failure> {
    run.shared.wait_for_dead_runs().await?;
    let graph = run.graph();
    let mut nodes = run.selection.nodes();
    nodes.retain(|node| {
        graph[*node].is_last_part()
            && matches!(graph.address(*node), BlockAddress::Stage(kind, _) if kinds::traits(*kind).can_be_left_pending)
    });
    let mut arguments = run::read_for(run, &nodes, Need::Place).await;
    let mut failure = arguments.failure.take();
    for node in nodes {
        for stage in arguments.stages(node)? {
            if run.selection.has_instance(node, stage.address()) {
                match stage.driver(stage.step.clone()).recover().await {
                    Ok(recovered) => {
                        lines.extend(recovered.map(|line| format!("{}: {line}", stage.address())))
                    }
                    Err(failed) => failure = failure.or(Some(failed)),
                }
            }
        }
    }
    // These are only warnings, as the lock is cleared all the same.
    for diagnostic in failure.into_iter().flat_map(|failure| failure.diagnostics) {
        let message = format!("not every release could be checked: {diagnostic}");
        run.notice(
            Diagnostic::warning(message).with_detail(diagnostic.detail().unwrap_or_default()),
        );
    }
    Ok(())
}

//! Which stages a run locks: those that it may change, and all that they stand on.

use std::collections::BTreeSet;

use super::context::removal;
use super::context::run::Run;
use crate::failure::Failure;
use crate::graph::NodeId;
use crate::kinds;
use crate::kinds::kind::BeforeDestroy;
use crate::ledger::{LockScope, RunLock};
use crate::plan::Goal;

/// The scope depends on the ledger, which may change until the lock is ours.
pub(crate) async fn lock(run: &Run, operation: &str, goal: Goal) -> Result<RunLock, Failure> {
    let (shared, timeout) = (&run.shared, run.options.lock_timeout);
    loop {
        let scope = lock_scope(run, goal);
        let lock = (shared.ledger)
            .lock(
                operation,
                scope.clone(),
                timeout,
                &shared.host,
                &*shared.frontend,
            )
            .await?;
        if scope.covers(&lock_scope(run, goal)) {
            return Ok(lock);
        }
        lock.release().await?;
    }
}

pub(crate) fn lock_scope(run: &Run, goal: Goal) -> LockScope {
    // A move rewrites the records of all the stages that depend on the one that moves.
    // An orphan has no node by which to lock it.
    if run.selection.is_everything()
        || run.records.has_moves_to_store()
        || !removal::orphans_given_up(run).is_empty()
    {
        return LockScope::Everything;
    }
    let selected = run.selection.nodes();
    let upstream = run.graph().upstream(selected.clone());
    let destroys = goal == Goal::Destroy || (run.selection.removes() && removal::is_possible(run));
    let runs_first = |node: &&NodeId| {
        let config = run.analysis.config(**node);
        destroys && config.is_some_and(|it| kinds::of(it).before_destroy() != BeforeDestroy::Never)
    };
    let name = |node: &NodeId| Some(run.graph().stage(*node)?.to_string());
    let changed = selected.iter().chain(upstream.iter().filter(runs_first));
    let changes: BTreeSet<String> = changed.filter_map(name).collect();
    // A `removed` block may have lost its references.
    let recorded = removal::recorded_edges(run);
    let recorded = recorded.iter().filter(|(node, _)| selected.contains(node));
    let reads = upstream
        .iter()
        .chain(recorded.map(|(_, before)| before))
        .filter_map(name);
    LockScope::Stages {
        reads: reads.filter(|stage| !changes.contains(stage)).collect(),
        changes,
    }
}

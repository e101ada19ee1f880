//! What the ledger has and the stack file no longer does: dropped instances, `removed` stages, orphans.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::{BlockAddress, Instance, Instances, StageAddress, StageKind};
use stack_hcl_parse::syntax::Diagnostic;

use super::expand::{Expansion, declared, stage_of};
use super::walk::{Finding, Job};
use super::{Run, record};
use crate::event::{Event, Outcome};
use crate::failure::Failure;
use crate::plan::{Goal, StageAction, StagePlan};
use crate::step::Step;

/// Instances that have to go, by the last node of their block.
pub(super) type Leaving = BTreeMap<usize, Vec<Instance>>;

/// The ledger's instances of a node that are not among `instances`.
pub(super) fn undeclared(run: &Run, node: usize, instances: &Instances) -> Vec<Instance> {
    let declared: BTreeSet<&StageAddress> =
        declared(instances).iter().map(|one| &one.address).collect();
    (run.records_at(node).iter())
        .filter(|(address, _)| !declared.contains(address))
        .map(|(address, record)| record::instance(address, record))
        .collect()
}

/// The instances of a node that have to go. With the keys unknown, that is all that the ledger has.
pub(super) fn instances_to_remove(run: &Run, node: usize, instances: &Instances) -> Vec<Instance> {
    let mut gone = undeclared(run, node, instances);
    let block = run.block(node).address();
    // Without a record, a `removed` block is still asked whether its stage exists.
    if matches!(block, BlockAddress::Removed(..))
        && (gone.is_empty() || matches!(instances, Instances::Keyed(_)))
    {
        gone.extend(declared(instances).iter().cloned());
    }
    if gone.is_empty() && may_be_left_over(run, node) {
        gone.extend(stage_of(block).map(Instance::bare));
    }
    gone
}

/// Whether the stack file alone says that a stage has no instance.
pub(super) fn is_switched_off(run: &Run, node: usize) -> bool {
    let (analysis, block) = (&run.analysis, run.block(node).address());
    matches!(block, BlockAddress::Stage(..))
        && stage_of(block).is_some_and(|stage| {
            let first = run.known_instances.range(stage..).next();
            first.is_none_or(|instance| instance.block() != *block)
        })
        && !analysis
            .graph
            .reads_keys_at_run_time(node, analysis.context.stack().blocks())
}

/// With no ledger, only its state can tell whether a disabled stage was applied. A release or a job
/// is not looked for: one of that name may be someone else's, and the very reason for `enabled = false`.
pub(super) fn may_be_left_over(run: &Run, node: usize) -> bool {
    let block = run.block(node);
    !run.shared.ledger.existed()
        && run.selection.is_everything()
        && matches!(
            block.address(),
            BlockAddress::Stage(StageKind::Terraform, _)
        )
        && !block.has_for_each()
        && is_switched_off(run, node)
}

/// Whether something of the node may have to go, as far as can be told before anything runs.
pub(super) fn is_possible(run: &Run, node: usize) -> bool {
    let wanted = |address: &StageAddress| run.known_instances.contains(address);
    matches!(run.block(node).address(), BlockAddress::Removed(..))
        || !run.records_at(node).keys().all(wanted)
        || may_be_left_over(run, node)
}

pub(super) fn job(expansion: &Expansion<'_>, instance: &Instance) -> Result<Option<Job>, Failure> {
    let Expansion {
        run, node, preview, ..
    } = *expansion;
    let given_up = run.selection.forgets(run, node, &instance.address);
    if given_up || run.block(node).removal_destroys() == Some(false) {
        return Ok(Some(forget(run, &instance.address, preview, given_up)));
    }
    let job = expansion
        .work(instance, Goal::Destroy)
        .map(|work| work.converge(preview));
    if may_be_left_over(run, node) {
        // A stage that was never meant to run here need not be within reach.
        return Ok(job.ok().map(Job::tolerant));
    }
    job.map(Some)
}

/// Drops a stage from the ledger, and leaves what it made. One that is `given_up` is shown even with no record.
pub(super) fn forget(run: &Arc<Run>, stage: &StageAddress, preview: bool, given_up: bool) -> Job {
    let step = Step::new(Arc::clone(&run.shared), stage.to_string(), None);
    let (run, address) = (Arc::clone(run), stage.clone());
    let work = async move {
        let recorded = given_up || run.record(&address).is_some();
        let plan = StagePlan::new(
            address.clone(),
            if recorded {
                StageAction::Forget
            } else {
                StageAction::None
            },
        );
        let outcome = if recorded {
            Outcome::Done
        } else {
            Outcome::Unchanged
        };
        if recorded && !preview {
            if !run.approver.allows(&plan).await {
                return Finding {
                    outcome: Outcome::Unapproved,
                    ..Finding::of(Value::null())
                };
            }
            run.emit(Event::Applying { plan: plan.clone() });
            if let Err(failure) = record::drop_stage(&run, &address).await {
                return failure.into();
            }
        }
        Finding {
            outcome,
            plan: Some(plan),
            ..Finding::of(Value::null())
        }
    };
    Job {
        step,
        stage: Some(stage.clone()),
        listed: true,
        work: Box::pin(work),
    }
}

/// Pairs of nodes: a stage, and one that the ledger says it depended on, where either is `removed`.
pub(super) fn recorded_edges(run: &Run) -> BTreeSet<(usize, usize)> {
    let nodes = last_nodes(run);
    let is_removed = |node: usize| run.block(node).removal_destroys().is_some();
    let mut edges = BTreeSet::new();
    for (stage, record) in run.records().iter() {
        if let Some(&node) = nodes.get(&stage.block()) {
            let before = record
                .depends_on
                .iter()
                .filter_map(|before| nodes.get(&before.block()));
            edges.extend(before.map(|before| (node, *before)));
        }
    }
    edges.retain(|(node, before)| is_removed(*node) || is_removed(*before));
    edges
}

/// The last node of each stage that a block declares or removes.
pub(super) fn last_nodes(run: &Run) -> BTreeMap<BlockAddress, usize> {
    (0..run.analysis.graph.nodes.len())
        .filter_map(|node| Some((stage_of(run.block(node).address())?.block(), node)))
        .collect()
}

fn orphaned(run: &Run) -> Vec<(StageAddress, Vec<StageAddress>)> {
    let blocks = run.analysis.context.stack().blocks().iter();
    let declared: BTreeSet<BlockAddress> = blocks
        .filter_map(|block| Some(stage_of(block.address())?.block()))
        .collect();
    (run.records().iter())
        .filter(|(stage, _)| !declared.contains(&stage.block()))
        .map(|(stage, record)| (stage.clone(), record.depends_on.clone()))
        .collect()
}

pub(super) fn how_to_decide(stage: &StageAddress) -> String {
    let block = stage.block().to_string();
    let kind = block.split('.').next().unwrap_or_default();
    format!(
        "add `removed \"{kind}\" \"{}\"` with `destroy = true` to destroy it or `destroy = false` to forget it, \
         or a `moved` block if it was renamed",
        stage.name
    )
}

pub(super) fn orphans(run: &Run) -> Vec<StagePlan> {
    let entry = |(stage, depends_on): (StageAddress, Vec<StageAddress>)| StagePlan {
        notes: vec![format!(
            "applied earlier, and no longer in the stack file: {}",
            how_to_decide(&stage)
        )],
        depends_on,
        ..StagePlan::new(stage, StageAction::Orphaned)
    };
    orphaned(run).into_iter().map(entry).collect()
}

pub(super) fn warn_of_orphans(run: &Run) {
    for (stage, _) in orphaned(run) {
        let message = format!(
            "{stage} is orphaned: it was applied earlier, and is no longer in the stack file"
        );
        run.notice(Diagnostic::warning(message).with_help(how_to_decide(&stage)));
    }
}

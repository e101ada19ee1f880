//! What the ledger has and the stack file no longer does: dropped instances, `removed` stages, orphans.

use std::collections::{BTreeMap, BTreeSet};

use stack_hcl_parse::stack::{Instance, Instances, StageAddress};

use super::records;
use super::run::Run;
use crate::graph::NodeId;
use crate::kinds;
use crate::plan::{StageAction, StagePlan};

/// Instances that have to go, by the last node of their block.
pub(crate) type Leaving = BTreeMap<NodeId, Vec<Instance>>;

pub(crate) fn is_leaving(leaving: &Leaving, node: NodeId, stage: &StageAddress) -> bool {
    (leaving.get(&node).into_iter().flatten()).any(|one| one.address == *stage)
}

/// Keeps the instances that `keep` accepts, and the nodes that still have one.
pub(crate) fn retain(leaving: &mut Leaving, keep: impl Fn(NodeId, &StageAddress) -> bool) {
    leaving.retain(|node, instances| {
        instances.retain(|one| keep(*node, &one.address));
        !instances.is_empty()
    });
}

pub(crate) fn declared(instances: &Instances) -> &[Instance] {
    match instances {
        Instances::Single(instance) => std::slice::from_ref(instance),
        Instances::Keyed(instances) => instances,
        Instances::Disabled | Instances::Unknown => &[],
    }
}

/// The ledger's instances of a node that are not among `instances`.
pub(crate) fn undeclared(run: &Run, node: NodeId, instances: &Instances) -> Vec<Instance> {
    let declared: BTreeSet<_> = declared(instances).iter().map(|one| &one.address).collect();
    (run.records_at(node).iter())
        .filter(|(address, _)| !declared.contains(address))
        .map(|(address, record)| records::instance(address, record))
        .collect()
}

/// The instances of a node that have to go. With the keys unknown, that is all that the ledger has.
pub(crate) fn instances_to_remove(run: &Run, node: NodeId, instances: &Instances) -> Vec<Instance> {
    let mut gone = undeclared(run, node, instances);
    // Without a record, a `removed` block is still asked whether its stage exists.
    if run.graph().removes_a_stage(node)
        && (gone.is_empty() || matches!(instances, Instances::Keyed(_)))
    {
        gone.extend(declared(instances).iter().cloned());
    }
    if gone.is_empty() && may_be_left_over(run, node) {
        gone.extend(run.graph().stage(node).map(Instance::bare));
    }
    gone
}

/// With no ledger, only its state can tell whether a disabled stage was applied. A release or a job
/// is not looked for: one of that name may be someone else's, and the very reason for `enabled = false`.
pub(crate) fn may_be_left_over(run: &Run, node: NodeId) -> bool {
    let keeps_a_state = |stage: StageAddress| kinds::traits(stage.kind).keeps_a_state;
    !run.shared.ledger.existed()
        && run.selection.is_everything()
        && run.graph().stage(node).is_some_and(keeps_a_state)
        && !run.graph().block(node).has_for_each()
        && run.analysis.is_switched_off(node)
}

/// Whether something that is selected may have to go, as far as can be told before anything runs.
pub(crate) fn is_possible(run: &Run) -> bool {
    let is_wanted = |address: &StageAddress| run.analysis.known_instances.contains(address);
    run.selection.nodes().into_iter().any(|node| {
        run.graph().removes_a_stage(node)
            || !run.records_at(node).keys().all(is_wanted)
            || may_be_left_over(run, node)
    })
}

/// Whether a stage may delete a thing that it no longer declares, while another is about to take it.
pub(crate) fn may_be_contested(run: &Run) -> bool {
    let (graph, nodes) = (run.graph(), run.selection.nodes());
    let has_rival = |stage: &StageAddress| {
        nodes.iter().any(|node| {
            graph.stage(*node).is_some_and(|other| {
                other.kind == stage.kind
                    && (other.name != stage.name || graph.block(*node).has_for_each())
            })
        })
    };
    let records = run.records.all();
    records.iter().any(|(stage, record)| {
        (kinds::traits(stage.kind).place_keys.may_delete)(record).is_some() && has_rival(stage)
    })
}

/// Whether a policy may refuse a destroy, or any stage has `prevent_destroy` or had it when it was applied.
pub(crate) fn is_guarded(run: &Run) -> bool {
    let analysis = &run.analysis;
    let with_open_keys = run.graph().ids().filter_map(|node| analysis.config(node));
    (analysis.checked.stages.iter().chain(with_open_keys)).any(|stage| stage.prevent_destroy)
        || analysis.outer_guards.prevent_destroy.is_some()
        || analysis.stack().policies().iter().any(|it| !it.is_advisory)
        || run
            .records
            .all()
            .values()
            .any(|record| record.prevent_destroy)
}

/// Pairs of nodes: a stage, and one that the ledger says it depended on, where either is `removed`.
pub(crate) fn recorded_edges(run: &Run) -> BTreeSet<(NodeId, NodeId)> {
    let nodes = run.graph().last_parts();
    let is_removed = |node: NodeId| run.graph().block(node).removal_destroys().is_some();
    let mut edges = BTreeSet::new();
    for (stage, record) in run.records.all().iter() {
        if let Some(&node) = nodes.get(&stage.block()) {
            let before = record
                .depends_on
                .iter()
                .filter_map(|it| nodes.get(&it.block()));
            edges.extend(before.map(|before| (node, *before)));
        }
    }
    edges.retain(|(node, before)| is_removed(*node) || is_removed(*before));
    edges
}

/// A plan's entry for each stage that the ledger has and no block names.
pub(crate) fn orphans(run: &Run) -> Vec<StagePlan> {
    let named = run.graph().last_parts();
    (run.records.all().iter())
        .filter(|(stage, _)| !named.contains_key(&stage.block()))
        .filter(|(stage, _)| !run.selection.forgets_orphan(stage))
        .map(|(stage, record)| StagePlan {
            notes: vec![format!(
                "applied earlier, and no longer in the stack file: {}",
                how_to_decide(stage)
            )],
            depends_on: record.depends_on.clone(),
            ..StagePlan::new(stage.clone(), StageAction::Orphaned)
        })
        .collect()
}

/// The orphans that `--forget` names.
pub(crate) fn orphans_given_up(run: &Run) -> Vec<StageAddress> {
    let records = run.records.all();
    let given_up = records.keys().filter(|it| run.selection.forgets_orphan(it));
    given_up.cloned().collect()
}

/// A destroy needs much of what the stage's block said, so the advice starts from that block.
pub(crate) fn how_to_decide(orphan: &StageAddress) -> String {
    let header = format!("removed \"{}\" \"{}\"", orphan.kind.as_str(), orphan.name);
    format!(
        "to destroy it, bring its old block back with `{header} {{` as the first line, and add `destroy = true` \
         if it has no `destroy`; to forget it and leave it running, add `{header} {{ destroy = false }}`; \
         if it was renamed, add a `moved` block"
    )
}

/// The note for a run that has no ledger. A first run has none either, so the note needs a sign of
/// an earlier run: `found_something` that exists already, or a block that speaks of the past.
pub(crate) fn missing_ledger(run: &Run, found_something: bool) -> Option<String> {
    let stack = run.analysis.stack();
    let is_gone = |node| {
        run.graph().block(node).removal_destroys().is_some() || run.analysis.is_switched_off(node)
    };
    let matters = || found_something || !stack.moves().is_empty() || run.graph().ids().any(is_gone);
    (!run.shared.ledger.existed() && !stack.is_implicit() && matters()).then(|| {
        "there is no ledger for this environment yet, so stages that were removed cannot be noticed".to_owned()
    })
}

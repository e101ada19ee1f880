//! A round takes all that could be planned, but for what must stay with the rest.

use std::collections::BTreeSet;

use stack_hcl_parse::terraform::{InstanceAddress, ModuleTree, NodeId, NodeSet, Role};

use crate::graph::Export;
use crate::kinds::terraform::formats::plan_file::{self, PlanFile, ResourceChange, Verb};
use crate::kinds::terraform::formats::{moves, state};
use crate::kinds::terraform::rounds::facts::Facts;
use crate::kinds::terraform::rounds::targets;
use crate::kinds::terraform::rounds::trial::TrialPlan;
use crate::kinds::terraform::rounds::wait::Wait;

pub(crate) struct Contents {
    /// The blocks that are no part of the round.
    pub left_out: NodeSet,
    pub changes: Vec<InstanceAddress>,
    pub targets: Vec<InstanceAddress>,
    /// The trial plan has exactly these changes, so the round needs no plan of its own.
    pub matches_trial_plan: bool,
}

impl Contents {
    pub(crate) fn of(facts: Facts<'_>, trial: &TrialPlan) -> Self {
        let (state, plan) = (facts.state, &trial.outcome.plan);
        let awaited: BTreeSet<&InstanceAddress> =
            trial.waits.iter().flat_map(Wait::changes).collect();
        let mut left_out = left_out(facts, trial, &awaited);
        // A mistake must cost as little as it can: only the cures, and what hangs on them.
        let mut causes = trial.waits.iter().filter(|it| !it.changes().is_empty());
        if facts.scope.early.is_none() && !awaited.is_empty() && causes.all(|it| it.is_doubtful) {
            let cures = awaited.iter().filter_map(|it| facts.tree.resource(it));
            let near = &facts.tree.downstream(cures) - &left_out;
            let changed = plan.constructive().filter_map(|change| change.node);
            let seeds = changed.filter(|node| near.contains(node));
            left_out = all_but(facts.tree, plan, seeds.collect(), &left_out);
        }
        let mut taken: Vec<&ResourceChange> = (plan.constructive())
            .filter(|change| change.node.is_some() && !change.is_in(&left_out))
            .collect();

        // A plain delete waits for the last round, unless this one cannot do without it.
        let is_still_used = |delete: &ResourceChange| {
            state.managed().any(|object| {
                facts.is_among(&object.address, &left_out) && state.depends(object, &delete.address)
            })
        };
        let is_in_the_way = |delete: &ResourceChange| {
            taken.iter().any(|change| change.takes_the_place_of(delete)) && !is_still_used(delete)
        };
        let (deletes, waiting): (Vec<_>, Vec<_>) = plan
            .deletes()
            .partition(|delete| awaited.contains(&delete.address) || is_in_the_way(delete));
        taken.extend(deletes);

        let whole = targets::frontier(facts.tree, &left_out, &trial.blocked_undeclared);
        Self {
            matches_trial_plan: trial.is_sound() && waiting.is_empty() && left_out == trial.blocked,
            targets: targets::of_changes(
                &with_triggers(facts.tree, plan, &taken),
                &waiting,
                &whole.into_iter().collect(),
            ),
            changes: plan_file::addresses(taken),
            left_out,
        }
    }

    /// A round of `changes` and of all that their targets take along, out of a plan of the whole module.
    pub(super) fn around(facts: Facts<'_>, plan: &PlanFile, changes: Vec<&ResourceChange>) -> Self {
        let wanted = BTreeSet::from_iter(changes.iter().map(|it| &it.address));
        let objects = facts
            .state
            .managed()
            .filter(|it| wanted.contains(&it.address));
        let providers = state::providers(facts.tree, objects);
        let seeds = changes.iter().filter_map(|it| it.node).chain(providers);
        let left_out = all_but(facts.tree, plan, seeds.collect(), &NodeSet::new());
        let is_taken = |change: &&ResourceChange| {
            wanted.contains(&change.address) || (change.node.is_some() && !change.is_in(&left_out))
        };
        let (taken, waiting): (Vec<_>, Vec<_>) = plan
            .constructive()
            .chain(plan.deletes())
            .partition(is_taken);
        Self {
            matches_trial_plan: false,
            targets: targets::of_changes(
                &with_triggers(facts.tree, plan, &taken),
                &waiting,
                &BTreeSet::new(),
            ),
            changes: plan_file::addresses(taken),
            left_out,
        }
    }
}

/// `taken`, and the unchanged instances of each trigger among them. The engine plans only the
/// targeted instances of a block, and `replace_triggered_by` fails on one that was not planned.
fn with_triggers<'a>(
    tree: &ModuleTree,
    plan: &'a PlanFile,
    taken: &[&'a ResourceChange],
) -> Vec<&'a ResourceChange> {
    let blocks: NodeSet = taken.iter().filter_map(|change| change.node).collect();
    let edges = tree.nodes().flat_map(|(_, node)| &node.edges);
    let triggers: NodeSet = edges
        .filter(|edge| edge.role == Role::ReplaceTriggeredBy && blocks.contains(&edge.to))
        .map(|edge| edge.to)
        .collect();
    let unchanged = (plan.resources.iter()).filter(|it| !it.is_change() && it.is_in(&triggers));
    taken.iter().copied().chain(unchanged).collect()
}

/// The blocks that a round for `seeds` can do without. The engine takes in all that a target
/// depends on, and the users of a replaced object have to go with it, unless they are `blocked`.
fn all_but(tree: &ModuleTree, plan: &PlanFile, mut seeds: NodeSet, blocked: &NodeSet) -> NodeSet {
    loop {
        let taken = tree.upstream(seeds.iter().copied());
        let replaced = (plan.resources.iter())
            .filter(|change| change.verb == Verb::Replace && change.is_in(&taken));
        let users = &tree.downstream(replaced.filter_map(|change| change.node)) - blocked;
        let changed = plan.constructive().filter_map(|change| change.node);
        let missing =
            Vec::from_iter(changed.filter(|it| users.contains(it) && !taken.contains(it)));
        if missing.is_empty() {
            let all = tree.nodes().map(|(id, _)| id);
            return all.filter(|id| !taken.contains(id)).collect();
        }
        seeds.extend(missing);
    }
}

/// What is blocked, and each replacement that nothing waits for and a blocked resource still uses.
/// A targeted replacement would delete the old object while that resource needs it.
fn left_out(facts: Facts<'_>, trial: &TrialPlan, awaited: &BTreeSet<&InstanceAddress>) -> NodeSet {
    let tree = facts.tree;
    let exports = (facts.scope.early.iter().flatten()).filter_map(|export| match export {
        Export::Output(name) => tree.output(name),
        Export::Resource(address) => tree.resource(&address.parse().ok()?),
    });
    let needed = tree.upstream((awaited.iter().filter_map(|it| tree.resource(it))).chain(exports));
    let stored =
        (facts.state.managed()).filter_map(|object| moves::block_of(tree, &object.address));
    let in_use = tree.upstream(stored.filter(|node| trial.blocked.contains(node)));
    let replaced =
        (trial.outcome.plan.resources.iter()).filter(|change| change.verb == Verb::Replace);
    let stays = |node: &NodeId| in_use.contains(node) && !needed.contains(node);
    &trial.blocked | &tree.downstream(replaced.filter_map(|change| change.node).filter(stays))
}

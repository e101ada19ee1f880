//! What goes into a targeted round: all that could be planned, but for what must stay with the rest.

use std::collections::BTreeSet;

use stack_hcl_parse::terraform::{InstanceAddress, NodeId, NodeSet};

use crate::graph::Export;
use crate::kinds::terraform::formats::moves::{self, set_last_key};
use crate::kinds::terraform::formats::plan_file::{ResourceChange, Verb};
use crate::kinds::terraform::operations::planner::{Cause, Survey, Surveyor};
use crate::kinds::terraform::rounds;

pub(crate) struct Contents {
    /// The blocks that are no part of the round.
    pub left_out: NodeSet,
    pub changes: Vec<InstanceAddress>,
    pub targets: Vec<InstanceAddress>,
    /// The survey's own plan holds exactly these changes.
    pub is_the_surveys_plan: bool,
}

impl Contents {
    pub(crate) fn of(surveyor: &Surveyor<'_>, survey: &Survey) -> Self {
        let (tree, plan) = (&surveyor.site.tree, &survey.attempt.plan);
        let causes: BTreeSet<&InstanceAddress> = (survey.holds.iter())
            .flat_map(|hold| match &hold.cause {
                Cause::Changes(changes, _) => changes.as_slice(),
                Cause::Outside(_) => &[],
            })
            .collect();
        let left_out = left_out(surveyor, survey, &causes);
        let mut taken: Vec<&ResourceChange> = plan
            .constructive()
            .filter(|change| change.node.is_some_and(|node| !left_out.contains(&node)))
            .collect();

        // A plain delete waits for the last round, unless this one cannot do without it.
        let is_still_used = |delete: &ResourceChange| {
            surveyor.state.managed().any(|object| {
                is_among(surveyor, &object.address, &left_out)
                    && surveyor.state.depends(object, &delete.address)
            })
        };
        let is_in_the_way = |delete: &ResourceChange| {
            taken.iter().any(|change| change.takes_the_place_of(delete)) && !is_still_used(delete)
        };
        let (deletes, waiting): (Vec<_>, Vec<_>) = plan
            .deletes()
            .partition(|delete| causes.contains(&delete.address) || is_in_the_way(delete));
        taken.extend(deletes);

        let whole: BTreeSet<InstanceAddress> = rounds::frontier(tree, &left_out, &survey.orphans)
            .into_iter()
            .collect();
        Self {
            is_the_surveys_plan: survey.attempt.errors.is_empty()
                && waiting.is_empty()
                && left_out == survey.unexamined,
            changes: taken.iter().map(|change| change.address.clone()).collect(),
            targets: targets(&taken, &waiting, &whole),
            left_out,
        }
    }
}

fn is_among(surveyor: &Surveyor<'_>, address: &InstanceAddress, nodes: &NodeSet) -> bool {
    moves::home(&surveyor.site.tree, address).is_some_and(|node| nodes.contains(&node))
}

/// A targeted replace would pull a resource from under its dependents, so one that nothing waits for stays with them.
fn left_out(
    surveyor: &Surveyor<'_>,
    survey: &Survey,
    causes: &BTreeSet<&InstanceAddress>,
) -> NodeSet {
    let tree = &surveyor.site.tree;
    let exports = surveyor
        .request
        .situation
        .early
        .iter()
        .flatten()
        .filter_map(|export| match export {
            Export::Output(name) => tree.output(name),
            Export::Resource(address) => tree.resource(&address.parse().ok()?),
        });
    let needed = tree.upstream(
        causes
            .iter()
            .filter_map(|cause| tree.resource(cause))
            .chain(exports),
    );
    let held_back = surveyor
        .state
        .managed()
        .filter_map(|object| moves::home(tree, &object.address));
    let in_use = tree.upstream(
        held_back
            .filter(|node| survey.unexamined.contains(node))
            .collect::<NodeSet>(),
    );
    let replaced = survey
        .attempt
        .plan
        .resources
        .iter()
        .filter(|change| change.verb == Verb::Replace);
    let stays = |node: &NodeId| in_use.contains(node) && !needed.contains(node);
    &survey.unexamined | &tree.downstream(replaced.filter_map(|change| change.node).filter(stays))
}

/// Targets for `taken` and none of `waiting`, as wide as `whole` allows: a command line only holds so many.
fn targets(
    taken: &[&ResourceChange],
    waiting: &[&ResourceChange],
    whole: &BTreeSet<InstanceAddress>,
) -> Vec<InstanceAddress> {
    let spares_the_rest = |target: &InstanceAddress| {
        !waiting
            .iter()
            .any(|delete| target.contains(&delete.address))
    };
    let mut targets = BTreeSet::new();
    for change in taken {
        let address = &change.address;
        let modules = (1..=address.module.len()).map(|depth| InstanceAddress {
            module: address.module[..depth].to_vec(),
            resource: None,
        });
        let mut inside_whole = false;
        let widest = modules.chain([address.clone()]).find_map(|mut target| {
            set_last_key(&mut target, None);
            inside_whole |= target.resource.is_some() || whole.contains(&target.keyless());
            (inside_whole && spares_the_rest(&target)).then_some(target)
        });
        targets.insert(widest.unwrap_or_else(|| address.clone()));
        targets.extend(change.moved_from.clone());
    }
    let all = targets.clone();
    targets.retain(|target| {
        target.resource.is_none()
            || !all
                .iter()
                .any(|wider| wider.resource.is_none() && wider.contains(target))
    });
    targets.into_iter().collect()
}

//! Within an apply too, what a later round built is deleted before what an earlier one built.

use std::collections::{BTreeMap, BTreeSet};

use stack_hcl_parse::terraform::{InstanceAddress, NodeSet};

use super::round::Contents;
use crate::kinds::terraform::formats::moves;
use crate::kinds::terraform::formats::plan_file::{PlanFile, ResourceChange, Verb};
use crate::kinds::terraform::formats::state::{Object, StoredBlock};
use crate::kinds::terraform::rounds::facts::Facts;
use crate::kinds::terraform::rounds::prediction::layers;
use crate::plan::Reason;

/// The round that has to come before the rest of `plan`, which is of the whole module, and why.
pub(crate) fn deletes_first(facts: Facts<'_>, plan: &PlanFile) -> Option<(Contents, Vec<Reason>)> {
    let (state, applied) = (facts.state, &facts.history.applied);
    let changes = || plan.resources.iter().filter(|change| change.is_change());
    let going = BTreeMap::from_iter(
        (changes().filter(|it| matches!(it.verb, Verb::Delete | Verb::Replace)))
            .filter(|change| !applied.contains(&change.address))
            .map(|change| (stored_address(change), change)),
    );
    if going.len() < 2 || going.values().all(|it| it.verb == Verb::Replace) {
        return None;
    }
    let stored = state.blocks(state.managed());
    // The module no longer says what a removed resource stood on, but the state does.
    let is_in = |block: &StoredBlock<'_>, nodes: &NodeSet| {
        let mut below = stored.iter().filter(|it| block.depends_on(it));
        facts.block_belongs_to(block, nodes) || below.any(|it| facts.block_belongs_to(it, nodes))
    };
    // A replacement asks for no round: some come with every plan, and would be made twice.
    let has_delete = |block: &StoredBlock<'_>| {
        (block.objects.iter()).any(|it| {
            going
                .get(&it.address)
                .is_some_and(|it| it.verb == Verb::Delete)
        })
    };
    let (rounds, rest) = layers::in_reverse(
        &layers::layers(facts.tree, facts.gates),
        state.blocks(state.managed().filter(|it| going.contains_key(&it.address))),
        is_in,
        |block, other| !has_delete(block) || block.depends_on(other),
    );
    let mut rounds = rounds.into_iter();
    let (mut first, reasons) = rounds.next()?;
    first.retain(has_delete);
    // A target takes the changes of what it refers to along, so those that take none go first.
    let mut later = Vec::from_iter(rounds.flat_map(|(blocks, _)| blocks).chain(rest));
    later.retain(|it| {
        it.objects
            .iter()
            .any(|it| moves::block_of(facts.tree, &it.address).is_some())
    });
    let takes_none = |block: &StoredBlock<'_>| !later.iter().any(|it| block.depends_on(it));
    if first.iter().any(takes_none) {
        first.retain(takes_none);
    }
    // What still uses one of those has to change with it.
    let users = (stored.iter()).filter(|block| first.iter().any(|it| block.depends_on(it)));
    let objects = Vec::from_iter(first.iter().chain(users).flat_map(|it| it.objects.clone()));
    let addresses = BTreeSet::from_iter(objects.iter().map(|it: &&Object| &it.address));
    // No targeted plan can leave a move out.
    let wanted = changes().filter(|it| it.moved_from.is_some() || addresses.contains(&it.address));
    let contents = Contents::around(facts, plan, wanted.collect());
    let taken = BTreeSet::from_iter(&contents.changes);
    let leaves_some = going.values().any(|it| !taken.contains(&it.address));
    leaves_some.then_some((contents, reasons))
}

fn stored_address(change: &ResourceChange) -> &InstanceAddress {
    change.moved_from.as_ref().unwrap_or(&change.address)
}

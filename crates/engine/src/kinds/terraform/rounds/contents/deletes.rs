//! Within an apply too, what a later round built is deleted before what an earlier one built.

use std::collections::BTreeMap;

use super::round::Contents;
use crate::kinds::terraform::formats::plan_file::{PlanFile, ResourceChange, Verb};
use crate::kinds::terraform::formats::state::Object;
use crate::kinds::terraform::rounds::facts::Facts;
use crate::kinds::terraform::rounds::prediction::layers;
use crate::plan::Reason;

/// A planned change, and the stored object that it is made to.
type Changed<'a> = (&'a ResourceChange, &'a Object);

/// The round that has to come before the rest of `plan`, which is of the whole module, and why.
pub(crate) fn deletes_first(facts: Facts<'_>, plan: &PlanFile) -> Option<(Contents, Vec<Reason>)> {
    let (state, applied) = (facts.state, &facts.history.applied);
    let stored = BTreeMap::from_iter(state.managed().map(|object| (&object.address, object)));
    let changed: Vec<Changed<'_>> = (plan.resources.iter())
        .filter(|change| change.is_change())
        .filter_map(|it| {
            Some((
                it,
                *stored.get(it.moved_from.as_ref().unwrap_or(&it.address))?,
            ))
        })
        .collect();
    let mut going = changed.clone();
    going.retain(|(change, _)| {
        matches!(change.verb, Verb::Delete | Verb::Replace) && !applied.contains(&change.address)
    });
    // Replacements alone get no round: some come with every plan, and would be made twice.
    if going.len() < 2 || going.iter().all(|(it, _)| it.verb == Verb::Replace) {
        return None;
    }
    // The module no longer says what a removed resource stood on, but the state does.
    let is_in = |(_, object): &Changed<'_>, nodes: &_| {
        let mut below = state
            .managed()
            .filter(|it| state.depends(object, &it.address));
        facts.belongs_to(object, nodes) || below.any(|it| facts.belongs_to(it, nodes))
    };
    let layers = layers::layers(facts.tree, facts.gates);
    let depends =
        |(_, object): &Changed<'_>, (_, other): &Changed<'_>| state.depends(object, &other.address);
    let (rounds, _) = layers::in_reverse(&layers, going, is_in, depends);
    let (first, reasons) = rounds.into_iter().next()?;
    // What still uses one of those has to change with it.
    let is_taken = |it: &&Changed<'_>| {
        (first.iter()).any(|other| other.1.address == it.1.address || depends(it, other))
    };
    let taken = Vec::from_iter(changed.iter().filter(is_taken).map(|(change, _)| *change));
    let contents = Contents::only(facts, plan, &taken);
    let leaves_some = plan.resources.iter().any(|change| {
        matches!(change.verb, Verb::Delete | Verb::Replace)
            && change.is_change()
            && !contents.changes.contains(&change.address)
    });
    leaves_some.then_some((contents, reasons))
}

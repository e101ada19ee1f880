//! Keeps `replace_triggered_by` working across rounds.
//!
//! Once a round has changed the trigger, no later plan knows of it. So the resources that had to be
//! left out are written down first, and get `-replace` until that is done, even after a crash.

use std::collections::{BTreeMap, BTreeSet};

use stack_hcl_parse::terraform::{Edge, InstanceAddress, ModuleTree, NodeSet, Role};

use crate::event::ResourceState;
use crate::kinds::terraform::formats::moves::{self, last_key};
use crate::kinds::terraform::formats::plan_file::{PlanFile, ResourceChange, Verb};
use crate::kinds::terraform::formats::state::State;
use crate::plan::ChangeAction;

/// Resources to replace, each with the changes that trigger it.
pub(crate) type Triggered = BTreeMap<InstanceAddress, Vec<InstanceAddress>>;

/// The instances in `left_out` that `plan` would replace if they were part of it.
pub(super) fn left_out(
    tree: &ModuleTree,
    state: &State,
    plan: &PlanFile,
    left_out: &NodeSet,
) -> Triggered {
    let triggers = |address: &InstanceAddress| -> Vec<InstanceAddress> {
        let node = moves::block_of(tree, address).filter(|node| left_out.contains(node));
        let edges = node.iter().flat_map(|node| &tree.node(*node).edges);
        (edges.filter(|edge| edge.role == Role::ReplaceTriggeredBy && !left_out.contains(&edge.to)))
            .flat_map(|edge| {
                plan.resources
                    .iter()
                    .filter(move |change| fires(edge, change, address))
            })
            .map(|change| change.address.clone())
            .collect()
    };
    let triggered = state
        .managed()
        .map(|object| (object.address.clone(), triggers(&object.address)));
    triggered
        .filter(|(_, triggers)| !triggers.is_empty())
        .collect()
}

/// The replacements that are owed after an apply, which may have failed. A trigger that it never
/// reached adds none, and a resource that it created or replaced needs none.
pub(crate) fn still_owed(
    mut owed: BTreeSet<InstanceAddress>,
    triggered: &Triggered,
    touched: &[(String, ChangeAction, ResourceState)],
    succeeded: bool,
) -> BTreeSet<InstanceAddress> {
    let events = |address: &InstanceAddress| {
        let address = address.to_string();
        touched
            .iter()
            .filter(move |(touched, ..)| *touched == address)
    };
    let was_reached = |trigger: &InstanceAddress| succeeded || events(trigger).next().is_some();
    owed.extend(
        triggered
            .iter()
            .filter(|(_, triggers)| triggers.iter().any(was_reached))
            .map(|(dependent, _)| dependent.clone()),
    );
    owed.retain(|address| {
        !events(address).any(|(_, action, state)| {
            matches!(action, ChangeAction::Create | ChangeAction::Replace)
                && *state == ResourceState::Finished
        })
    });
    owed
}

fn fires(edge: &Edge, change: &ResourceChange, dependent: &InstanceAddress) -> bool {
    if change.node != Some(edge.to) || change.address.module != dependent.module {
        return false;
    }
    let key = last_key(&change.address);
    let index = edge
        .span
        .text()
        .split_once('[')
        .and_then(|(_, rest)| rest.split_once(']'))
        .map(|(index, _)| index.trim());
    let is_that_instance = match index.filter(|_| key.is_some()) {
        Some("count.index" | "each.key") => key == last_key(dependent),
        Some(literal) => key.is_some_and(|key| key.to_string() == format!("[{literal}]")),
        None => true,
    };
    let changes = edge
        .attribute
        .as_deref()
        .is_none_or(|attribute| change.sides.changes(attribute));
    matches!(change.verb, Verb::Update | Verb::Replace) && is_that_instance && changes
}

#[test]
fn a_failed_apply_owes_only_what_it_triggered_and_did_not_replace() {
    let triggered = Triggered::from([(
        "a_b.user".parse().unwrap(),
        vec!["a_b.key".parse().unwrap()],
    )]);
    let owed = |touched: &[_]| still_owed(BTreeSet::new(), &triggered, touched, false).len();
    let key = (
        "a_b.key".to_owned(),
        ChangeAction::Update,
        ResourceState::Started,
    );
    let user = (
        "a_b.user".to_owned(),
        ChangeAction::Create,
        ResourceState::Finished,
    );
    assert_eq!(owed(&[]), 0);
    assert_eq!(owed(std::slice::from_ref(&key)), 1);
    assert_eq!(owed(&[key, user]), 0);
}

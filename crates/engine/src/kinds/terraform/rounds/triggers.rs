//! Keeps `replace_triggered_by` working across rounds.
//!
//! Once a round has changed the trigger, no later plan knows of it. So the resources that had to be
//! left out are written down first, and get `-replace` until that is done, even after a crash.

use std::collections::{BTreeMap, BTreeSet};

use stack_hcl_parse::terraform::{Edge, InstanceAddress, ModuleTree, NodeSet, Role};

use crate::event::ResourceState;
use crate::failure::Failure;
use crate::kinds::terraform::cli::stream::Streamed;
use crate::kinds::terraform::formats::moves::{self, last_key};
use crate::kinds::terraform::formats::plan_file::{PlanFile, ResourceChange, Verb};
use crate::kinds::terraform::formats::state::State;
use crate::plan::ChangeAction;
use crate::step::Step;

const OWED: &str = "owed_replacements";

pub(crate) fn owed(step: &Step) -> BTreeSet<InstanceAddress> {
    step.memo::<Vec<String>>(OWED)
        .into_iter()
        .flatten()
        .filter_map(|address| address.parse().ok())
        .collect()
}

pub(crate) async fn set_owed(
    step: &Step,
    addresses: &BTreeSet<InstanceAddress>,
) -> Result<(), Failure> {
    if *addresses == owed(step) {
        return Ok(());
    }
    let texts: Vec<String> = addresses.iter().map(ToString::to_string).collect();
    step.set_memo(OWED, Some(&texts).filter(|texts| !texts.is_empty()))
        .await
}

/// Resources to replace, each with the changes that trigger it.
pub(crate) type Debts = BTreeMap<InstanceAddress, Vec<InstanceAddress>>;

/// The instances in `left_out` that `plan` would replace if they were part of it.
pub(crate) fn left_out(
    tree: &ModuleTree,
    state: &State,
    plan: &PlanFile,
    left_out: &NodeSet,
) -> Debts {
    let triggers = |address: &InstanceAddress| -> Vec<InstanceAddress> {
        let node = moves::home(tree, address).filter(|node| left_out.contains(node));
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
    let debts = state
        .managed()
        .map(|object| (object.address.clone(), triggers(&object.address)));
    debts.filter(|(_, triggers)| !triggers.is_empty()).collect()
}

/// After an apply, whole or not: a trigger that it never reached is owed nothing, nor is what it made anew.
pub(crate) fn still_owed(
    mut owed: BTreeSet<InstanceAddress>,
    debts: &Debts,
    applied: &Streamed,
) -> BTreeSet<InstanceAddress> {
    let events = |address: &InstanceAddress| {
        let address = address.to_string();
        applied
            .touched
            .iter()
            .filter(move |(touched, ..)| *touched == address)
    };
    let was_reached =
        |trigger: &InstanceAddress| applied.output.success() || events(trigger).next().is_some();
    owed.extend(
        debts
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

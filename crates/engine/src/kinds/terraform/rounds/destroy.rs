//! Chooses the rounds of a destroy, which undo those of the apply, and how much it may refresh.
//!
//! A destroy refreshes by running a normal plan first, which has all the troubles of one. Without
//! a refresh, each provider is configured from the state.

use stack_hcl_parse::terraform::GivenProvider;
use std::collections::BTreeSet;

use stack_hcl_parse::terraform::{InstanceAddress, Mode, ModuleTree, NodeId, NodeSet};

use super::dependencies;
use super::facts::Facts;
use super::gates::gate::Gate;
use super::prediction::layers;
use super::trial::TrialPlan;
use super::wait::Stuck;
use crate::kinds::terraform::formats::moves;
use crate::kinds::terraform::formats::plan_file::Verb;
use crate::kinds::terraform::formats::state::{self, Object, State, StoredBlock};
use crate::plan::{Reason, Round};

/// The objects that this part of the stage destroys.
pub(crate) fn objects(facts: Facts<'_>) -> Vec<&Object> {
    let Some(late) = &facts.scope.destroy_only else {
        return facts.state.managed().collect();
    };
    let mut nodes = facts.behind(
        late.inputs
            .iter()
            .filter_map(|name| facts.tree.variable(name)),
    );
    let is_late = |gate: &&Gate| gate.declared.is_some_and(|it| late.gates.contains(&it));
    nodes.extend((facts.gates.iter().filter(is_late)).flat_map(|gate| gated(facts, gate)));
    (facts.state.managed())
        .filter(|object| facts.belongs_to(object, &nodes))
        .collect()
}

/// The rounds that destroy `left`, of which the first is next.
pub(crate) fn rounds(facts: Facts<'_>, left: Vec<&Object>) -> Vec<Round> {
    let round = |blocks: &[StoredBlock<'_>], reasons: Vec<Reason>, predicted: bool| {
        let targets = (blocks.iter().flat_map(|block| &block.objects))
            .map(|it| moves::without_last_key(&it.address).to_string());
        let targets = targets.collect::<BTreeSet<_>>().into_iter().collect();
        Round {
            targets,
            reasons,
            predicted,
        }
    };
    let (targeted, left) = layers::in_reverse(
        &layers::layers(facts.tree, facts.gates),
        facts.state.blocks(left),
        |block, nodes| facts.block_belongs_to(block, nodes),
        StoredBlock::depends_on,
    );
    let mut rounds = Vec::new();
    for (blocks, reasons) in targeted {
        rounds.push(round(&blocks, reasons, !rounds.is_empty()));
    }
    match facts.scope.destroy_only {
        Some(_) if left.is_empty() => {}
        Some(_) => rounds.push(round(&left, Vec::new(), !rounds.is_empty())),
        None => rounds.push(round(&[], Vec::new(), !rounds.is_empty())),
    }
    rounds
}

/// Why the destroy cannot be planned yet. An unknown value only matters if a provider that is still
/// in use would get it.
pub(crate) fn unknown_value(facts: Facts<'_>) -> Option<String> {
    let Facts { tree, scope, .. } = facts;
    let needed = tree.upstream(state::providers(tree, facts.state.objects()));
    let mut inputs = scope.unknown_inputs.iter().map(|input| &input.name);
    if let Some(name) =
        inputs.find(|name| tree.variable(name).is_some_and(|it| needed.contains(&it)))
    {
        return Some(match GivenProvider::label_of_variable(name) {
            Some(provider) => format!("what configures {provider} is not known yet"),
            None => format!("var.{name} configures a provider, and is not known yet"),
        });
    }
    let lacks_env =
        |gate: &&Gate| (gate.declared).is_some_and(|it| scope.gates_without_env.contains(&it));
    let subject = tree.label(gates_in_use(facts).find(lacks_env)?.subject);
    Some(format!(
        "the `env` of the gate on {subject} is not known yet"
    ))
}

#[derive(Debug, PartialEq)]
pub(crate) enum Refresh {
    Yes,
    No,
    /// Make a trial plan, and pass it to [`gates_are_open`].
    IfGatesAreOpen,
}

/// Whether the first round may refresh everything.
pub(crate) fn may_refresh(facts: Facts<'_>) -> Refresh {
    let Facts { scope, history, .. } = facts;
    if history.rounds > 0 || !scope.unknown_inputs.is_empty() || !scope.waits_for.is_empty() {
        Refresh::No
    } else if facts.gates.is_empty() {
        Refresh::Yes
    } else if gates_in_use(facts).next().is_some() {
        Refresh::IfGatesAreOpen
    } else {
        Refresh::No
    }
}

/// Fails if a provider that is in use reads something that `trial` would have to create first.
pub(crate) fn gates_are_open(facts: Facts<'_>, trial: &TrialPlan) -> Result<bool, Stuck> {
    let stored = stored_blocks(facts);
    for provider in gates_in_use(facts).map(|gate| gate.subject) {
        let mut unknown =
            dependencies::unknown_reads(facts.tree, provider, &trial.outcome.plan).into_iter();
        if let Some(change) =
            unknown.find(|it| matches!(it.verb, Verb::Create | Verb::Read) && !it.is_in(&stored))
        {
            let missing = change.address.to_string();
            return Err(Stuck::Unconfigured { provider, missing });
        }
    }
    Ok(trial.waits.is_empty())
}

/// The resources that `refreshed` found gone.
pub(crate) fn vanished(facts: Facts<'_>, refreshed: &State) -> Vec<InstanceAddress> {
    let found: BTreeSet<_> = refreshed.managed().map(|it| &it.address).collect();
    (facts.state.managed())
        .map(|object| moves::new_address(facts.tree, &object.address))
        .filter(|address| !found.contains(address))
        .collect()
}

/// Whether `refreshed` still has every resource that a provider in use reads. A server that is
/// found gone would take its address with it.
pub(crate) fn keeps_providers(facts: Facts<'_>, refreshed: &State) -> bool {
    let read = (facts.tree).upstream(state::providers(facts.tree, facts.state.managed()));
    !(vanished(facts, refreshed).iter()).any(|address| facts.is_among(address, &read))
}

/// What comes next for a round that does not refresh everything.
pub(crate) enum Unrefreshed {
    /// Plan it from the state as it is.
    Plan,
    /// Refresh these targets in the state, and decide again.
    RefreshFirst(Vec<InstanceAddress>),
    /// A preview may not write that refresh, so it only lists what the state has.
    ListOnly,
}

/// `has_refreshed` says that this round has had its `RefreshFirst`.
pub(crate) fn without_refresh(
    facts: Facts<'_>,
    is_targeted: bool,
    has_refreshed: bool,
) -> Result<Unrefreshed, Stuck> {
    check_providers(facts, Mode::Managed)?;
    let stale = stale(facts, is_targeted);
    if !stale.is_empty() && facts.scope.preview {
        Ok(Unrefreshed::ListOnly)
    } else if !stale.is_empty() && !has_refreshed {
        Ok(Unrefreshed::RefreshFirst(stale.into_iter().collect()))
    } else {
        check_providers(facts, Mode::Data).map(|()| Unrefreshed::Plan)
    }
}

/// With no refresh, a provider gets null for each block of `mode` that it reads and the state lacks.
fn check_providers(facts: Facts<'_>, mode: Mode) -> Result<(), Stuck> {
    let (tree, stored) = (facts.tree, stored_blocks(facts));
    let missing = provider_reads(facts, mode)
        .find(|(_, node)| !stored.contains(node) && !may_be_absent(tree, *node));
    missing.map_or(Ok(()), |(provider, node)| {
        let missing = tree.label(node);
        Err(Stuck::Unconfigured { provider, missing })
    })
}

/// The data sources that providers read, whose stored tokens may have expired. Both ends of each
/// move count too if the round is targeted or a data source is refreshed, as a targeted plan fails
/// unless it has both ends of a move.
fn stale(facts: Facts<'_>, is_targeted: bool) -> BTreeSet<InstanceAddress> {
    let tree = facts.tree;
    let data: NodeSet = provider_reads(facts, Mode::Data)
        .map(|(_, node)| node)
        .collect();
    let certain = data.iter().filter(|node| !may_be_absent(tree, **node));
    let mut stale: Vec<InstanceAddress> = certain.filter_map(|node| tree.address(*node)).collect();
    for object in facts.state.objects() {
        let new = moves::new_address(tree, &object.address);
        if facts.is_among(&object.address, &data) {
            stale.push(new);
        } else if object.is_managed() && new != object.address && (is_targeted || !data.is_empty())
        {
            stale.extend([object.address.clone(), new]);
        }
    }
    stale.iter().map(moves::without_last_key).collect()
}

/// Each provider that is in use, with each block of `mode` that it reads.
fn provider_reads(facts: Facts<'_>, mode: Mode) -> impl Iterator<Item = (NodeId, NodeId)> {
    let tree = facts.tree;
    let providers = state::providers(tree, facts.state.managed());
    let reads = providers.into_iter().flat_map(move |provider| {
        (dependencies::reads(tree, provider).into_iter()).map(move |(node, _)| (provider, node))
    });
    reads.filter(move |(_, node)| tree.node(*node).mode() == Some(mode))
}

/// Whether a block has no instances at all under some settings.
fn may_be_absent(tree: &ModuleTree, node: NodeId) -> bool {
    tree.is_keyed(node)
        || (tree.ancestry(tree.node(node).module)).any(|module| tree.module(module).keyed)
}

fn stored_blocks(facts: Facts<'_>) -> NodeSet {
    (facts.state.objects().iter())
        .filter_map(|object| moves::block_of(facts.tree, &object.address))
        .collect()
}

/// The gates whose users still have resources.
fn gates_in_use(facts: Facts<'_>) -> impl Iterator<Item = &Gate> {
    facts.gates.iter().filter(move |gate| {
        let nodes = gated(facts, gate);
        (facts.state.managed()).any(|object| facts.belongs_to(object, &nodes))
    })
}

/// A gate's subject, and all that waits for it.
fn gated(facts: Facts<'_>, gate: &Gate) -> NodeSet {
    let mut nodes = facts.behind(gate.users.iter().copied());
    nodes.insert(gate.subject);
    nodes
}

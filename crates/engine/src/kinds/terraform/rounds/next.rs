//! Chooses what follows a trial plan.

use std::time::Duration;

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::terraform::{
    InstanceAddress, Mode, ModuleTree, Node, NodeId, NodeKind, NodeSet, Role,
};

use super::contents::{self, Contents};
use super::facts::{Facts, History, Scope, Stale};
use super::gates::gate::Gate;
use super::gates::providers;
use super::prediction::layers;
use super::trial::TrialPlan;
use super::triggers::{self, Triggered};
use super::wait::{Cause, Stuck, Wait};
use crate::kinds::terraform::formats::plan_file::{PlanFile, ResourceChange, Verb};
use crate::kinds::terraform::formats::state::State;
use crate::plan::Reason;

/// A server may take a moment to serve a CRD, or to honour a grant, that it has just accepted.
const PAUSES: [Duration; 3] = [
    Duration::from_secs(1),
    Duration::from_secs(3),
    Duration::from_secs(8),
];

pub(crate) enum Next {
    /// Make a new trial plan after this pause.
    Retry(Duration),
    /// Apply the trial plan as a round. These are the targets that matter in it.
    ApplyRound(Vec<InstanceAddress>),
    /// The trial plan is no round. Plan these targets, pass [`check_round`], and apply that.
    PlanRound(Vec<InstanceAddress>),
    /// As `PlanRound`, in a preview. It keeps the wider plan, which shows the later deletes too.
    ShowRound(Vec<InstanceAddress>),
    /// Apply the trial plan, which is of the whole module.
    ApplyAll,
    /// What is left waits for other blocks of the stack.
    Defer,
    /// The whole module has no changes.
    Unchanged,
    /// The last round stands, as nothing that it may have got wrong has changed.
    RereadsMatch,
}

pub(crate) struct Decision {
    pub next: Next,
    /// The replacements that the round triggers, and that a later one has to make.
    pub triggered: Triggered,
    /// Why the round is needed, if no wait of the trial plan says so.
    pub reasons: Vec<Reason>,
}

/// `retries` counts the `Retry` answers in a row. `refreshed` is the state as the trial plan found
/// it, and only matters if the history has stale data sources.
pub(crate) fn decide(
    facts: Facts<'_>,
    trial: &TrialPlan,
    refreshed: Option<&State>,
    retries: usize,
) -> Result<Decision, Stuck> {
    let (tree, scope, history) = (facts.tree, facts.scope, facts.history);
    let only = |next| {
        Ok(Decision {
            next,
            triggered: Triggered::new(),
            reasons: Vec::new(),
        })
    };
    let is_new = |change: &InstanceAddress| !history.applied.contains(change);
    let makes_progress = trial.waits.iter().flat_map(Wait::changes).any(is_new);
    if trial.waits.iter().any(|wait| wait.may_lag)
        && !makes_progress
        && let Some(pause) = PAUSES.get(retries)
    {
        return only(Next::Retry(*pause));
    }
    if let Some(stale) = &history.stale
        && (trial.outcome.unchanged || still_holds(tree, stale, trial, refreshed))
    {
        return only(Next::RereadsMatch);
    }

    let plan = &trial.outcome.plan;
    let deletes = (trial.is_whole()).then(|| contents::deletes_first(facts, plan));
    let (contents, reasons) =
        (deletes.flatten()).unwrap_or_else(|| (Contents::of(facts, trial), Vec::new()));
    let triggered = triggers::left_out(tree, facts.state, plan, &contents.left_out);
    let has_round = match scope.early {
        Some(_) => contents.changes.iter().any(is_new),
        None => makes_progress,
    };
    let next = if !reasons.is_empty() {
        round(scope, trial, contents)?
    } else if trial.is_whole() {
        without_targets(history, trial)
    } else if has_round {
        round(scope, trial, contents)?
    } else {
        without_a_round(scope, trial)?
    };
    Ok(Decision {
        next,
        triggered,
        reasons,
    })
}

/// Whether the last round stands, although the plan after it has changes.
fn still_holds(tree: &ModuleTree, stale: &Stale, trial: &TrialPlan, now: Option<&State>) -> bool {
    let is_missing = |it: &ResourceChange| it.verb == Verb::Create && it.is_in(&stale.users);
    let read_as_before =
        |now| readings(tree, &stale.data, now) == readings(tree, &stale.data, &stale.state);
    (stale.data.is_empty() || now.is_some_and(read_as_before))
        && !trial.outcome.plan.resources.iter().any(is_missing)
}

/// A run that has applied a targeted round always ends with an untargeted one.
fn without_targets(history: &History, trial: &TrialPlan) -> Next {
    let last_was_targeted = history.rounds > 0 && history.stale.is_none();
    if trial.outcome.unchanged && !last_was_targeted {
        Next::Unchanged
    } else {
        Next::ApplyAll
    }
}

fn round(scope: &Scope, trial: &TrialPlan, contents: Contents) -> Result<Next, Stuck> {
    if !contents.matches_trial_plan && !scope.preview && trial.stuck_moves.is_empty() {
        return Ok(Next::PlanRound(contents.targets));
    }
    check_round(trial, &contents.targets)?;
    Ok(match contents.matches_trial_plan {
        true => Next::ApplyRound(contents.targets),
        false => Next::ShowRound(contents.targets),
    })
}

fn without_a_round(scope: &Scope, trial: &TrialPlan) -> Result<Next, Stuck> {
    let others_follow = scope.early.is_some() || trial.waits.iter().any(Wait::is_outside);
    let has_error =
        (trial.waits.iter()).any(|wait| matches!(wait.cause, Cause::Changes(_, Some(_))));
    if others_follow && (scope.preview || !has_error) {
        Ok(Next::Defer)
    } else {
        Err(Stuck::NoProgress(trial.waits.clone()))
    }
}

/// Fails unless a round with `targets` can be applied, and would change something.
pub(crate) fn check_round(trial: &TrialPlan, targets: &[InstanceAddress]) -> Result<(), Stuck> {
    if !trial.stuck_moves.is_empty() {
        return Err(Stuck::Moves(trial.stuck_moves.clone()));
    }
    // The engine exits 0 when a target matches nothing.
    if targets.is_empty() || !(trial.outcome.plan.resources.iter()).any(ResourceChange::is_change) {
        return Err(Stuck::EmptyRound(targets.to_vec()));
    }
    Ok(())
}

/// Whether a speculative plan has to be given up. It must not configure a gated provider, give a
/// provider or a program what may be a wrong guess, or take a lease.
pub(crate) fn is_unsafe_to_speculate(facts: Facts<'_>) -> bool {
    let (tree, Some(guessed), 0) = (
        facts.tree,
        &facts.scope.guessed_inputs,
        facts.history.rounds,
    ) else {
        return false;
    };
    let reached = tree.downstream(guessed.iter().filter_map(|name| tree.variable(name)));
    let acts_on_a_guess = |node: &Node| match &node.kind {
        NodeKind::Resource { type_name, .. } => type_name == "external",
        _ => node.provider_type().is_some(),
    };
    !facts.gates.is_empty()
        || tree.modules().any(|(_, module)| module.opaque)
        || (tree.nodes()).any(|(_, node)| node.mode() == Some(Mode::Ephemeral))
        || reached.iter().any(|node| acts_on_a_guess(tree.node(*node)))
}

/// Whether the decision reads the state even if the module has no gate.
pub(crate) fn needs_state(tree: &ModuleTree, scope: &Scope) -> bool {
    let configured_from = tree.upstream(providers::provider_nodes(tree));
    let mut edges = tree.nodes().flat_map(|(_, node)| &node.edges);
    edges.any(|edge| edge.role == Role::ReplaceTriggeredBy)
        || !tree.moves().is_empty()
        || layers::has_manifests(tree)
        || scope.early.is_some()
        || !scope.unknown_inputs.is_empty()
        || configured_from
            .iter()
            .any(|node| tree.node(*node).is_applied())
}

/// What has to be looked at again once `plan`, which is of the whole module, has left `state`.
pub(crate) fn stale(
    tree: &ModuleTree,
    gates: &[Gate],
    plan: &PlanFile,
    state: &State,
) -> Option<Stale> {
    let is_undermined = |gate: &&Gate| {
        (plan.resources.iter()).any(|it| it.sides.creates_first() && it.is_in(&gate.dependencies))
    };
    let users = gates.iter().filter(is_undermined).flat_map(|it| &it.users);
    let stale = Stale {
        data: read_too_early(tree, plan, state),
        users: users.copied().collect(),
        state: state.clone(),
    };
    (!stale.data.is_empty() || !stale.users.is_empty()).then_some(stale)
}

/// The data sources that `plan` read although it changes something that they depend on.
fn read_too_early(tree: &ModuleTree, plan: &PlanFile, state: &State) -> NodeSet {
    let altered = plan.resources.iter().filter(|change| change.alters());
    let behind = tree.downstream(altered.filter_map(|change| change.node));
    let was_too_early = |id: &NodeId| {
        let node = tree.node(*id);
        // A policy document is only its arguments.
        let looks_outside =
            (node.resource_type()).is_some_and(|name| !name.ends_with("_policy_document"));
        let was_deferred =
            (plan.resources.iter()).any(|it| it.node == Some(*id) && it.verb == Verb::Read);
        node.mode() == Some(Mode::Data) && behind.contains(id) && looks_outside && !was_deferred
    };
    let stored: NodeSet = (state.objects().iter())
        .filter_map(|object| tree.resource(&object.address))
        .collect();
    stored.into_iter().filter(was_too_early).collect()
}

fn readings(tree: &ModuleTree, data: &NodeSet, state: &State) -> Vec<Value> {
    (state.objects().iter())
        .filter(|object| (tree.resource(&object.address)).is_some_and(|node| data.contains(&node)))
        .map(|object| state.attributes(object))
        .collect()
}

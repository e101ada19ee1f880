//! Turns a trial plan into the plan that people read, and the value that other stages see.

use std::collections::{BTreeMap, BTreeSet};

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::terraform::{GivenProvider, InstanceAddress, Mode, NodeId};

use super::{changes, omissions, outside, value, waiting, warnings};
use crate::kinds::driver::Planned;
use crate::kinds::terraform::cli::workdir::Workdir;
use crate::kinds::terraform::formats::plan_file::Verb;
use crate::kinds::terraform::formats::state::State;
use crate::kinds::terraform::formats::{json, moves};
use crate::kinds::terraform::instance::given;
use crate::kinds::terraform::instance::module::Module;
use crate::kinds::terraform::instance::request::Request;
use crate::kinds::terraform::rounds;
use crate::kinds::terraform::rounds::facts::Facts;
use crate::kinds::terraform::rounds::trial::TrialPlan;
use crate::kinds::terraform::rounds::wait::{Cause, Wait};
use crate::kinds::terraform::secrets::sensitivity::{self, Sensitivity};
use crate::plan::{Change, ChangeAction, Deferred, Round, StageAction, StagePlan, Warning};

pub(crate) fn planned<T>(
    workdir: Option<&Workdir>,
    mut plan: StagePlan,
    value: Value,
) -> Planned<T> {
    if let Some(workdir @ Workdir { module, .. }) = workdir {
        plan.target = Some(workdir.describe());
        for problem in module.provider_problems.iter().filter(|it| !it.is_error()) {
            plan.warn(Warning::new(problem.message()));
        }
        plan.facts.pins.extend(given::pins(module));
        plan.has_secret_keys = Sensitivity::new(module).reaches_keys;
        plan.resolved
            .extend(module.revision.iter().map(|it| it.entry()));
    }
    Planned {
        plan,
        value,
        place: workdir.map(|workdir| workdir.storage.place.clone()),
        ticket: None,
        sends: Default::default(),
    }
}

pub(crate) fn unchanged<T>(request: &Request, workdir: &Workdir, value: Value) -> Planned<T> {
    let plan = StagePlan::new(request.common.address.clone(), StageAction::None);
    planned(Some(workdir), plan, value)
}

/// The engine cannot even be started, so all of the module waits.
pub(crate) fn all_deferred<T>(request: &Request, workdir: Option<&Workdir>) -> Planned<T> {
    let mut plan = StagePlan::new(request.common.address.clone(), StageAction::Deferred);
    let mut addresses = Vec::new();
    if let Some(tree) = workdir.map(|workdir| &workdir.module.tree) {
        let applied = tree.nodes().filter(|(_, node)| node.is_applied());
        addresses.extend(applied.filter_map(|(id, _)| Some(tree.address(id)?.to_string())));
    }
    addresses.extend(addresses.is_empty().then(|| plan.address.to_string()));
    let waits_for = &request.situation.waits_for;
    plan.deferred = addresses
        .into_iter()
        .map(|address| Deferred {
            address,
            waits_for: waits_for.clone(),
        })
        .collect();
    let mut unknown = request.common.arguments.unknown_paths();
    if let Some(Workdir { module, .. }) = workdir {
        let reads = module.pending_reads.foreseen.iter();
        unknown.extend(reads.map(|it| format!("what {} reads", module.tree.label(it.node))));
    }
    plan.notes
        .push(format!("not known yet: {}", unknown.join(", ")));
    planned(workdir, plan, Value::unknown())
}

/// `round` has the targets of the next round, unless that is the untargeted one.
/// `replaced` has the resources that `--replace` names or that a round triggers.
pub(crate) fn of_trial<T>(
    request: &Request,
    workdir: &Workdir,
    facts: Facts<'_>,
    trial: &TrialPlan,
    round: Option<Vec<InstanceAddress>>,
    replaced: &BTreeSet<&InstanceAddress>,
    value: Value,
) -> Planned<T> {
    let Facts { state, gates, .. } = facts;
    let module = &workdir.module;
    let outcome = &trial.outcome;
    let mut plan = StagePlan::new(request.common.address.clone(), StageAction::None);
    if request.situation.early.is_some() && round.is_none() && !request.situation.preview {
        return planned(Some(workdir), plan, value);
    }
    changes::list(module, &outcome.plan, &mut plan);
    plan.refresh_drift = outside::in_plan(module, &outcome.plan);
    outside::keep_marks_of(&plan.refresh_drift, &mut plan.changes);
    if request.situation.preview {
        plan.changes
            .extend(later_changes(module, state, trial, replaced));
    }
    plan.outputs = changes::of_outputs(module, &outcome.plan, &trial.blocked);
    changes::add_values(module, &outcome.plan, &trial.blocked, &mut plan);
    plan.deferred = deferred(module, trial);
    warnings::add(
        module,
        &outcome.warnings,
        trial.targets.is_some(),
        &mut plan,
    );
    let is_planned = |output: &str| changes::is_planned(module, &trial.blocked, output);
    omissions::check(outcome, is_planned, &mut plan);
    let targets = round.as_deref().unwrap_or_default();
    plan.notes
        .extend(waiting::early_deletes(facts, trial, targets));
    plan.notes
        .extend(sensitivity::hiding_notice(module).filter(|_| !plan.changes.is_empty()));

    let has_unknown_input = module.inputs.unknown().next().is_some();
    let is_incomplete = !trial.waits.is_empty() || has_unknown_input;
    let existed = state.managed().next().is_some()
        || (outcome.plan.resources.iter()).any(|it| it.sides.existed() && !it.is_import());
    let has_changes = !plan.changes.is_empty() || !plan.outputs.is_empty();
    plan.action = match (has_changes, existed) {
        _ if request.situation.early.is_some() && round.is_none() => StageAction::None,
        (false, _) if is_incomplete => StageAction::Deferred,
        (false, _) if outcome.unchanged => StageAction::None,
        (_, false) if !outcome.plan.outputs.values().any(|output| output.existed()) => {
            StageAction::Create
        }
        _ => StageAction::Update,
    };
    if plan.action == StageAction::Deferred && plan.deferred.is_empty() {
        plan.deferred.push(Deferred {
            address: plan.address.to_string(),
            waits_for: request.situation.waits_for.clone(),
        });
    }
    if has_unknown_input && request.situation.early.is_none() {
        let label = |name: &String| GivenProvider::label_of_variable(name).unwrap_or(name.clone());
        let names = Vec::from_iter(module.inputs.unknown().map(|(name, _)| label(name)));
        plan.notes
            .push(format!("inputs not known yet: {}", names.join(", ")));
    }

    let texts = |targets: Vec<InstanceAddress>| targets.iter().map(ToString::to_string).collect();
    let causes_it = |wait: &&Wait| match &wait.cause {
        Cause::Changes(changes, _) => !changes.is_empty(),
        Cause::Outside(_) => request.situation.early.is_some(),
    };
    let causes = trial.waits.iter().filter(causes_it);
    plan.rounds.extend(round.map(|targets| Round {
        targets: texts(targets),
        reasons: causes.map(|wait| wait.reason.clone()).collect(),
        predicted: false,
    }));
    if !trial.waits.is_empty() {
        let to_create = &trial.blocked - &state.managed_blocks(facts.tree);
        let later = rounds::predict(facts.tree, gates, &to_create);
        plan.rounds.extend(later);
    } else if plan.action.is_pending() || !facts.history.applied.is_empty() {
        plan.rounds.push(Round {
            targets: Vec::new(),
            reasons: Vec::new(),
            predicted: false,
        });
    }
    Planned {
        sends: outcome.sends.clone(),
        ..planned(Some(workdir), plan, value)
    }
}

/// What a preview knows of the changes that are blocked.
fn later_changes(
    module: &Module,
    state: &State,
    trial: &TrialPlan,
    replaced: &BTreeSet<&InstanceAddress>,
) -> Vec<Change> {
    let (tree, sensitivity) = (&module.tree, Sensitivity::for_display(module));
    let change = |address: &InstanceAddress, action, note: &str| Change {
        note: Some(note.to_owned()),
        ..Change::new(address.to_string(), action)
    };
    let replaced = (replaced.iter())
        .filter(|it| {
            tree.resource(it)
                .is_some_and(|node| trial.blocked.contains(&node))
        })
        .map(|address| change(address, ChangeAction::Replace, "in a later round"));
    let gone = (trial.blocked_undeclared.iter())
        .filter(|address| moves::block_of(tree, address).is_none())
        .map(|address| match tree.is_forgotten(address) {
            true => change(address, ChangeAction::Forget, "no longer in the module"),
            false => Change {
                fields: changes::stored_id(module, state, address, &sensitivity),
                ..change(address, ChangeAction::Delete, "no longer in the module")
            },
        });
    replaced.chain(gone).collect()
}

fn deferred(module: &Module, trial: &TrialPlan) -> Vec<Deferred> {
    let tree = &module.tree;
    let listed = trial
        .blocked
        .iter()
        .filter(|id| tree.node(**id).is_applied() || tree.node(**id).mode() == Some(Mode::Data));
    let entry = |id: &NodeId| {
        let waits = trial.waits.iter().filter(|wait| wait.blocked.contains(id));
        let waits: BTreeSet<String> = (waits.flat_map(|wait| match &wait.cause {
            Cause::Outside(blocks) => blocks.clone(),
            Cause::Changes(changes, _) => changes
                .iter()
                .map(|change| change.keyless().to_string())
                .collect(),
        }))
        .collect();
        Some(Deferred {
            address: tree.address(*id)?.to_string(),
            waits_for: waits.into_iter().collect(),
        })
    };
    listed.filter_map(entry).collect()
}

/// What other stages will read once the whole module is applied, as far as `trial` can tell.
pub(crate) fn planned_value(
    request: &Request,
    module: &Module,
    trial: &TrialPlan,
    state: &State,
) -> Value {
    let is_saved = request.situation.preview && request.situation.pins_versions;
    let (tree, outcome) = (&module.tree, &trial.outcome);
    let is_whole = trial.is_whole();
    let stored = outcome
        .unchanged
        .then(|| outcome.refreshed_state())
        .flatten();
    let stored = stored.as_ref().unwrap_or(state);
    if is_whole && outcome.unchanged {
        return value::applied(module, stored);
    }
    let mut outputs = if outcome.unchanged {
        stored.outputs()
    } else {
        BTreeMap::new()
    };
    let names = outcome.plan.outputs.keys();
    outputs.extend(names.filter_map(|name| Some((name.clone(), outcome.plan.output(name)?))));
    // A targeted plan only evaluates the outputs that read a targeted resource, and nothing else.
    let is_evaluated = |node: NodeId| {
        !trial.blocked.contains(&node)
            && tree
                .upstream([node])
                .iter()
                .any(|id| tree.node(*id).mode().is_some())
    };
    outputs.retain(|name, _| is_whole || tree.output(name).is_some_and(is_evaluated));
    // A later part of a saved plan reads the time of the apply, which no plan can show.
    if is_saved {
        let timed = tree.made_of_plan_time();
        for (name, value) in &mut outputs {
            let verb = outcome.plan.outputs.get(name).map(|sides| sides.verb());
            let changes = matches!(verb, Some(Verb::Create | Verb::Update));
            if changes && tree.output(name).is_some_and(|node| timed.contains(&node)) {
                *value = Value::unknown().sensitive_if(value.has_sensitive());
            }
        }
    }
    let missing = |_: &str| match is_whole {
        true => Value::null(),
        false => Value::unknown(),
    };
    let resources = planned_resources(module, trial, stored);
    value::stage(module, outputs, missing, resources)
}

pub(crate) fn planned_resources(module: &Module, trial: &TrialPlan, state: &State) -> Value {
    let is_planned = |address: &InstanceAddress| {
        module
            .tree
            .resource(address)
            .is_some_and(|node| !trial.blocked.contains(&node))
    };
    let plan = &trial.outcome.plan;
    let planned: BTreeSet<_> = plan.resources.iter().map(|it| &it.address).collect();
    let stored = state
        .objects()
        .iter()
        .filter(|object| !planned.contains(&object.address));
    let kept = plan
        .resources
        .iter()
        .filter(|change| !matches!(change.verb, Verb::Delete | Verb::Forget));
    let all = (stored.map(|object| (object.address.clone(), state.attributes(object))))
        .chain(kept.map(|change| (change.address.clone(), change.sides.after())))
        .filter(|(address, _)| is_planned(address));
    value::with_unknown_resources(module, json::by_address(all))
}

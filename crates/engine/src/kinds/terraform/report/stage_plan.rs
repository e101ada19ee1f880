//! Turns a trial plan into the plan that people read, and the value that other stages see.

use std::collections::{BTreeMap, BTreeSet};

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::terraform::{InstanceAddress, Mode, NodeId, NodeSet};

use super::{changes, outside, value};
use crate::kinds::driver::Planned;
use crate::kinds::terraform::cli::workdir::Workdir;
use crate::kinds::terraform::formats::plan_file::Verb;
use crate::kinds::terraform::formats::state::State;
use crate::kinds::terraform::formats::{json, moves};
use crate::kinds::terraform::instance::module::Module;
use crate::kinds::terraform::instance::request::Request;
use crate::kinds::terraform::rounds;
use crate::kinds::terraform::rounds::facts::Facts;
use crate::kinds::terraform::rounds::trial::TrialPlan;
use crate::kinds::terraform::rounds::wait::{Cause, Wait};
use crate::kinds::terraform::secrets::sensitivity::{self, Sensitivity};
use crate::plan::{Change, ChangeAction, Deferred, Round, StageAction, StagePlan};

/// The engine warns of every use of `-target`, and of values for the variables that a scratch copy drops.
const EXPECTED_WARNINGS: [&str; 5] = [
    "Resource targeting",
    "changes may be incomplete",
    "undeclared variable",
    "Incompletely-matched",
    "Ignoring variable",
];

pub(crate) fn planned<T>(
    workdir: Option<&Workdir>,
    mut plan: StagePlan,
    value: Value,
) -> Planned<T> {
    plan.target = workdir.map(Workdir::describe);
    plan.has_secret_keys =
        workdir.is_some_and(|workdir| Sensitivity::new(&workdir.module).reaches_keys);
    plan.resolved.extend(
        workdir
            .and_then(|workdir| workdir.module.commit.clone())
            .map(|commit| ("commit".to_owned(), commit)),
    );
    Planned {
        plan,
        value,
        place: workdir.map(|workdir| workdir.storage.place.clone()),
        ticket: None,
    }
}

pub(crate) fn unchanged<T>(request: &Request, workdir: &Workdir, value: Value) -> Planned<T> {
    planned(
        Some(workdir),
        StagePlan::new(request.common.address.clone(), StageAction::None),
        value,
    )
}

/// The engine cannot even be started, so all of the module waits.
pub(crate) fn all_deferred<T>(request: &Request, workdir: Option<&Workdir>) -> Planned<T> {
    let mut plan = StagePlan::new(request.common.address.clone(), StageAction::Deferred);
    let resources = workdir.into_iter().flat_map(|workdir| {
        managed(
            &workdir.module,
            workdir.module.tree.nodes().map(|(id, _)| id),
        )
    });
    let mut addresses: Vec<String> = resources.map(|(_, address)| address.to_string()).collect();
    addresses.extend(addresses.is_empty().then(|| plan.address.to_string()));
    let waits_for = &request.situation.waits_for;
    plan.deferred = addresses
        .into_iter()
        .map(|address| Deferred {
            address,
            waits_for: waits_for.clone(),
        })
        .collect();
    plan.notes.push(format!(
        "not known yet: {}",
        request.common.arguments.unknown_paths().join(", ")
    ));
    planned(workdir, plan, Value::unknown())
}

fn managed(
    module: &Module,
    nodes: impl Iterator<Item = NodeId>,
) -> impl Iterator<Item = (NodeId, InstanceAddress)> {
    nodes
        .filter(|id| module.tree.node(*id).is_applied())
        .filter_map(|id| Some((id, module.tree.address(id)?)))
}

/// `round` has the targets of the round that comes next, unless that is the untargeted one.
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
    let outcome = &trial.outcome;
    let mut plan = StagePlan::new(request.common.address.clone(), StageAction::None);
    if request.situation.early.is_some() && round.is_none() && !request.situation.preview {
        return planned(Some(workdir), plan, value);
    }
    plan.changes = changes::of_resources(&workdir.module, &outcome.plan);
    plan.outside = outside::in_plan(&workdir.module, &outcome.plan);
    if request.situation.preview {
        let is_later = |address: &&InstanceAddress| {
            workdir
                .module
                .tree
                .resource(address)
                .is_some_and(|node| trial.blocked.contains(&node))
        };
        plan.changes.extend(
            replaced
                .iter()
                .copied()
                .filter(is_later)
                .map(|address| Change {
                    note: Some("in a later round".to_owned()),
                    ..Change::new(address.to_string(), ChangeAction::Replace)
                }),
        );
        let is_gone =
            |address: &&InstanceAddress| moves::block_of(&workdir.module.tree, address).is_none();
        plan.changes.extend(
            trial
                .blocked_undeclared
                .iter()
                .filter(is_gone)
                .map(|address| Change {
                    note: Some("no longer in the module".to_owned()),
                    ..Change::new(
                        address.to_string(),
                        if workdir.module.tree.is_forgotten(address) {
                            ChangeAction::Forget
                        } else {
                            ChangeAction::Delete
                        },
                    )
                }),
        );
    }
    plan.outputs = changes::of_outputs(&workdir.module, &outcome.plan, &trial.blocked);
    changes::add_values(&workdir.module, &outcome.plan, &trial.blocked, &mut plan);
    plan.deferred = deferred(&workdir.module, trial);
    plan.notes = warnings(&workdir.module, trial);
    plan.notes
        .extend(sensitivity::hiding_notice(&workdir.module).filter(|_| !plan.changes.is_empty()));

    let has_unknown_input = workdir.module.inputs.unknown().next().is_some();
    let is_incomplete = !trial.waits.is_empty() || has_unknown_input;
    let existed = state.managed().next().is_some()
        || outcome
            .plan
            .resources
            .iter()
            .any(|change| change.sides.existed() && !change.is_import());
    plan.action = match (
        !plan.changes.is_empty() || !plan.outputs.is_empty(),
        existed,
    ) {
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
        let names: Vec<&str> = workdir
            .module
            .inputs
            .unknown()
            .map(|(name, _)| name.as_str())
            .collect();
        plan.notes
            .push(format!("inputs not known yet: {}", names.join(", ")));
    }

    let texts = |targets: Vec<InstanceAddress>| targets.iter().map(ToString::to_string).collect();
    let causes_it = |wait: &&Wait| match &wait.cause {
        Cause::Changes(changes, _) => !changes.is_empty(),
        Cause::Outside(_) => request.situation.early.is_some(),
    };
    let reasons = trial
        .waits
        .iter()
        .filter(causes_it)
        .map(|wait| wait.reason.clone())
        .collect();
    plan.rounds.extend(round.map(|targets| Round {
        targets: texts(targets),
        reasons,
        predicted: false,
    }));
    if !trial.waits.is_empty() {
        plan.rounds.extend(rounds::predict(
            &workdir.module.tree,
            gates,
            &still_to_create(&workdir.module, trial, state),
        ));
    } else if plan.action.is_pending() || !facts.history.applied.is_empty() {
        plan.rounds.push(Round {
            targets: Vec::new(),
            reasons: Vec::new(),
            predicted: false,
        });
    }
    planned(Some(workdir), plan, value)
}

fn still_to_create(module: &Module, trial: &TrialPlan, state: &State) -> NodeSet {
    let existing: NodeSet = state
        .managed()
        .filter_map(|object| module.tree.resource(&object.address))
        .collect();
    trial.blocked.difference(&existing).copied().collect()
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

fn warnings(module: &Module, trial: &TrialPlan) -> Vec<String> {
    let mut seen = BTreeSet::new();
    (trial.outcome.warnings.iter())
        .filter(|warning| {
            !EXPECTED_WARNINGS
                .iter()
                .any(|phrase| warning.summary.contains(phrase))
                && seen.insert(&warning.summary)
        })
        .map(|warning| {
            let position = module
                .span_of(warning)
                .map(|span| format!(" ({span})"))
                .unwrap_or_default();
            format!("warning: {}{position}", warning.summary)
        })
        .collect()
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
    outputs.extend(
        outcome
            .plan
            .outputs
            .keys()
            .filter_map(|name| Some((name.clone(), outcome.plan.output(name)?))),
    );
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
            let changes = outcome
                .plan
                .outputs
                .get(name)
                .is_some_and(|it| matches!(it.verb(), Verb::Create | Verb::Update));
            if changes && tree.output(name).is_some_and(|node| timed.contains(&node)) {
                *value = Value::unknown().sensitive_if(value.has_sensitive());
            }
        }
    }
    let missing = |_: &str| {
        if is_whole {
            Value::null()
        } else {
            Value::unknown()
        }
    };
    value::stage(
        module,
        outputs,
        missing,
        planned_resources(module, trial, stored),
    )
}

pub(crate) fn planned_resources(module: &Module, trial: &TrialPlan, state: &State) -> Value {
    let is_planned = |address: &InstanceAddress| {
        module
            .tree
            .resource(address)
            .is_some_and(|node| !trial.blocked.contains(&node))
    };
    let plan = &trial.outcome.plan;
    let planned: BTreeSet<&InstanceAddress> = plan
        .resources
        .iter()
        .map(|change| &change.address)
        .collect();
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

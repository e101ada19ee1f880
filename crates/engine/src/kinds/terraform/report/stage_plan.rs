//! Turns a survey into the plan that people read, and the value that other stages see.

use std::collections::{BTreeMap, BTreeSet};

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::terraform::{InstanceAddress, Mode, NodeId, NodeSet};

use super::{changes, value};
use crate::kinds::driver::Planned;
use crate::kinds::terraform::Request;
use crate::kinds::terraform::Ticket;
use crate::kinds::terraform::cli::workdir::Site;
use crate::kinds::terraform::formats::plan_file::Verb;
use crate::kinds::terraform::formats::state::State;
use crate::kinds::terraform::operations::planner::{Cause, Hold, Survey, Surveyor};
use crate::kinds::terraform::rounds;
use crate::kinds::terraform::secrets::sensitivity::{self, Taint};
use crate::plan::{Change, ChangeAction, Deferred, Round, StageAction, StagePlan};

/// The engine warns of every use of `-target`, and of values for the variables that a scratch copy drops.
const OUR_OWN_DOING: [&str; 5] = [
    "Resource targeting",
    "changes may be incomplete",
    "undeclared variable",
    "Incompletely-matched",
    "Ignoring variable",
];

pub(crate) fn planned(site: Option<&Site>, mut plan: StagePlan, value: Value) -> Planned<Ticket> {
    plan.target = site.map(Site::describe);
    plan.has_secret_keys = site.is_some_and(|site| Taint::new(site).reaches_keys);
    plan.resolved.extend(
        site.and_then(|site| site.commit.clone())
            .map(|commit| ("commit".to_owned(), commit)),
    );
    Planned {
        plan,
        value,
        place: site.map(|site| site.location.place.clone()),
        ticket: None,
    }
}

pub(crate) fn unchanged(request: &Request, site: &Site, value: Value) -> Planned<Ticket> {
    planned(
        Some(site),
        StagePlan::new(request.common.address.clone(), StageAction::None),
        value,
    )
}

/// The engine cannot even be started, so all of the module waits.
pub(crate) fn all_deferred(request: &Request, site: Option<&Site>) -> Planned<Ticket> {
    let mut plan = StagePlan::new(request.common.address.clone(), StageAction::Deferred);
    let resources = site
        .into_iter()
        .flat_map(|site| managed(site, site.tree.nodes().map(|(id, _)| id)));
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
    planned(site, plan, Value::unknown())
}

fn managed(
    site: &Site,
    nodes: impl Iterator<Item = NodeId>,
) -> impl Iterator<Item = (NodeId, InstanceAddress)> {
    nodes
        .filter(|id| site.tree.node(*id).is_applied())
        .filter_map(|id| Some((id, site.tree.address(id)?)))
}

/// `round` has the targets of the round that comes next, unless that is the untargeted one.
pub(crate) fn of_survey(
    surveyor: &Surveyor<'_>,
    survey: &Survey,
    round: Option<Vec<InstanceAddress>>,
    triggered: &BTreeSet<InstanceAddress>,
    value: Value,
) -> Planned<Ticket> {
    let Surveyor {
        request,
        site,
        state,
        gates,
        ..
    } = *surveyor;
    let attempt = &survey.attempt;
    let mut plan = StagePlan::new(request.common.address.clone(), StageAction::None);
    if request.situation.early.is_some() && round.is_none() && !request.situation.preview {
        return planned(Some(site), plan, value);
    }
    plan.changes = changes::of_resources(site, &attempt.plan);
    plan.outside = crate::kinds::terraform::operations::drift::in_plan(site, &attempt.plan);
    if request.situation.preview {
        let is_later = |address: &&InstanceAddress| {
            site.tree
                .resource(address)
                .is_some_and(|node| survey.unexamined.contains(&node))
        };
        plan.changes.extend(
            triggered
                .union(surveyor.replace)
                .filter(is_later)
                .map(|address| Change {
                    note: Some("in a later round".to_owned()),
                    ..Change::new(address.to_string(), ChangeAction::Replace)
                }),
        );
        let is_gone = |address: &&InstanceAddress| {
            crate::kinds::terraform::formats::moves::home(&site.tree, address).is_none()
        };
        plan.changes
            .extend(survey.orphans.iter().filter(is_gone).map(|address| Change {
                note: Some("no longer in the module".to_owned()),
                ..Change::new(
                    address.to_string(),
                    if site.tree.is_forgotten(address) {
                        ChangeAction::Forget
                    } else {
                        ChangeAction::Delete
                    },
                )
            }));
    }
    plan.outputs = changes::of_outputs(site, &attempt.plan, &survey.unexamined);
    crate::kinds::terraform::operations::pins::add_values(
        site,
        &attempt.plan,
        &survey.unexamined,
        &mut plan,
    );
    plan.deferred = deferred(site, survey);
    plan.notes = warnings(site, survey);
    plan.notes
        .extend(sensitivity::note_on_hiding(site).filter(|_| !plan.changes.is_empty()));

    let has_unknown_input = site.inputs.unknown().next().is_some();
    let is_incomplete = !survey.holds.is_empty() || has_unknown_input;
    let existed = state.managed().next().is_some()
        || attempt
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
        (false, _) if attempt.unchanged => StageAction::None,
        (_, false) if !attempt.plan.outputs.values().any(|output| output.existed()) => {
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
        let names: Vec<&str> = site
            .inputs
            .unknown()
            .map(|(name, _)| name.as_str())
            .collect();
        plan.notes
            .push(format!("inputs not known yet: {}", names.join(", ")));
    }

    let texts = |targets: Vec<InstanceAddress>| targets.iter().map(ToString::to_string).collect();
    let causes_it = |hold: &&Hold| match &hold.cause {
        Cause::Changes(changes, _) => !changes.is_empty(),
        Cause::Outside(_) => request.situation.early.is_some(),
    };
    let reasons = survey
        .holds
        .iter()
        .filter(causes_it)
        .map(|hold| hold.reason.clone())
        .collect();
    plan.rounds.extend(round.map(|targets| Round {
        targets: texts(targets),
        reasons,
        predicted: false,
    }));
    if !survey.holds.is_empty() {
        plan.rounds.extend(rounds::predict(
            &site.tree,
            gates,
            &still_to_create(site, survey, state),
        ));
    } else if plan.action.is_pending() || !surveyor.applied.is_empty() {
        plan.rounds.push(Round {
            targets: Vec::new(),
            reasons: Vec::new(),
            predicted: false,
        });
    }
    planned(Some(site), plan, value)
}

fn still_to_create(site: &Site, survey: &Survey, state: &State) -> NodeSet {
    let existing: NodeSet = state
        .managed()
        .filter_map(|object| site.tree.resource(&object.address))
        .collect();
    survey.unexamined.difference(&existing).copied().collect()
}

fn deferred(site: &Site, survey: &Survey) -> Vec<Deferred> {
    let tree = &site.tree;
    let listed = survey
        .unexamined
        .iter()
        .filter(|id| tree.node(**id).is_applied() || tree.node(**id).mode() == Some(Mode::Data));
    let entry = |id: &NodeId| {
        let holds = survey.holds.iter().filter(|hold| hold.behind.contains(id));
        let waits: BTreeSet<String> = (holds.flat_map(|hold| match &hold.cause {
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

fn warnings(site: &Site, survey: &Survey) -> Vec<String> {
    let mut seen = BTreeSet::new();
    (survey.attempt.warnings.iter())
        .filter(|warning| {
            !OUR_OWN_DOING
                .iter()
                .any(|phrase| warning.summary.contains(phrase))
                && seen.insert(&warning.summary)
        })
        .map(|warning| {
            let place = warning
                .span(site)
                .map(|span| format!(" ({span})"))
                .unwrap_or_default();
            format!("warning: {}{place}", warning.summary)
        })
        .collect()
}

/// What other stages will read once the whole module is applied, as far as the survey can tell.
pub(crate) fn planned_value(
    request: &Request,
    site: &Site,
    survey: &Survey,
    state: &State,
) -> Value {
    let is_saved = request.situation.preview && request.situation.pins_versions;
    let (tree, attempt) = (&site.tree, &survey.attempt);
    let is_whole = survey.targets.is_none() && attempt.errors.is_empty();
    let stored = attempt
        .unchanged
        .then(|| attempt.refreshed_state())
        .flatten();
    let stored = stored.as_ref().unwrap_or(state);
    if is_whole && attempt.unchanged {
        return value::applied(site, stored);
    }
    let mut outputs = if attempt.unchanged {
        stored.outputs()
    } else {
        BTreeMap::new()
    };
    outputs.extend(
        attempt
            .plan
            .outputs
            .keys()
            .filter_map(|name| Some((name.clone(), attempt.plan.output(name)?))),
    );
    // A targeted plan only evaluates the outputs that read a targeted resource, and nothing else.
    let is_evaluated = |node: NodeId| {
        !survey.unexamined.contains(&node)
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
            let changes = attempt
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
        site,
        outputs,
        missing,
        planned_resources(site, survey, stored),
    )
}

pub(crate) fn planned_resources(site: &Site, survey: &Survey, state: &State) -> Value {
    let is_examined = |address: &InstanceAddress| {
        site.tree
            .resource(address)
            .is_some_and(|node| !survey.unexamined.contains(&node))
    };
    let plan = &survey.attempt.plan;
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
        .filter(|(address, _)| is_examined(address));
    value::with_open_resources(site, value::by_address(all))
}

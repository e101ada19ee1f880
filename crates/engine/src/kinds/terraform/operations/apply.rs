//! Decides what the next round is, and applies it.

use std::collections::BTreeSet;
use std::time::Duration;

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::syntax::{Diagnostic, Diagnostics};
use stack_hcl_parse::terraform::{
    InstanceAddress, Mode, Node, NodeKind, NodeSet, Role, scratch_root,
};
use tempfile::TempPath;

use super::early;
use super::planner::{Cause, Survey, Surveyor};
use super::settings;
use crate::failure::Failure;
use crate::kinds::driver::{Applied, Planned};
use crate::kinds::terraform::Request;
use crate::kinds::terraform::Ticket;
use crate::kinds::terraform::cli::workdir::Site;
use crate::kinds::terraform::cli::{init, plan, stream};
use crate::kinds::terraform::formats::plan_file::PlanFile;
use crate::kinds::terraform::formats::state::State;
use crate::kinds::terraform::formats::{moves, problem};
use crate::kinds::terraform::instance::inputs::StandIns;
use crate::kinds::terraform::report::{diagnosis, stage_plan, value};
use crate::kinds::terraform::rounds::contents::Contents;
use crate::kinds::terraform::rounds::{self, Gate};
use crate::kinds::terraform::rounds::{stale, triggers};
use crate::kinds::terraform::secrets::sensitivity;
use crate::plan::GateKind;
use crate::system::env_changes::EnvChanges;

/// An API server takes a moment to serve a CRD that it has just accepted.
const CRD_PATIENCE: [Duration; 3] = [
    Duration::from_secs(1),
    Duration::from_secs(3),
    Duration::from_secs(8),
];

/// A plan file, and what goes with it.
pub(crate) struct SavedRound {
    pub(crate) file: TempPath,
    pub(crate) plan: PlanFile,
    pub(crate) env: EnvChanges,
    pub(crate) stand_ins: StandIns,
    pub(crate) is_last: bool,
    pub(crate) destroys: bool,
    /// Replacements that this round triggers and a later one has to make.
    pub(crate) owes: triggers::Debts,
}

/// What this run has done to the stage so far.
#[derive(Default)]
pub(crate) struct History {
    pub rounds: usize,
    applied: BTreeSet<InstanceAddress>,
    /// After the last round: the data sources that it read before changing what they look at, and the state.
    stale: Option<(NodeSet, State)>,
}

pub(crate) async fn plan(
    request: &Request,
    site: &mut Site,
    history: &mut History,
) -> Result<Planned<Ticket>, Failure> {
    init::ensure(request, site).await?;
    match plan_initialised(request, site, history).await {
        Err(failure) if history.rounds == 0 && init::is_asked_for(site, &failure) => {
            init::again(request, site).await?;
            plan_initialised(request, site, history).await
        }
        planned => planned,
    }
}

async fn plan_initialised(
    request: &Request,
    site: &mut Site,
    history: &History,
) -> Result<Planned<Ticket>, Failure> {
    site.step.status(if history.rounds == 0 {
        "planning"
    } else {
        "planning the next round"
    });
    // An unknown input can only be previewed, and only in a root whose files can be rewritten.
    let can_preview = || {
        request.situation.preview
            && scratch_root(
                &site.tree,
                &site.inputs.unknown_expressions(&site.tree),
                &[],
            )
            .is_ok()
    };
    if request.situation.early.is_none() && site.inputs.unknown().next().is_some() && !can_preview()
    {
        return Ok(stage_plan::all_deferred(request, Some(site)));
    }
    if !needs_state(request, site)?
        && let Some(planned) = decide(request, site, history, None).await?
    {
        return Ok(planned);
    }
    let state = site.read_state(request).await?;
    let planned = decide(request, site, history, Some(state)).await?;
    Ok(planned.unwrap_or_else(|| stage_plan::all_deferred(request, Some(site))))
}

/// `None` only if it was given no state, and turns out to need one.
async fn decide(
    request: &Request,
    site: &Site,
    history: &History,
    state: Option<State>,
) -> Result<Option<Planned<Ticket>>, Failure> {
    let (has_state, state) = (state.is_some(), state.unwrap_or_default());
    let gates = gates(request, site, &state)?;
    if history.rounds == 0 && must_wait_its_turn(request, site, &gates) {
        return Ok(Some(stage_plan::all_deferred(request, Some(site))));
    }
    settings::check(request, site, &state, settings::Against::Nothing)?;
    let stand_ins = if request.situation.preview {
        StandIns::default()
    } else {
        StandIns::new(request, site)?
    };
    let replace = replacements(request, site, &state, history)?;
    let applied = &history.applied;
    let surveyor = Surveyor {
        request,
        site,
        state: &state,
        gates: &gates,
        stand_ins: &stand_ins,
        applied,
        replace: &replace,
        gates_only: false,
    };

    let mut survey = surveyor.survey().await?;
    let tells_all = |survey: &Survey| {
        survey.holds.is_empty()
            && site.last_state().is_some()
            && (!survey.attempt.unchanged || survey.attempt.refreshed_state().is_some())
    };
    if !has_state && !tells_all(&survey) {
        return Ok(None);
    }
    for pause in CRD_PATIENCE {
        if !survey
            .holds
            .iter()
            .any(|hold| hold.reason.kind == GateKind::Crd)
            || makes_progress(&survey, history)
            || history.rounds == 0
        {
            break;
        }
        site.step.sleep(pause).await?;
        survey = surveyor.survey().await?;
    }
    if let Some((nodes, before)) = &history.stale
        && stale::reads_the_same(site, &survey, nodes, before)
    {
        return Ok(Some(stage_plan::unchanged(
            request,
            site,
            value::applied(site, before),
        )));
    }

    let is_whole = survey.targets.is_none() && survey.attempt.errors.is_empty();
    let waits_outside = survey
        .holds
        .iter()
        .any(|hold| matches!(hold.cause, Cause::Outside(_)));
    let contents = Contents::of(&surveyor, &survey);
    let has_round = !is_whole
        && match request.situation.early {
            Some(_) => contents
                .changes
                .iter()
                .any(|change| !applied.contains(change)),
            None => makes_progress(&survey, history),
        };
    let is_stuck = survey
        .holds
        .iter()
        .any(|hold| matches!(hold.cause, Cause::Changes(_, Some(_))));
    if !is_whole
        && !has_round
        && (!(waits_outside || request.situation.early.is_some())
            || is_stuck && !request.situation.preview)
    {
        return Err(diagnosis::no_progress(request, site, &survey.holds));
    }
    let owes = triggers::left_out(&site.tree, &state, &survey.attempt.plan, &contents.left_out);
    let round = if has_round {
        Some(narrow(&surveyor, &mut survey, contents).await?)
    } else {
        None
    };
    let value = match &request.situation.early {
        Some(exports) if request.situation.preview || !has_round => {
            early::read(&surveyor, &survey, exports).await?
        }
        _ => stage_plan::planned_value(request, site, &survey, &state),
    };
    let mut planned = stage_plan::of_survey(
        &surveyor,
        &survey,
        round,
        &owes.keys().cloned().collect(),
        value,
    );

    // A run that has applied a targeted round always ends with an untargeted one.
    let applies = has_round
        || (is_whole
            && (!survey.attempt.unchanged || (history.rounds > 0 && history.stale.is_none())));
    let Survey {
        attempt,
        env,
        is_scratch,
        ..
    } = survey;
    if let Some(file) = attempt.file.filter(|_| {
        applies
            && !is_scratch
            && attempt.errors.is_empty()
            && !(request.situation.preview && waits_outside)
    }) {
        planned.ticket = Some(Ticket::Round(Box::new(SavedRound {
            file,
            plan: attempt.plan,
            env,
            stand_ins,
            is_last: is_whole,
            destroys: false,
            owes,
        })));
    }
    Ok(Some(planned))
}

/// No provider is configured early if it is behind a gate. No provider or program gets what may be
/// a wrong guess, and no lease is taken for one.
fn must_wait_its_turn(request: &Request, site: &Site, gates: &[Gate]) -> bool {
    let Some(guessed) = &request.guessed_inputs else {
        return false;
    };
    let tree = &site.tree;
    let reached = tree.downstream(guessed.iter().filter_map(|name| tree.variable(name)));
    let acts_on_a_guess = |node: &Node| match &node.kind {
        NodeKind::Resource { type_name, .. } => type_name == "external",
        _ => node.provider_type().is_some(),
    };
    !gates.is_empty()
        || tree.modules().any(|(_, module)| module.opaque)
        || (tree.nodes()).any(|(_, node)| node.mode() == Some(Mode::Ephemeral))
        || reached.iter().any(|node| acts_on_a_guess(tree.node(*node)))
}

/// Most modules have no gate, and their plan is all that is needed.
fn needs_state(request: &Request, site: &Site) -> Result<bool, Failure> {
    let tree = &site.tree;
    let providers = tree
        .nodes()
        .filter(|(_, node)| node.provider_type().is_some())
        .map(|(id, _)| id);
    let triggers = tree
        .nodes()
        .flat_map(|(_, node)| &node.edges)
        .any(|edge| edge.role == Role::ReplaceTriggeredBy);
    Ok(site.location.file.is_some()
        || request.situation.pins_versions
        || triggers
        || !tree.moves().is_empty()
        || !request.situation.replace.is_empty()
        || request.situation.early.is_some()
        || settings::need_state(request, site)
        || site.inputs.unknown().next().is_some()
        || tree
            .upstream(providers)
            .iter()
            .any(|node| tree.node(*node).is_applied())
        || !gates(request, site, &State::default())?.is_empty())
}

pub(crate) fn gates(
    request: &Request,
    site: &Site,
    state: &State,
) -> Result<Vec<Gate>, Diagnostics> {
    let tree = &site.tree;
    let orphans = state
        .managed()
        .filter(|object| moves::home(tree, &object.address).is_none());
    let providers = orphans
        .filter_map(|object| tree.provider_in_state(&object.provider))
        .collect();
    let declared: Vec<_> = request
        .config
        .gates
        .iter()
        .map(|gate| gate.declaration.clone())
        .collect();
    rounds::gates(tree, &declared, &providers)
}

/// The resources that `--replace` names or an earlier round triggered, and that are still to be replaced.
fn replacements(
    request: &Request,
    site: &Site,
    state: &State,
    history: &History,
) -> Result<BTreeSet<InstanceAddress>, Failure> {
    let exists =
        |address: &InstanceAddress| state.managed().any(|object| object.address == *address);
    let mut replace = triggers::owed(&site.step);
    replace.retain(exists);
    for address in request
        .situation
        .replace
        .iter()
        .filter_map(|text| text.parse::<InstanceAddress>().ok())
    {
        if history.applied.contains(&address) {
            continue;
        }
        // The engine would take a misspelt address for success.
        if history.rounds == 0 && !exists(&address) {
            let error = Diagnostic::error(format!(
                "--replace: {} has no resource {address}",
                request.common.address
            ));
            let all = state.managed().map(|object| object.address.to_string());
            return Err(error.suggest(&address.to_string(), all).into());
        }
        replace.insert(address);
    }
    Ok(replace)
}

/// Whether some hold waits for a change that this run has not applied before.
fn makes_progress(survey: &Survey, history: &History) -> bool {
    survey.holds.iter().any(|hold| match &hold.cause {
        Cause::Changes(changes, _) => changes
            .iter()
            .any(|change| !history.applied.contains(change)),
        Cause::Outside(_) => false,
    })
}

/// Makes the survey's plan one that can be applied as a round, and gives the targets that matter in it.
async fn narrow(
    surveyor: &Surveyor<'_>,
    survey: &mut Survey,
    contents: Contents,
) -> Result<Vec<InstanceAddress>, Failure> {
    let Surveyor {
        request,
        site,
        state,
        gates,
        ..
    } = *surveyor;
    let Contents {
        targets: wanted,
        is_the_surveys_plan: is_usable,
        ..
    } = contents;
    if !is_usable && request.situation.preview {
        // The preview keeps the wider plan, so that it shows the deletes that the last round will make.
        survey.attempt.file = None;
    } else if !is_usable && survey.stuck_moves.is_empty() {
        survey.targets = Some(wanted.clone());
        surveyor.plan(survey).await?;
        if !survey.attempt.errors.is_empty() {
            return Err(diagnosis::failure(
                request,
                site,
                state,
                gates,
                &survey.attempt.errors,
                &[],
            ));
        }
    }
    if !survey.stuck_moves.is_empty() {
        return Err(moves::deadlock(request, site, state, &survey.stuck_moves).into());
    }
    // The engine exits 0 when a target matches nothing.
    if wanted.is_empty()
        || !survey
            .attempt
            .plan
            .resources
            .iter()
            .any(|change| change.is_change())
    {
        let names: Vec<String> = wanted.iter().map(ToString::to_string).collect();
        let error = Diagnostic::error(
            "the targets of the next round match no change, so nothing was applied",
        );
        return Err(error
            .at(&request.common.span, "")
            .with_detail(names.join("\n"))
            .into());
    }
    Ok(wanted)
}

pub(crate) async fn apply(
    request: &Request,
    site: &mut Site,
    history: &mut History,
    ticket: SavedRound,
) -> Result<Applied, Failure> {
    site.step.status(if ticket.destroys {
        "destroying"
    } else {
        "applying"
    });
    sensitivity::remember(site, false).await?;
    let owed = triggers::owed(&site.step);
    triggers::set_owed(
        &site.step,
        &owed.iter().chain(ticket.owes.keys()).cloned().collect(),
    )
    .await?;

    let streamed = plan::apply(request, site, &ticket.file, &ticket.stand_ins, &ticket.env).await?;
    drop(ticket.file);
    let is_settled = ticket.is_last && streamed.output.success();
    let owed = if is_settled {
        BTreeSet::new()
    } else {
        triggers::still_owed(owed, &ticket.owes, &streamed)
    };
    triggers::set_owed(&site.step, &owed).await?;
    if !streamed.output.success() {
        return Err(failed(request, site, &ticket.plan, &streamed));
    }

    history.rounds += 1;
    let changes = ticket
        .plan
        .resources
        .iter()
        .filter(|change| change.is_change());
    history
        .applied
        .extend(changes.map(|change| change.address.clone()));
    if !ticket.is_last {
        return Ok(Applied::More);
    }
    if ticket.destroys {
        return Ok(Applied::Done(Value::unknown()));
    }
    sensitivity::remember(site, true).await?;
    let state = site.read_state(request).await?;
    value::check_is_stored(request, site, &ticket.plan, &state)?;
    let stale = stale::read_too_early(site, &ticket.plan, &state);
    if stale.is_empty() || history.stale.is_some() {
        return Ok(Applied::Done(value::applied(site, &state)));
    }
    history.stale = Some((stale, state));
    Ok(Applied::More)
}

fn failed(request: &Request, site: &Site, plan: &PlanFile, streamed: &stream::Streamed) -> Failure {
    if streamed.errors.is_empty() {
        problem::tool_failure(
            &streamed.output,
            format!("`{} apply` failed", site.engine.program()),
        )
    } else {
        let gates = gates(request, site, &State::default()).unwrap_or_default();
        let pending: Vec<InstanceAddress> = plan
            .constructive()
            .map(|change| change.address.clone())
            .collect();
        diagnosis::failure(
            request,
            site,
            &State::default(),
            &gates,
            &streamed.errors,
            &pending,
        )
    }
}

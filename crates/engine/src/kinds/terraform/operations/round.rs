//! Plans the next round: gathers the facts, lets `rounds` decide, and does as it says.

use std::collections::BTreeSet;

use stack_hcl_parse::syntax::Diagnostic;
use stack_hcl_parse::terraform::{InstanceAddress, scratch_root};

use super::apply::{self, SavedRound, Ticket};
use super::planner::Planner;
use super::provider_settings::{self, Against};
use super::{early, gather};
use crate::failure::Failure;
use crate::kinds::driver::Planned;
use crate::kinds::terraform::cli::workdir::Workdir;
use crate::kinds::terraform::cli::{init, stored_state};
use crate::kinds::terraform::formats::state::State;
use crate::kinds::terraform::instance::inputs::Placeholders;
use crate::kinds::terraform::instance::module::Module;
use crate::kinds::terraform::instance::request::Request;
use crate::kinds::terraform::pending;
use crate::kinds::terraform::report::{stage_plan, value};
use crate::kinds::terraform::rounds::facts::{Facts, History, Scope};
use crate::kinds::terraform::rounds::next::{self, Decision, Next};
use crate::kinds::terraform::rounds::trial::TrialPlan;

pub(crate) async fn plan(
    request: &Request,
    workdir: &mut Workdir,
    history: &History,
) -> Result<Planned<Ticket>, Failure> {
    init::ensure(request, workdir).await?;
    match plan_initialised(request, workdir, history).await {
        Err(failure)
            if history.rounds == 0 && init::failure_asks_for_init(&workdir.module, &failure) =>
        {
            init::again(request, workdir).await?;
            plan_initialised(request, workdir, history).await
        }
        planned => planned,
    }
}

/// A round may have replaced a server behind a gate, and only a refresh shows what went with it.
pub(crate) fn must_refresh(request: &Request, workdir: &Workdir, history: &History) -> bool {
    let state = workdir.last_state().unwrap_or_default();
    let gates = || gather::gates(request, &workdir.module.tree, &state);
    (history.rounds > 0 || request.situation.has_earlier_rounds)
        && !gates().is_ok_and(|gates| gates.is_empty())
}

async fn plan_initialised(
    request: &Request,
    workdir: &mut Workdir,
    history: &History,
) -> Result<Planned<Ticket>, Failure> {
    request.step.status(match history.rounds {
        0 => "planning",
        _ => "planning the next round",
    });
    if provider_settings::may_lack_a_provider(request, workdir) {
        stored_state::read(request, workdir).await?;
    }
    workdir.module.check_providers()?;
    workdir.module.pending_reads = pending::reads(request, workdir);
    let Module {
        tree,
        inputs,
        pending_reads,
        ..
    } = &workdir.module;
    let mut scope = gather::scope(request, inputs);
    scope.pending_reads.clone_from(&pending_reads.foreseen);
    // An unknown input can only be previewed, and only in a root whose files can be rewritten.
    let can_preview =
        || scope.preview && scratch_root(tree, &inputs.unknown_expressions(tree), &[]).is_ok();
    if scope.early.is_none() && !scope.unknown_inputs.is_empty() && !can_preview() {
        return Ok(stage_plan::all_deferred(request, Some(workdir)));
    }
    if !scope.pending_reads.is_empty() && (pending_reads.files.is_empty() || !can_preview()) {
        return Ok(stage_plan::all_deferred(request, Some(workdir)));
    }
    // Most modules have no gate, and their plan tells all that `state pull` would.
    let needs_state = workdir.storage.file.is_some()
        || request.situation.pins_versions
        || !scope.pending_reads.is_empty()
        || !request.situation.replace.is_empty()
        || next::needs_state(tree, &scope)
        || provider_settings::need_state(request, workdir)
        || !gather::gates(request, tree, &State::default())?.is_empty();
    if !needs_state
        && let Some(planned) = plan_from(request, workdir, &scope, history, None).await?
    {
        return Ok(planned);
    }
    let state = stored_state::read(request, workdir).await?;
    let planned = plan_from(request, workdir, &scope, history, Some(state)).await?;
    Ok(planned.unwrap_or_else(|| stage_plan::all_deferred(request, Some(workdir))))
}

/// `None` only if it was given no state, and turns out to need one.
async fn plan_from(
    request: &Request,
    workdir: &Workdir,
    scope: &Scope,
    history: &History,
    state: Option<State>,
) -> Result<Option<Planned<Ticket>>, Failure> {
    let (has_state, state) = (state.is_some(), &state.unwrap_or_default());
    let (module, tree) = (&workdir.module, &workdir.module.tree);
    let gates = &gather::gates(request, tree, state)?;
    let facts = Facts {
        tree,
        gates,
        state,
        scope,
        history,
    };
    if next::is_unsafe_to_speculate(facts) {
        return Ok(Some(stage_plan::all_deferred(request, Some(workdir))));
    }
    provider_settings::check(request, workdir, state, Against::Nothing)?;
    let mut placeholders = match scope.preview {
        true => Placeholders::default(),
        false => Placeholders::new(request, tree, &module.inputs)?,
    };
    let replace = &replacements(request, facts)?;
    let planner = Planner::new(request, workdir, facts, &placeholders, replace);

    let mut retries = 0;
    let (mut trial, env, decision) = loop {
        let (trial, env) = planner.plan_all_it_can().await?;
        if !has_state && !makes_state_pull_needless(workdir, &trial) {
            return Ok(None);
        }
        let refreshed = (history.stale.as_ref()).and_then(|_| trial.outcome.refreshed_state());
        let decision = next::decide(facts, &trial, refreshed.as_ref(), retries)
            .map_err(|stuck| planner.explain(stuck))?;
        match decision.next {
            Next::Retry(pause) => request.step.sleep(pause).await?,
            _ => break (trial, env, decision),
        }
        retries += 1;
    };
    let Decision {
        next,
        triggered,
        reasons,
    } = decision;
    if let Next::PlanRound(targets) = &next {
        (trial.targets, trial.has_misread) = (Some(targets.clone()), false);
        planner.plan(&mut trial, &env).await?;
        // The engine also evaluates each output that needs no other resource than the targets.
        if !trial.outcome.errors.is_empty()
            && placeholders.hold_back(tree, &module.inputs, &trial.blocked)
        {
            let planner = Planner::new(request, workdir, facts, &placeholders, replace);
            planner.plan(&mut trial, &env).await?;
        }
    }
    let planner = Planner::new(request, workdir, facts, &placeholders, replace);
    let (round, applies) = match next {
        Next::RereadsMatch => {
            let state = history.stale.as_ref().map_or(state, |stale| &stale.state);
            let value = value::applied(module, state);
            return Ok(Some(stage_plan::unchanged(request, workdir, value)));
        }
        Next::PlanRound(targets) => {
            planner.check(&trial.outcome.errors)?;
            next::check_round(&trial, &targets).map_err(|stuck| planner.explain(stuck))?;
            (Some(targets), true)
        }
        Next::ShowRound(targets) => {
            trial.outcome.file = None;
            (Some(targets), false)
        }
        Next::ApplyRound(targets) => (Some(targets), true),
        Next::ApplyAll => (None, true),
        Next::Defer | Next::Unchanged | Next::Retry(_) => (None, false),
    };

    let value = match &scope.early {
        Some(exports) if scope.preview || round.is_none() => {
            early::read(&planner, &trial, &env, exports).await?
        }
        _ => stage_plan::planned_value(request, module, &trial, state),
    };
    let is_last = round.is_none();
    let replaced = triggered.keys().chain(replace).collect();
    let mut planned =
        stage_plan::of_trial(request, workdir, facts, &trial, round, &replaced, value);
    if let Some(first) = planned.plan.rounds.first_mut() {
        first.reasons.extend(reasons);
    }
    if applies
        && trial.can_be_applied(scope)
        && let Some(file) = trial.outcome.file
    {
        let plan = trial.outcome.plan;
        let round = SavedRound {
            file,
            plan,
            warnings: trial.outcome.warnings,
            env,
            placeholders,
            is_last,
            destroys: false,
            triggered,
            blocked: trial.blocked,
        };
        planned.ticket = Some(Ticket::Round(Box::new(round)));
    }
    Ok(Some(planned))
}

/// Whether `trial` tells all that the state would: nothing waits, and its file has a readable state.
fn makes_state_pull_needless(workdir: &Workdir, trial: &TrialPlan) -> bool {
    trial.waits.is_empty()
        && workdir.last_state().is_some()
        && (!trial.outcome.unchanged || trial.outcome.refreshed_state().is_some())
}

/// The resources that `--replace` names or an earlier round triggered, and that are still to be replaced.
fn replacements(
    request: &Request,
    facts: Facts<'_>,
) -> Result<BTreeSet<InstanceAddress>, Diagnostic> {
    let Facts { state, history, .. } = facts;
    let exists =
        |address: &InstanceAddress| state.managed().any(|object| object.address == *address);
    let mut replace = apply::owed(&request.step);
    replace.retain(exists);
    let named = (request.situation.replace.iter()).filter_map(|text| text.parse().ok());
    for address in named.filter(|address| !history.applied.contains(address)) {
        // The engine would take a misspelt address for success.
        if history.rounds == 0 && !exists(&address) {
            let stage = &request.common.address;
            let error = Diagnostic::error(format!("--replace: {stage} has no resource {address}"));
            let all = state.managed().map(|object| object.address.to_string());
            return Err(error.suggest(&address.to_string(), all));
        }
        replace.insert(address);
    }
    Ok(replace)
}

//! Applies a stage round by round, each held against the approval, and waits until it is ready.

use std::time::Instant;

use super::instance::StageRun;
use super::plan::{self, EarlierPlans};
use super::{fingerprint, policy, record};
use crate::event::{Event, Outcome};
use crate::failure::Failure;
use crate::kinds::driver::{Applied, Planned};
use crate::kinds::handle::Handle;
use crate::plan::{ChangeAction, Goal, StagePlan};
use crate::run::job::approver::{Approver, CLOCK_TICK};
use crate::run::job::carryover::{HeldPlan, Progress};
use crate::run::job::result::JobResult;
use crate::step::ready;

#[derive(PartialEq)]
enum End {
    Converged,
    Unapproved,
}

pub(super) async fn apply(
    stage: &mut StageRun,
    approver: &Approver,
    earlier: EarlierPlans,
    result: &mut JobResult,
) -> Result<(), Failure> {
    let (began, step) = (Instant::now(), stage.timed_step());
    let HeldPlan {
        mut driver,
        mut planned,
        inventory,
        ..
    } = plan::first(stage, step.clone(), earlier, result).await?;
    let end = apply_rounds(stage, approver, &mut driver, &mut planned, result).await;
    let progress = Progress {
        rounds: stage.rounds,
        to_replace: stage.situation.replace.clone(),
    };
    result
        .carryover
        .progress
        .insert(stage.address().clone(), progress);
    let seen = record::Seen::by(&driver, &planned);
    if !end.as_ref().is_ok_and(|end| *end == End::Converged) {
        // Whatever came of it, the tool is no longer at work.
        let stopped = record::stop(stage, &seen, result.pending).await;
        end?;
        result.outcome = Outcome::Unapproved;
        return stopped;
    }
    result.outcome = if result.pending {
        Outcome::Done
    } else {
        Outcome::Unchanged
    };
    let took = result.pending.then(|| began.elapsed());
    let fingerprint = fingerprint::after_apply(stage, &mut driver, inventory).await;
    record::success(stage, &seen, &result.value, took, fingerprint).await?;
    if stage.goal == Goal::Apply && stage.situation.early.is_none() {
        let env = stage.config.env.known().cloned().unwrap_or_default();
        if let Err(failure) = ready::wait(&step, &stage.config.ready, &env).await {
            record::stop(stage, &seen, true).await?;
            return Err(failure);
        }
    }
    Ok(())
}

async fn apply_rounds(
    stage: &mut StageRun,
    approver: &Approver,
    driver: &mut Handle,
    planned: &mut Planned<()>,
    result: &mut JobResult,
) -> Result<End, Failure> {
    loop {
        if approver.finds_other_values(&planned.plan) {
            stage.step.sleep(CLOCK_TICK).await?;
            let first = std::mem::replace(planned, plan::next(stage, driver).await?);
            approver.allow_varying_fields(&first.plan, &planned.plan);
        }
        policy::enforce(stage, planned).await?;
        if !approver.allows(&planned.plan).await {
            return Ok(End::Unapproved);
        }
        if planned.ticket.is_none() {
            if planned.plan.action.is_pending() {
                return Err(plan::cannot_go_on(stage, &planned.plan));
            }
            result.value = planned.value.clone();
            return Ok(End::Converged);
        }
        let seen = record::Seen::by(driver, planned);
        record::start(stage, &seen).await?;
        let shown = planned.plan.masked(stage.step.secrets());
        announce(stage, &shown);
        result.pending = true;
        let applied = driver.apply().await?;
        let replaced =
            (planned.plan.changes.iter()).filter(|change| change.action == ChangeAction::Replace);
        (stage.situation.replace)
            .retain(|address| replaced.clone().all(|change| change.address != *address));
        result.counts.add(&shown.changes);
        result.rounds.extend(shown.rounds.first().cloned());
        match applied {
            Applied::Done(value) => {
                result.value = value;
                return Ok(End::Converged);
            }
            Applied::More => *planned = plan::next(stage, driver).await?,
        }
    }
}

fn announce(stage: &mut StageRun, plan: &StagePlan) {
    if let Some(round) = plan.rounds.first() {
        stage.rounds += 1;
        if stage.rounds > 1 || !round.targets.is_empty() {
            stage.run.emit(Event::RoundStarted {
                step: stage.step.name().to_owned(),
                number: stage.rounds,
                round: round.clone(),
            });
        }
    }
    stage.run.emit(Event::Applying { plan: plan.clone() });
}

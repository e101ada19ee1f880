//! Makes each job that a stage instance can have.

use std::sync::Arc;

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::StageAddress;
use stack_hcl_parse::syntax::Diagnostic;

use super::instance::StageRun;
use super::plan::{self, EarlierPlans};
use super::speculative::Speculated;
use super::{apply, drift};
use crate::event::{Event, Outcome};
use crate::failure::{Failure, FailureKind};
use crate::kinds::driver::Observed;
use crate::plan::{Goal, StageAction, StagePlan};
use crate::run::context::run::Run;
use crate::run::job::carryover::Carryover;
use crate::run::job::mode::Mode;
use crate::run::job::result::{Job, JobResult};

/// Reads the stage as it stands.
pub(crate) fn observe(stage: StageRun, must_exist: bool) -> Job {
    Job::reading(
        stage.step.clone(),
        Some(stage.address().clone()),
        async move {
            let was_applied = stage
                .record()
                .is_some_and(|record| record.applied_at.is_some());
            let absent = |value| JobResult {
                absent: true,
                ..JobResult::of(value)
            };
            match stage.driver(stage.step.clone()).observe().await {
                Ok(Observed::Present(value)) => JobResult::of(value),
                // A module may have no resources and no outputs at all.
                Ok(Observed::Absent(value))
                    if must_exist && was_applied && !value.is_wholly_known() =>
                {
                    JobResult::of(value)
                }
                Ok(_) if must_exist => {
                    let error = stage.error(format!(
                        "{} is not selected, and has not been applied",
                        stage.address()
                    ));
                    Failure::from(error.with_help("apply it first, or add --with-dependencies"))
                        .into()
                }
                Ok(Observed::Absent(value)) => absent(value),
                Ok(Observed::Unknown) => JobResult::of(Value::unknown()),
                Err(failure) if plan::went_with_its_server(&stage, &failure) => {
                    absent(Value::unknown())
                }
                Err(failure) => failure.into(),
            }
        },
    )
}

/// Brings the stage to its goal, or plans that, as often as its `retry` block allows.
pub(crate) fn converge(
    mut stage: StageRun,
    mode: &Mode,
    carryover: &mut Carryover,
    speculated: Speculated,
) -> Job {
    let previewed = match mode {
        Mode::Apply(_) => carryover.plans.remove(stage.address()),
        Mode::Preview | Mode::Drift => None,
    };
    let is_behind_drift = !carryover.drifted.is_empty()
        && (stage.run.depends_on(stage.node).iter())
            .any(|before| carryover.drifted.contains(&before.block()));
    let (mode, mut earlier) = (
        mode.clone(),
        EarlierPlans {
            previewed,
            speculated,
        },
    );
    Job::acting(stage.step.clone(), stage.address().clone(), async move {
        let mut result = JobResult::of(Value::unknown());
        for attempt in 1.. {
            let earlier = std::mem::take(&mut earlier);
            let ended = match (&mode, stage.goal) {
                (Mode::Apply(approver), _) => {
                    apply::apply(&mut stage, approver, earlier, &mut result).await
                }
                (Mode::Drift, Goal::Apply) => {
                    drift::inspect(&mut stage, is_behind_drift, earlier.speculated, &mut result)
                        .await
                }
                (Mode::Preview | Mode::Drift, _) => {
                    plan::preview(&stage, &mode, earlier, &mut result).await
                }
            };
            let Err(failure) = ended else { break };
            if let Err(failure) = wait_to_retry(&stage, attempt, failure).await {
                result.outcome = failure.into();
                break;
            }
        }
        result
    })
}

/// Drops a stage from the ledger, and leaves what it made. One that is `given_up` is shown even with no record.
pub(crate) fn forget(run: &Arc<Run>, stage: &StageAddress, mode: &Mode, given_up: bool) -> Job {
    let (run, address, mode) = (Arc::clone(run), stage.clone(), mode.clone());
    Job::acting(run.step(stage), stage.clone(), async move {
        let ended = |outcome, plan| JobResult {
            outcome,
            plan,
            ..JobResult::of(Value::null())
        };
        if !given_up && !run.records.has(&address) {
            return ended(
                Outcome::Unchanged,
                Some(StagePlan::new(address, StageAction::None)),
            );
        }
        let plan = StagePlan::new(address.clone(), StageAction::Forget);
        if let Mode::Apply(approver) = mode {
            if !approver.allows(&plan).await {
                return ended(Outcome::Unapproved, None);
            }
            run.emit(Event::Applying { plan: plan.clone() });
            if let Err(failure) = run.records.remove(&address).await {
                return failure.into();
            }
        }
        ended(Outcome::Done, Some(plan))
    })
}

/// Hands the failure back if the stage's `retry` block does not allow another attempt.
async fn wait_to_retry(stage: &StageRun, attempt: u32, failure: Failure) -> Result<(), Failure> {
    let text = failure.text();
    let Some(retry) = stage.config.retry.as_ref().filter(|retry| {
        let matches = retry.on.is_empty() || retry.on.iter().any(|pattern| pattern.is_match(&text));
        let is_final = matches!(
            failure.kind,
            FailureKind::Interrupted | FailureKind::Refused
        );
        matches && attempt < retry.attempts && !is_final
    }) else {
        return Err(failure);
    };
    let why = failure
        .diagnostics
        .first()
        .map(Diagnostic::message)
        .unwrap_or_default();
    let message = format!(
        "attempt {attempt} of {} failed, so it is tried again: {why}",
        retry.attempts
    );
    stage.step.notice(Diagnostic::warning(message));
    stage.step.sleep(retry.delay).await
}

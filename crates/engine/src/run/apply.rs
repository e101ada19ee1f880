//! An apply or a destroy: takes the lock, gets the approval, and makes the changes.

use std::sync::Arc;

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::syntax::Diagnostic;

use super::approval::{self, Verdict};
use super::context::options::Approval;
use super::context::run::Run;
use super::context::{part, removal};
use super::job::approver::Approver;
use super::job::carryover::Carryover;
use super::job::mode::Mode;
use super::lock::{lock, lock_scope};
use super::outputs::outputs;
use super::preview::{Removals, refusals};
use super::teardown;
use super::walk::forward::{self, Pass};
use super::walk::merge::merge_reports;
use super::walk::roles;
use crate::event::{Event, Outcome, Phase, Status, StepReport, Summary};
use crate::failure::Failure;
use crate::plan::Goal;

type Outputs = Vec<(String, Value)>;

pub(crate) async fn apply(
    run: &Arc<Run>,
    goal: Goal,
    approval: Approval,
) -> Result<Summary, Failure> {
    part::check(&run.options, goal, &approval)?;
    let operation = match goal {
        Goal::Apply => "apply",
        Goal::Destroy => "destroy",
    };
    let lock = lock(run, operation, goal).await?;
    let summary = while_locked(run, goal, approval).await;
    if let Err(failure) = lock.release().await {
        (failure.diagnostics.into_iter()).for_each(|diagnostic| run.notice(diagnostic));
    }
    summary
}

async fn while_locked(run: &Arc<Run>, goal: Goal, approval: Approval) -> Result<Summary, Failure> {
    run.shared.wait_for_dead_runs().await?;
    warn_of_unfinished_stages(run, goal);
    let approver = Approver::new(Arc::clone(&run.shared.frontend), run.shared.secrets.clone());
    let carryover = &mut Carryover::default();
    let removals = match approval::seek(run, goal, approval, &approver, carryover).await? {
        Verdict::Approved(removals) => removals,
        Verdict::Refused(status, failures) => {
            return Ok(summary(run, goal, status, failures, Vec::new()));
        }
    };
    warn_of_orphans(run);
    run.shared.ledger.replace_predecessor().await?;
    warn(run, run.refresh_caveat());
    run.records.store_moves().await?;

    let mode = Mode::Apply(Arc::new(approver));
    let (reports, outputs) = match goal {
        Goal::Apply => {
            run.emit(Event::PhaseStarted {
                phase: Phase::Apply,
            });
            let converged = converge(run, removals, &mode, carryover).await;
            warn(run, carryover.caveat());
            converged
        }
        Goal::Destroy => {
            warn(run, removal::missing_ledger(run, false));
            run.emit(Event::PhaseStarted {
                phase: Phase::Destroy,
            });
            (
                teardown::of_selection(run, &mode, carryover).await?.reports,
                Vec::new(),
            )
        }
    };
    Ok(summary(run, goal, run.status(&reports), reports, outputs))
}

/// What leaves goes before anything else changes, unless it has to wait for a dependent's keys.
async fn converge(
    run: &Arc<Run>,
    removals: Removals,
    mode: &Mode,
    carryover: &mut Carryover,
) -> (Vec<StepReport>, Outputs) {
    let succeeded = |reports: &[StepReport]| run.status(reports) == Status::Succeeded;
    let mut reports = teardown::of_leaving(run, &removals.first, mode, carryover)
        .await
        .reports;
    if !succeeded(&reports) || run.selection.only_begins() {
        return (reports, Vec::new());
    }
    if !removals.first.is_empty() {
        carryover.readings.clear();
    }
    let (reached, walked) = forward::walk(
        run,
        Pass::Converge(mode),
        roles::of_selection(run),
        carryover,
    )
    .await;
    let found_something =
        (walked.reports.iter()).any(|report| matches!(report.outcome, Outcome::Unchanged));
    warn(run, removal::missing_ledger(run, found_something));
    reports.extend(walked.reports);

    let mut last = reached.leaving;
    removal::retain(&mut last, |node, stage| {
        removal::is_leaving(&removals.last, node, stage) || run.records.has(stage)
    });
    if !last.is_empty() && succeeded(&reports) {
        // These plans were made before the changes.
        carryover.plans.clear();
        if removal::is_guarded(run) {
            let trial = teardown::of_leaving(run, &last, &Mode::Preview, carryover).await;
            reports.extend(refusals(run, &trial.plans));
            let trial = trial.reports.into_iter();
            reports.extend(
                trial.filter(|it| !matches!(it.outcome, Outcome::Done | Outcome::Unchanged)),
            );
        }
        if succeeded(&reports) {
            reports.extend(
                teardown::of_leaving(run, &last, mode, carryover)
                    .await
                    .reports,
            );
        }
    }
    (
        merge_reports(reports.into_iter()),
        outputs(run, &reached.values),
    )
}

fn summary(
    run: &Run,
    goal: Goal,
    status: Status,
    steps: Vec<StepReport>,
    mut outputs: Outputs,
) -> Summary {
    let status = if run.is_interrupted() {
        Status::Interrupted
    } else {
        status
    };
    if status != Status::Succeeded {
        outputs.clear();
    }
    Summary {
        goal,
        status,
        steps,
        outputs,
        elapsed: run.began.elapsed(),
    }
}

fn warn(run: &Run, message: Option<String>) {
    if let Some(message) = message {
        run.notice(Diagnostic::warning(message));
    }
}

/// Outside this run's lock, a stage in flight may be that of a live run.
fn warn_of_unfinished_stages(run: &Run, goal: Goal) {
    let locked = lock_scope(run, goal);
    for (stage, record) in run.records.all().iter() {
        if record.in_flight && locked.uses(&stage.block().to_string()) {
            run.notice(Diagnostic::warning(format!(
                "the last run ended abruptly while it was changing {stage}"
            )));
        }
    }
}

fn warn_of_orphans(run: &Run) {
    for orphan in removal::orphans(run) {
        let stage = &orphan.address;
        let message = format!(
            "{stage} is orphaned: it was applied earlier, and is no longer in the stack file"
        );
        run.notice(Diagnostic::warning(message).with_help(removal::how_to_decide(stage)));
    }
}

//! Decides whether an apply may begin, and binds it to what was approved.

use std::sync::Arc;

use stack_hcl_parse::syntax::Diagnostic;

use super::context::options::Approval;
use super::context::removal;
use super::context::run::Run;
use super::job::approver::{Approver, CLOCK_TICK, mismatch};
use super::job::carryover::Carryover;
use super::job::mode::Mode;
use super::preview::{self, Previewed, Removals};
use crate::event::{Answer, Question, Status, StepReport};
use crate::failure::Failure;
use crate::kinds::driver::STATE_SERIAL;
use crate::plan::{Goal, Plan, SavedPlanProgress, StagePlan};
use crate::saved::SavedPlan;

pub(super) enum Verdict {
    Approved(Removals),
    /// With the steps of the preview that failed.
    Refused(Status, Vec<StepReport>),
}

pub(super) async fn seek(
    run: &Arc<Run>,
    goal: Goal,
    mut approval: Approval,
    approver: &Approver,
    carryover: &mut Carryover,
) -> Result<Verdict, Failure> {
    if let (Approval::Auto, Some(environment)) = (&approval, run.analysis.protected_environment()) {
        run.notice(Diagnostic::warning(format!(
            "--auto-approve does not count: `{environment}` is protected"
        )));
        approval = Approval::Ask;
    }
    // What forbids a destroy has to stop the run before anything goes.
    let needs_a_preview = match goal {
        Goal::Destroy => removal::is_guarded(run),
        Goal::Apply => removal::is_possible(run) || removal::may_be_contested(run),
    };
    if matches!(approval, Approval::Auto) && !needs_a_preview {
        return Ok(Verdict::Approved(Removals::default()));
    }
    let mut previewed = preview::walk(run, goal, &Mode::Preview, carryover).await?;
    if let Approval::Saved(saved) = &approval {
        approver.bind_saved(saved.approved(&run.shared.secrets));
        previewed = without_what_varies(run, previewed, approver, carryover).await?;
    }
    let Previewed {
        preview, removals, ..
    } = previewed;
    if preview.status != Status::Succeeded {
        return Ok(Verdict::Refused(preview.status, preview.failures));
    }
    let is_approved = match approval {
        Approval::Auto => true,
        Approval::Ask => {
            approver.bind(&preview.plan.stages);
            let plan = preview.masked(&run.shared.secrets).plan;
            !plan.has_changes() || approver.ask(Question::Plan(plan)).await == Answer::Yes
        }
        Approval::Saved(saved) => is_covered(run, approver, &saved, &preview.plan).await,
    };
    Ok(match is_approved {
        true => Verdict::Approved(removals),
        false => Verdict::Refused(Status::Unapproved, Vec::new()),
    })
}

/// Where values are not the saved ones, previews again, data sources and all, to see if they vary.
async fn without_what_varies(
    run: &Arc<Run>,
    first: Previewed,
    approver: &Approver,
    carryover: &mut Carryover,
) -> Result<Previewed, Failure> {
    let plan = &first.preview.plan;
    let mut differing = plan
        .stages
        .iter()
        .filter(|it| approver.finds_other_values(it))
        .peekable();
    if first.preview.status != Status::Succeeded || differing.peek().is_none() {
        return Ok(first);
    }
    tokio::time::sleep(CLOCK_TICK).await;
    carryover.plans.clear();
    carryover.readings.clear();
    let second = preview::walk(run, plan.goal, &Mode::Preview, carryover).await?;
    for one in differing {
        let again = (second.preview.plan.stages.iter()).filter(|it| it.address == one.address);
        again.for_each(|again| approver.allow_varying_fields(one, again));
    }
    Ok(second)
}

async fn is_covered(run: &Run, approver: &Approver, saved: &SavedPlan, plan: &Plan) -> bool {
    let mut outdated = saved.overtaken(plan, &run.records.all());
    if outdated.is_empty() {
        outdated.extend(plan.stages.iter().filter_map(|stage| {
            let progress = progress_of(run, saved, stage);
            approver.with_approved(|approved| {
                let outdated = approved.outdated_state(stage, progress);
                outdated.filter(|_| approved.changed_places_and_versions(stage).is_empty())
            })
        }));
    }
    if !outdated.is_empty() {
        run.notice(mismatch(&outdated));
        return false;
    }
    for stage in &plan.stages {
        if !approver.allows(stage).await {
            return false;
        }
    }
    true
}

/// How far an earlier apply of the same saved plan got with the stage.
fn progress_of(run: &Run, saved: &SavedPlan, stage: &StagePlan) -> SavedPlanProgress {
    let record = run.records.get(&stage.address);
    if record.is_none() && run.shared.ledger.existed() {
        return SavedPlanProgress::Unrecorded;
    }
    match record.filter(|it| it.planned_at == Some(saved.made_at)) {
        None => SavedPlanProgress::Unknown,
        Some(it) if it.failed || it.in_flight || it.applied_at < it.planned_at => {
            SavedPlanProgress::Begun
        }
        Some(it) => {
            SavedPlanProgress::Finished(it.memo.get(STATE_SERIAL).and_then(|it| it.as_u64()))
        }
    }
}

//! One plan and, if the policy allows it, one apply.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::policy::{Approver, Hold, Policy};
use super::{Cause, Observer, Watch};
use crate::event::{Outcome, Question, Status, StepReport, Summary};
use crate::failure::Failure;
use crate::plan::Goal;
use crate::run::options::Approval;
use crate::secrets::Secrets;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    InSync,
    Applied,
    Held(Hold),
    Failed,
    Interrupted,
}

#[derive(Clone)]
#[non_exhaustive]
pub struct Ending {
    pub verdict: Verdict,
    /// The changes that were not applied.
    pub held: Vec<Question>,
    /// Of an apply that got as far as its first stage.
    pub summary: Option<Summary>,
    /// The steps that did not succeed.
    pub failures: Vec<StepReport>,
    /// What kept the run from starting.
    pub error: Option<Failure>,
    pub secrets: Secrets,
}

pub(super) async fn run(
    watch: &Watch,
    cause: &Cause,
    within: Option<&BTreeSet<String>>,
    observer: &dyn Observer,
) -> Ending {
    let mut ending = Ending {
        verdict: Verdict::Failed,
        held: Vec::new(),
        summary: None,
        failures: Vec::new(),
        error: None,
        secrets: Secrets::default(),
    };
    match reconcile(watch, cause, within, observer, &mut ending).await {
        Ok(verdict) => ending.verdict = verdict,
        Err(failure) => ending.error = Some(failure),
    }
    if watch.is_stopped() {
        ending.verdict = Verdict::Interrupted;
    }
    ending
}

async fn reconcile(
    watch: &Watch,
    cause: &Cause,
    within: Option<&BTreeSet<String>>,
    observer: &dyn Observer,
    ending: &mut Ending,
) -> Result<Verdict, Failure> {
    let project = watch.load()?;
    ending.secrets = project.secrets().clone();
    let policy = Policy {
        approve: watch.approve,
        is_protected: project.analysis()?.protected_environment().is_some(),
    };
    let mut options = watch.options.clone();
    options.within = within.cloned();

    // A plan takes no lock, and at an interval there is mostly nothing to do. A new source is
    // applied even then, as it may change only what the ledger says.
    if policy.forbids().is_some() || *cause == Cause::Interval {
        let frontend = observer.frontend(project.secrets(), false);
        let preview = project.plan(Goal::Apply, &options, frontend).await?;
        if preview.status != Status::Succeeded {
            ending.failures = preview.failures;
            return Ok(Verdict::Failed);
        }
        if !preview.plan.has_changes() {
            return Ok(Verdict::InSync);
        }
        if let Some(hold) = policy.objects_to_plan(&preview.plan) {
            ending.held.push(Question::Plan(preview.plan));
            return Ok(Verdict::Held(hold));
        }
    }

    let frontend = observer.frontend(project.secrets(), true);
    let approver = Arc::new(Approver::new(policy, frontend));
    let summary = (project.apply(Goal::Apply, Approval::Ask, &options, approver.clone())).await?;
    let holds: Vec<Hold>;
    (holds, ending.held) = approver.take_refusals().into_iter().unzip();
    let has_acted = (summary.steps.iter()).any(|step| matches!(step.outcome, Outcome::Done));
    let verdict = match (summary.status, holds.first()) {
        (Status::Succeeded, _) if has_acted => Verdict::Applied,
        (Status::Succeeded, _) => Verdict::InSync,
        (Status::Unapproved, Some(hold)) => Verdict::Held(*hold),
        _ => Verdict::Failed,
    };
    ending.failures.clone_from(&summary.steps);
    (ending.failures).retain(|step| !matches!(step.outcome, Outcome::Done | Outcome::Unchanged));
    ending.summary = Some(summary).filter(|summary| !summary.steps.is_empty());
    Ok(verdict)
}

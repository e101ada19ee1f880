//! One plan and, if the policy allows it, one apply.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::observer::{Cause, Ending, Observer, Verdict};
use super::policy::{Hold, Policy, PolicyFrontend};
use super::settings::Watch;
use crate::event::{Outcome, Question, Status};
use crate::failure::Failure;
use crate::plan::Goal;
use crate::run::Approval;
use crate::secrets::Secrets;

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

    // At an interval there is mostly nothing to do, so a plan, which takes no lock, comes first.
    // A changed source goes straight to the apply, as it may change only the ledger's records.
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
    let frontend = Arc::new(PolicyFrontend::new(policy, frontend));
    let summary = (project.apply(Goal::Apply, Approval::Ask, &options, frontend.clone())).await?;
    let holds: Vec<Hold>;
    (holds, ending.held) = frontend.take_refusals().into_iter().unzip();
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

//! A job, and how it ended.

use futures::FutureExt;
use futures::future::BoxFuture;
use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::StageAddress;
use stack_hcl_parse::syntax::Diagnostic;

use super::carryover::Carryover;
use crate::data::tunnel::Tunnel;
use crate::event::{Counts, Outcome};
use crate::failure::{Failure, FailureKind};
use crate::plan::{DriftCheck, PendingStage, Round, StagePlan};
use crate::step::Step;

pub(crate) struct Job {
    pub label: Label,
    pub work: BoxFuture<'static, JobResult>,
}

/// How a job is reported.
pub(crate) struct Label {
    pub step: Step,
    pub stage: Option<StageAddress>,
    /// It is in the summary even if all goes well.
    pub is_listed: bool,
}

impl Job {
    /// A job that plans or changes `stage`.
    pub(crate) fn acting(
        step: Step,
        stage: StageAddress,
        work: impl Future<Output = JobResult> + Send + 'static,
    ) -> Self {
        let label = Label {
            step,
            stage: Some(stage),
            is_listed: true,
        };
        Self {
            label,
            work: Box::pin(work),
        }
    }

    /// A job that only reads, for the sake of others.
    pub(crate) fn reading(
        step: Step,
        stage: Option<StageAddress>,
        work: impl Future<Output = JobResult> + Send + 'static,
    ) -> Self {
        let label = Label {
            step,
            stage,
            is_listed: false,
        };
        Self {
            label,
            work: Box::pin(work),
        }
    }

    /// Turns a failure into an unknown value with a reason, unless the job had begun to change something.
    pub(crate) fn tolerant(self) -> Self {
        let step = self.label.step.clone();
        let work = self.work.map(move |result| match result.outcome {
            Outcome::Failed(failure)
                if failure.kind != FailureKind::Interrupted && !result.pending =>
            {
                let reason = failure.diagnostics.first().map(Diagnostic::message);
                let warning = format!(
                    "going on without {}: {}",
                    step.name(),
                    reason.unwrap_or_default()
                );
                step.notice(Diagnostic::warning(warning));
                JobResult {
                    outcome: Outcome::Unchanged,
                    tolerated: Some(failure),
                    ..JobResult::of(Value::unknown())
                }
            }
            _ => result,
        });
        Self {
            work: Box::pin(work),
            ..self
        }
    }
}

pub(crate) struct JobResult {
    pub outcome: Outcome,
    pub value: Value,
    pub plan: Option<StagePlan>,
    /// The stage has changes to apply or, when applying, has just changed.
    pub pending: bool,
    /// In a preview, what later stages learn of those changes.
    pub foreseen: Option<PendingStage>,
    /// The stage does not exist.
    pub absent: bool,
    /// What a look for drift found.
    pub drift: Option<DriftCheck>,

    pub tunnel: Option<Tunnel>,
    /// A failure that only matters if something needs the value.
    pub tolerated: Option<Failure>,
    pub counts: Counts,
    pub rounds: Vec<Round>,
    /// What it adds to the run's.
    pub carryover: Carryover,
}

impl JobResult {
    pub(crate) fn of(value: Value) -> Self {
        Self {
            outcome: Outcome::Done,
            value,
            plan: None,
            pending: false,
            foreseen: None,
            absent: false,
            drift: None,

            tunnel: None,
            tolerated: None,
            counts: Counts::default(),
            rounds: Vec::new(),
            carryover: Carryover::default(),
        }
    }
}

impl From<Failure> for Outcome {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<Failure> for JobResult {
    fn from(failure: Failure) -> Self {
        Self {
            outcome: failure.into(),
            ..Self::of(Value::unknown())
        }
    }
}

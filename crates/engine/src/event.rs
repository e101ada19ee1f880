//! What a run tells whoever is watching it, and what it asks. Nothing in it is a secret.

use std::path::PathBuf;
use std::time::Duration;

use stack_hcl_parse::stack::StageAddress;
use stack_hcl_parse::syntax::Diagnostic;

use crate::failure::Failure;
use crate::graph::StageGraph;
use crate::plan::{Change, ChangeAction, Goal, Plan, Round, StagePlan};

/// Shows a run's events to a person, and asks its questions. Calls come from several threads.
pub trait Frontend: Send + Sync {
    fn event(&self, event: Event);

    /// May block until a person answers. Only one question is open at a time.
    fn ask(&self, question: &Question) -> Answer;
}

#[derive(Clone, Debug)]
#[non_exhaustive]
#[expect(
    clippy::large_enum_variant,
    reason = "the variants are exported, and questions are few"
)]
pub enum Question {
    /// May this plan be applied? The frontend shows it.
    Plan(Plan),
    /// A stage now needs changes that the approved plan did not cover.
    Unapproved {
        plan: StagePlan,
        changes: Vec<Change>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Yes,
    No,
    /// There is no terminal to ask on.
    Nobody,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Phase {
    /// Reading stages as they stand.
    Read,
    Plan,
    Apply,
    Destroy,
}

/// A `step` is the address of a stage instance, a data source or a tunnel.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(
    clippy::large_enum_variant,
    reason = "a released variant cannot be boxed"
)]
pub enum Event {
    /// What the run is about, before its first step.
    RunOpened {
        stack: String,
        environment: String,
        graph: StageGraph,
        parallelism: usize,
    },
    PhaseStarted {
        phase: Phase,
    },
    StepStarted {
        step: String,
        estimate: Option<Duration>,
    },
    /// What the step is busy with, such as `initialising` or `waiting for deployment`.
    Status {
        step: String,
        message: String,
    },
    /// What a stage, or one round of it, is about to apply.
    Applying {
        plan: StagePlan,
    },
    /// Only for a stage that needs more than one round. `number` counts from 1.
    RoundStarted {
        step: String,
        number: usize,
        round: Round,
    },
    Resource {
        step: String,
        address: String,
        action: ChangeAction,
        state: ResourceState,
    },
    /// A line for `-v`: a command line, or a tool's output.
    Output {
        step: String,
        line: String,
    },
    /// The step has spent the last `elapsed` on this. Such periods nest, and the innermost counts.
    Spent {
        step: String,
        activity: Activity,
        elapsed: Duration,
    },
    StepFinished {
        step: String,
        outcome: Outcome,
        elapsed: Duration,
    },
    /// A warning, or news such as who holds the lock.
    Notice {
        step: Option<String>,
        diagnostic: Diagnostic,
    },
}

impl Event {
    /// A warning about the run as a whole. `message` must hold no secret.
    pub(crate) fn warning(message: String) -> Self {
        Self::Notice {
            step: None,
            diagnostic: Diagnostic::warning(message),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Activity {
    /// Fetching sources and charts, and installing modules and providers.
    Init,
    Plan,
    Apply,
    /// For a lock, a probe, a deployment or the next attempt.
    Wait,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ResourceState {
    Started,
    Finished,
    Failed,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Outcome {
    /// Planned or, when applying, changed.
    Done,
    /// Only looked at, for the sake of another step.
    Read,
    Unchanged,
    Failed(Failure),
    /// Not started, because the step `cause` did not succeed.
    Skipped {
        cause: String,
    },
    /// Stopped before a change that was not approved.
    Unapproved,
    /// Not started or not finished, because of a signal or `--fail-fast`.
    Cancelled,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Counts {
    pub create: usize,
    pub update: usize,
    pub replace: usize,
    pub delete: usize,
}

impl Counts {
    #[doc(hidden)]
    pub fn merge(&mut self, other: Self) {
        self.create += other.create;
        self.update += other.update;
        self.replace += other.replace;
        self.delete += other.delete;
    }

    pub fn add(&mut self, changes: &[Change]) {
        for change in changes {
            self.count(change.action);
        }
    }

    #[doc(hidden)]
    pub fn count(&mut self, action: ChangeAction) {
        match action {
            ChangeAction::Create => self.create += 1,
            ChangeAction::Update => self.update += 1,
            ChangeAction::Replace => self.replace += 1,
            ChangeAction::Delete => self.delete += 1,
            _ => {}
        }
    }
}

/// How one step ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StepReport {
    pub step: String,
    /// Set if the step is a stage; a data source, tunnel or local is only listed if it failed.
    pub stage: Option<StageAddress>,
    pub outcome: Outcome,
    /// Its work was only to drop the stage from the ledger.
    pub is_forgotten: bool,
    /// What was applied in full.
    pub counts: Counts,
    /// The Terraform rounds that were applied.
    pub rounds: Vec<Round>,
    /// Since the run began.
    pub started: Duration,
    pub elapsed: Duration,
    pub log: Option<PathBuf>,
}

/// How an apply or a destroy ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Summary {
    pub goal: Goal,
    pub status: Status,
    pub steps: Vec<StepReport>,
    /// The stack's outputs, after a successful apply.
    pub outputs: Vec<(String, stack_hcl_parse::eval::Value)>,
    pub elapsed: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    Succeeded,
    Failed,
    /// Stopped for an approval that was refused or could not be asked for.
    Unapproved,
    Interrupted,
}

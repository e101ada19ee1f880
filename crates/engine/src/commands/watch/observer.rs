//! What a watch reports about each cycle, which is one plan and perhaps one apply.

use std::sync::Arc;
use std::time::Duration;

use super::policy::Hold;
use crate::event::{Frontend, Question, StepReport, Summary};
use crate::failure::Failure;
use crate::secrets::Secrets;

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    Start,
    /// The names of the files, from the stack's folder.
    Edit(Vec<String>),
    Commit,
    Interval,
    Retry,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Cycle {
    /// From 1.
    pub number: u64,
    pub cause: Cause,
    pub commit: Option<String>,
}

/// Is told about the cycles. Each cycle has its own secrets, so that old ones do not pile up.
pub trait Observer: Send + Sync {
    fn started(&self, cycle: &Cycle);
    /// The frontend for one plan or one apply. It is asked no question.
    fn frontend(&self, secrets: &Secrets, applies: bool) -> Arc<dyn Frontend>;
    fn finished(&self, cycle: &Cycle, ending: &Ending, retry_in: Option<Duration>);
    fn fetch_failed(&self, failure: &Failure, retry_in: Duration);
}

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
    /// The summary of an apply that got as far as its first stage.
    pub summary: Option<Summary>,
    /// The steps that did not succeed.
    pub failures: Vec<StepReport>,
    /// What kept the run from starting.
    pub error: Option<Failure>,
    pub secrets: Secrets,
}

//! What a plan hands to the apply.

use serde_json::Value as Json;

use crate::kinds::nomad::api::{JobKey, Submission};
use crate::kinds::nomad::jobspec::FieldPath;
use crate::plan::{ChangeAction, StagePlan};

#[derive(Default)]
pub(crate) struct Ticket {
    pub rollouts: Vec<Rollout>,
    pub purges: Vec<JobKey>,
    /// All that the stage has afterwards.
    pub jobs: Vec<JobKey>,
    /// What the plan showed, for progress.
    pub changes: Vec<(String, ChangeAction)>,
}

pub(crate) struct Rollout {
    pub key: JobKey,
    /// The job's modify index when it was planned; 0 if it was absent.
    pub index: u64,
    /// `None` if the job is as it should be, but not yet healthy.
    pub version: Option<Version>,
    /// For a batch job, what the ledger keeps once it has completed.
    pub digest: Option<String>,
}

pub(crate) struct Version {
    pub job: Json,
    pub sensitive: Vec<FieldPath>,
    pub submission: Submission,
}

impl Ticket {
    /// `None` if it has nothing to do.
    pub(super) fn for_plan(mut self, plan: &StagePlan) -> Option<Self> {
        let changes = plan.changes.iter();
        self.changes = changes.map(|it| (it.address.clone(), it.action)).collect();
        (!self.rollouts.is_empty() || !self.purges.is_empty()).then_some(self)
    }
}

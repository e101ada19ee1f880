//! What a plan hands to the apply.

use serde_json::Value as Json;

use crate::kinds::nomad::api::{Api, JobKey};
use crate::kinds::nomad::jobspec::FieldPath;
use crate::plan::{ChangeAction, StagePlan};

pub(crate) struct Ticket {
    pub key: JobKey,
    /// The job's modify index when it was planned; 0 if it was absent.
    pub index: u64,
    pub action: Action,
    /// What the plan showed, for progress.
    pub changes: Vec<(String, ChangeAction)>,
}

pub(crate) enum Action {
    Register {
        job: Json,
        sensitive: Vec<FieldPath>,
    },
    /// The job is as it should be, but not yet healthy.
    Await,
    Purge,
}

impl Ticket {
    pub(super) fn new(api: &Api, plan: &StagePlan, index: u64, action: Action) -> Self {
        let changes = plan.changes.iter();
        Self {
            key: api.job.clone(),
            index,
            action,
            changes: changes.map(|it| (it.address.clone(), it.action)).collect(),
        }
    }
}

//! Talks to Nomad's HTTP API.

mod client;
pub(super) mod connection;
pub(super) mod replies;

pub(super) use self::client::{Api, JobKey, LiveJob, Submission};
pub(super) use self::connection::Connection;
pub(super) use self::replies::{
    Allocation, Deployment, Diff, DiffKind, Evaluation, FieldDiff, FirstStep, JobPlan, JobState,
    Placement, Registration, TaskState, Versions,
};

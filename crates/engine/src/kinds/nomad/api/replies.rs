//! The few fields of Nomad's replies that we read. A job's own schema stays Nomad's.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};
use serde_json::Value as Json;

/// Go writes an empty list or map as `null`.
fn or_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    from: D,
) -> Result<T, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct JobState {
    #[serde(rename = "Type")]
    pub kind: String,
    pub status: String,
    pub stop: bool,
    /// A deployment of this version has succeeded.
    pub stable: bool,
    pub version: u64,
    pub create_index: u64,
    /// In nanoseconds.
    #[serde(default)]
    pub submit_time: i64,
    pub job_modify_index: u64,
    pub periodic: Option<Json>,
    pub parameterized_job: Option<Json>,
    #[serde(default, deserialize_with = "or_empty")]
    pub task_groups: Vec<GroupState>,
}

impl JobState {
    /// Whether it is periodic or parameterized. Such a job runs nothing itself, and launches others.
    pub(crate) fn is_template(&self) -> bool {
        self.periodic.is_some() || self.parameterized_job.is_some()
    }

    pub(crate) fn runs_to_completion(&self) -> bool {
        matches!(&*self.kind, "batch" | "sysbatch")
    }

    pub(crate) fn runs_on_every_node(&self) -> bool {
        matches!(&*self.kind, "system" | "sysbatch")
    }

    pub(crate) fn total_count(&self) -> usize {
        self.task_groups.iter().map(|group| group.count).sum()
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(crate) struct GroupState {
    pub name: String,
    pub count: usize,
    #[serde(deserialize_with = "or_empty")]
    pub services: Vec<DeclaredService>,
    #[serde(deserialize_with = "or_empty")]
    pub tasks: Vec<TaskServices>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(crate) struct TaskServices {
    #[serde(deserialize_with = "or_empty")]
    pub services: Vec<DeclaredService>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(crate) struct DeclaredService {
    pub name: String,
    pub provider: String,
    pub port_label: String,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct JobStub {
    #[serde(rename = "ID")]
    pub id: String,
    #[serde(rename = "ParentID")]
    pub parent_id: String,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct Versions {
    #[serde(deserialize_with = "or_empty")]
    pub versions: Vec<JobState>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct Registered {
    #[serde(default)]
    pub warnings: String,
    pub job_modify_index: u64,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct JobPlan {
    pub job_modify_index: u64,
    pub diff: Diff,
    #[serde(rename = "FailedTGAllocs", default, deserialize_with = "or_empty")]
    pub unplaced: BTreeMap<String, Placement>,
    #[serde(default)]
    pub warnings: String,
    #[serde(default, deserialize_with = "or_empty")]
    pub annotations: Annotations,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Annotations {
    #[serde(rename = "DesiredTGUpdates", deserialize_with = "or_empty")]
    pub groups: BTreeMap<String, FirstStep>,
    #[serde(rename = "PreemptedAllocs", deserialize_with = "or_empty")]
    pub preempted: Vec<Preempted>,
}

/// How many of a group's allocations get which treatment in the first step of a rollout.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(crate) struct FirstStep {
    pub ignore: u64,
    pub place: u64,
    pub migrate: u64,
    pub stop: u64,
    pub in_place_update: u64,
    pub destructive_update: u64,
    pub canary: u64,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Preempted {
    #[serde(rename = "JobID")]
    pub job: String,
}

/// The difference in a job, a group, a task or an object inside one.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(crate) struct Diff {
    #[serde(rename = "Type")]
    pub kind: DiffKind,
    pub name: String,
    #[serde(deserialize_with = "or_empty")]
    pub fields: Vec<FieldDiff>,
    #[serde(deserialize_with = "or_empty")]
    pub objects: Vec<Diff>,
    #[serde(deserialize_with = "or_empty")]
    pub task_groups: Vec<Diff>,
    #[serde(deserialize_with = "or_empty")]
    pub tasks: Vec<Diff>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub(crate) enum DiffKind {
    #[default]
    None,
    Added,
    Deleted,
    Edited,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct FieldDiff {
    #[serde(rename = "Type")]
    pub kind: DiffKind,
    pub name: String,
    pub old: String,
    pub new: String,
}

/// Why a group found no node.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(crate) struct Placement {
    pub nodes_evaluated: u64,
    #[serde(deserialize_with = "or_empty")]
    pub class_filtered: BTreeMap<String, u64>,
    #[serde(deserialize_with = "or_empty")]
    pub constraint_filtered: BTreeMap<String, u64>,
    #[serde(deserialize_with = "or_empty")]
    pub dimension_exhausted: BTreeMap<String, u64>,
    #[serde(deserialize_with = "or_empty")]
    pub quota_exhausted: Vec<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(crate) struct Evaluation {
    pub status: String,
    pub status_description: String,
    pub triggered_by: String,
    pub create_index: u64,
    #[serde(rename = "FailedTGAllocs", deserialize_with = "or_empty")]
    pub unplaced: BTreeMap<String, Placement>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(crate) struct Deployment {
    #[serde(rename = "ID")]
    pub id: String,
    pub status: String,
    pub status_description: String,
    pub job_version: u64,
    pub job_create_index: u64,
    pub create_index: u64,
    #[serde(deserialize_with = "or_empty")]
    pub task_groups: BTreeMap<String, GroupProgress>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(crate) struct GroupProgress {
    pub auto_promote: bool,

    pub promoted: bool,
    pub desired_canaries: usize,
    pub desired_total: usize,
    pub healthy_allocs: usize,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(crate) struct Allocation {
    #[serde(rename = "ID")]
    pub id: String,
    pub name: String,
    #[serde(rename = "NodeID")]
    pub node_id: String,
    pub node_name: String,
    pub task_group: String,
    pub job_version: u64,
    pub create_index: u64,
    pub desired_status: String,
    pub client_status: String,
    pub deployment_status: Option<DeploymentStatus>,
    #[serde(deserialize_with = "or_empty")]
    pub task_states: BTreeMap<String, TaskState>,
    /// Only when the allocation is read by itself.
    pub allocated_resources: Option<Json>,
}

impl Allocation {
    pub(crate) fn has_ended(&self) -> bool {
        !matches!(&*self.client_status, "pending" | "running")
    }

    pub(crate) fn is_wanted(&self) -> bool {
        self.desired_status == "run"
    }

    pub(crate) fn is_unhealthy(&self) -> bool {
        let status = self.deployment_status.as_ref();
        matches!(&*self.client_status, "failed" | "lost")
            || status.is_some_and(|status| status.healthy == Some(false))
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(crate) struct DeploymentStatus {
    pub healthy: Option<bool>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(crate) struct TaskState {
    pub state: String,
    pub failed: bool,
    pub restarts: u64,
    #[serde(deserialize_with = "or_empty")]
    pub events: Vec<TaskEvent>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(crate) struct TaskEvent {
    #[serde(rename = "Type")]
    pub kind: String,
    pub display_message: String,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct Registration {
    pub service_name: String,
    #[serde(rename = "AllocID")]
    pub allocation: String,
    pub address: String,
    pub port: i64,
}

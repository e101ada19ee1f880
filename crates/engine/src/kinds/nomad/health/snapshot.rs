//! How one version of a job is doing. The job's status and its latest deployment cannot tell: a
//! batch job is `dead` whether it failed or not, and after an auto-revert all looks well.

use std::collections::BTreeMap;

use super::placement::{self, NO_NODE};
use crate::failure::Failure;
use crate::kinds::nomad::api::{Allocation, Api, Deployment, Evaluation, JobState};

#[derive(Default)]
pub(crate) struct Snapshot {
    pub job: Option<JobState>,
    pub evaluations: Vec<Evaluation>,
    pub deployments: Vec<Deployment>,
    pub allocations: Vec<Allocation>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Health {
    Healthy,
    /// All of it runs, but there is no deployment to say whether it stays up.
    Running,
    Pending {
        done: usize,
        status: String,
    },
    /// The reasons.
    Unplaced(Vec<String>),
    /// The canaries of this deployment are healthy.
    AwaitsPromotion(String),
    /// Completes "job `x` …".
    Failed(String),
}

impl Snapshot {
    /// Evaluations are read first, so that the results of a complete one are among the rest.
    pub(crate) async fn take(api: &Api) -> Result<Self, Failure> {
        Ok(Self {
            evaluations: api.list("evaluations").await?,
            job: api.read().await?.map(|job| job.state),
            deployments: api.list("deployments").await?,
            allocations: api.list("allocations").await?,
        })
    }

    pub(crate) fn health_of(&self, ours: &JobState) -> Health {
        let job = self.job.as_ref();
        let Some(job) = job.filter(|job| job.create_index == ours.create_index) else {
            return Health::Failed("was purged by someone else".to_owned());
        };
        let deployment = self.deployment_of(ours);
        if let Some(deployment) = deployment.filter(|deployment| deployment.status == "failed") {
            return Health::Failed(deployment_failure(deployment));
        }
        if job.stop {
            return Health::Failed("was stopped by someone else".to_owned());
        }
        // The deployment of a system job that fits on no node is "successful".
        if ours.runs_on_every_node()
            && job.version == ours.version
            && !ours.is_template()
            && let Some(health) = self.scheduling(ours)
        {
            return health;
        }
        let has_succeeded = match deployment {
            Some(deployment) => deployment.status == "successful",
            None => job.stable && job.version == ours.version,
        };
        if has_succeeded
            && job.status == "dead"
            && job.total_count() > 0
            && !ours.runs_on_every_node()
        {
            return Health::Failed(
                "is dead: its allocations have ended, and are not rescheduled".to_owned(),
            );
        }
        if has_succeeded {
            return Health::Healthy;
        }
        if job.version != ours.version {
            return Health::Failed(format!(
                "went on to version {} before version {} was healthy",
                job.version, ours.version
            ));
        }
        if ours.is_template() {
            return Health::Healthy;
        }
        if let Some(health) = self.scheduling(ours) {
            return health;
        }
        match deployment {
            Some(deployment) => deployment_health(deployment),
            None if ours.runs_to_completion() => self.batch_health(job),
            None => self.health_without_deployment(job),
        }
    }

    fn deployment_of(&self, ours: &JobState) -> Option<&Deployment> {
        let deployments = self.deployments.iter().filter(|deployment| {
            deployment.job_version == ours.version
                && deployment.job_create_index == ours.create_index
        });
        deployments.max_by_key(|deployment| deployment.create_index)
    }

    fn evaluations_of(&self, ours: &JobState) -> impl Iterator<Item = &Evaluation> + Clone {
        let since = ours.job_modify_index;
        self.evaluations
            .iter()
            .filter(move |evaluation| evaluation.create_index >= since)
    }

    /// `None` once the scheduler has placed everything.
    fn scheduling(&self, ours: &JobState) -> Option<Health> {
        let evaluations = self.evaluations_of(ours);
        let is_pending = |trigger: &str| {
            let mut pending = evaluations.clone().filter(|one| one.status == "pending");
            pending.any(|evaluation| evaluation.triggered_by == trigger)
        };
        if is_pending("job-register") || is_pending("job-scaling") {
            return Some(Health::Pending {
                done: 0,
                status: "waiting for the scheduler".to_owned(),
            });
        }
        let is_blocked = evaluations.clone().any(|one| one.status == "blocked");
        if is_blocked || is_pending("queued-allocs") || self.is_on_no_node(ours) {
            let failed = evaluations.filter(|evaluation| !evaluation.unplaced.is_empty());
            let reasons = match failed.max_by_key(|one| one.create_index) {
                Some(latest) => placement::reasons(&latest.unplaced),
                None => vec![NO_NODE.to_owned()],
            };
            return Some(Health::Unplaced(reasons));
        }
        let last = evaluations.max_by_key(|evaluation| evaluation.create_index)?;
        let why = &last.status_description;
        (last.status == "failed").then(|| Health::Failed(format!("could not be scheduled: {why}")))
    }

    /// The latest allocation in each slot: an earlier one has been rescheduled or replaced.
    pub(crate) fn current_allocations(&self, job: &JobState) -> Vec<&Allocation> {
        let mut allocations: Vec<_> = self.allocations.iter().collect();
        allocations.sort_by_key(|allocation| allocation.create_index);
        let slots = allocations.into_iter().map(|allocation| {
            let node = job.runs_on_every_node().then_some(&allocation.node_id);
            ((&allocation.name, node), allocation)
        });
        slots.collect::<BTreeMap<_, _>>().into_values().collect()
    }

    fn batch_health(&self, job: &JobState) -> Health {
        let mut ours = self.current_allocations(job);
        ours.retain(|allocation| allocation.job_version == job.version);
        let complete = ours.iter().filter(|it| it.client_status == "complete");
        let done = complete.count();
        let has_ended = job.status == "dead"
            || (job.runs_on_every_node() && ours.iter().all(|one| one.has_ended()));
        if !has_ended {
            let status = format!("{done} of {} allocations complete", ours.len());
            return Health::Pending { done, status };
        }
        match ours.iter().filter(|it| it.is_unhealthy()).count() {
            0 => Health::Healthy,
            failed => Health::Failed(format!("failed in {failed} of {} allocations", ours.len())),
        }
    }

    /// With `max_parallel = 0` or a count of 0 there is no deployment, and old ones are garbage-collected.
    fn health_without_deployment(&self, job: &JobState) -> Health {
        let mut wanted = self.current_allocations(job);
        wanted
            .retain(|allocation| allocation.is_wanted() && allocation.client_status != "complete");
        let failed = wanted
            .iter()
            .filter(|one| one.job_version == job.version && one.is_unhealthy());
        if let failed @ 1.. = failed.count() {
            let all = wanted.len();
            return Health::Failed(format!("is unhealthy in {failed} of {all} allocations"));
        }
        let is_up = |allocation: &&&Allocation| {
            let mut tasks = allocation.task_states.values();
            allocation.job_version == job.version
                && allocation.client_status == "running"
                && !tasks.any(|task| task.state == "pending" && task.restarts > 0)
        };
        let done = wanted.iter().filter(is_up).count();
        let total = if job.runs_on_every_node() {
            wanted.len()
        } else {
            job.total_count()
        };
        let is_scheduling = self.evaluations_of(job).any(|one| one.status == "pending");
        let is_outdated = |one: &&Allocation| one.job_version != job.version && !one.has_ended();
        if total == 0 {
            Health::Healthy
        } else if done >= total {
            Health::Running
        } else if !is_scheduling && wanted.iter().any(is_outdated) {
            Health::Failed(format!(
                "still runs an earlier version than {}",
                job.version
            ))
        } else {
            Health::Pending {
                done,
                status: format!("{done} of {total} allocations running"),
            }
        }
    }

    /// A system job that no node suits gets no blocked evaluation, and may get no reasons. One
    /// group that runs is enough, as the others may be for nodes of another sort.
    fn is_on_no_node(&self, job: &JobState) -> bool {
        let is_placed = |group: &str| {
            let mut allocations = self.allocations.iter().filter(|it| it.task_group == group);
            allocations
                .any(|one| one.job_version == job.version || (one.is_wanted() && !one.has_ended()))
        };
        // A finished sysbatch job loses its allocations along with its evaluations.
        let is_collected = job.runs_to_completion() && self.evaluations_of(job).next().is_none();
        let mut groups = job.task_groups.iter();
        job.runs_on_every_node()
            && !is_collected
            && job.total_count() > 0
            && !groups.any(|group| is_placed(&group.name))
    }
}

fn deployment_failure(deployment: &Deployment) -> String {
    let (version, description) = (deployment.job_version, &deployment.status_description);
    let outcome = match description.contains("- rolling back") {
        true => ", and Nomad reverted it",
        false => "",
    };
    format!("did not become healthy at version {version}{outcome} ({description})")
}

fn deployment_health(deployment: &Deployment) -> Health {
    if deployment.status == "cancelled" {
        let why = &deployment.status_description;
        return Health::Failed(format!("had its deployment cancelled ({why})"));
    }
    let groups = deployment.task_groups.values();
    let mut canaries = Vec::from_iter(groups.clone());
    canaries.retain(|group| group.desired_canaries > 0 && !group.promoted);
    // Nomad only promotes by itself if every group with canaries asks for it.
    if deployment.status == "running"
        && canaries.iter().any(|group| !group.auto_promote)
        && canaries
            .iter()
            .all(|group| group.healthy_allocs >= group.desired_canaries)
    {
        return Health::AwaitsPromotion(deployment.id.clone());
    }
    let done = groups.clone().map(|group| group.healthy_allocs).sum();
    let total: usize = groups.map(|group| group.desired_total).sum();
    let status = match &*deployment.status {
        "running" if canaries.is_empty() => format!("{done} of {total} allocations healthy"),
        "running" => "waiting for the canaries".to_owned(),
        other => format!("the deployment is {other}"),
    };
    Health::Pending { done, status }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kinds::nomad::api::replies::GroupState;

    fn job(kind: &str, status: &str, version: u64) -> JobState {
        let task_groups = vec![GroupState {
            count: 1,
            ..GroupState::default()
        }];
        JobState {
            kind: kind.into(),
            status: status.into(),
            version,
            task_groups,
            ..JobState::default()
        }
    }

    fn allocation(create_index: u64, job_version: u64, status: &str) -> Allocation {
        let (client_status, desired_status) = (status.into(), "run".into());
        Allocation {
            create_index,
            job_version,
            client_status,
            desired_status,
            ..Allocation::default()
        }
    }

    fn health(job: JobState, allocations: Vec<Allocation>) -> Health {
        Snapshot {
            job: Some(job.clone()),
            allocations,
            ..Snapshot::default()
        }
        .health_of(&job)
    }

    #[test]
    fn a_batch_job_that_succeeds_when_rescheduled_has_succeeded() {
        let tries = vec![allocation(2, 0, "complete"), allocation(1, 0, "failed")];
        assert_eq!(health(job("batch", "dead", 0), tries), Health::Healthy);
        let waiting = health(job("batch", "pending", 0), vec![allocation(1, 0, "failed")]);
        assert!(matches!(waiting, Health::Pending { .. }));
    }

    #[test]
    fn a_failed_deployment_is_seen_after_it_was_garbage_collected() {
        let stuck = health(
            job("service", "running", 3),
            vec![allocation(1, 2, "running")],
        );
        assert_eq!(
            stuck,
            Health::Failed("still runs an earlier version than 3".into())
        );
    }

    #[test]
    fn a_later_version_does_not_stand_in_for_ours() {
        let successful = Deployment {
            status: "successful".into(),
            job_version: 2,
            ..Deployment::default()
        };
        let snapshot = Snapshot {
            job: Some(job("service", "running", 2)),
            deployments: vec![successful],
            ..Snapshot::default()
        };
        assert!(matches!(
            snapshot.health_of(&job("service", "running", 1)),
            Health::Failed(_)
        ));
    }
}

//! Waiting for a job to be healthy, or to be gone.

use std::time::{Duration, Instant};

use stack_hcl_parse::syntax::{Diagnostic, Span};

use super::diagnosis;
use super::snapshot::{Health, Snapshot};
use crate::event::Activity;
use crate::failure::{Failure, FailureKind};
use crate::kinds::nomad::api::{Allocation, Api, JobState};
use crate::step::Step;
use crate::system::durations::duration_text;

/// Longer than Nomad's default progress deadline, so that Nomad fails and reverts the deployment first.
const WITHOUT_PROGRESS: Duration = Duration::from_secs(15 * 60);
/// Nomad itself waits for a node for ever. One that is just joining needs a few seconds.
const WITHOUT_PLACEMENT: Duration = Duration::from_secs(10);
const WITHOUT_ANSWER: Duration = Duration::from_secs(30);
/// With no deployment to judge it, how long a job must run without a restart.
const STEADY: Duration = Duration::from_secs(3);

pub(crate) struct Waiter<'a> {
    step: &'a Step,
    api: &'a Api,
    span: &'a Span,
    /// The stage's `timeout` replaces our own limits, and ends `Step::sleep`.
    has_timeout: bool,
    started: Instant,
    progressed: Instant,
    answered: Instant,
    status: String,
}

impl<'a> Waiter<'a> {
    pub(crate) fn new(step: &'a Step, api: &'a Api, span: &'a Span, has_timeout: bool) -> Self {
        let now = Instant::now();
        Self {
            step,
            api,
            span,
            has_timeout,
            started: now,
            progressed: now,
            answered: now,
            status: String::new(),
        }
    }

    pub(crate) async fn until_healthy(
        mut self,
        ours: &JobState,
        promote: bool,
    ) -> Result<(), Failure> {
        let _timed = self.step.stopwatch(Activity::Wait);
        let mut snapshot = Snapshot::default();
        match self.follow(ours, promote, &mut snapshot).await {
            Err(failure) if self.is_out_of_time(&failure) => {
                let detail =
                    diagnosis::describe(self.api, &snapshot.allocations, ours.version).await;
                Err(self.gave_up(&failure, "is not healthy", &detail))
            }
            result => result,
        }
    }

    /// Until the allocations of these jobs, which have been stopped, have ended.
    pub(crate) async fn until_ended(mut self, jobs: &[Api]) -> Result<(), Failure> {
        for job in jobs {
            match self.drain(job).await {
                Err(failure) if self.is_out_of_time(&failure) => {
                    return Err(self.gave_up(&failure, "has not stopped", ""));
                }
                result => result?,
            }
        }
        Ok(())
    }

    async fn follow(
        &mut self,
        ours: &JobState,
        promote: bool,
        snapshot: &mut Snapshot,
    ) -> Result<(), Failure> {
        let id = &self.api.job.id;
        let mut most_done = 0;
        let mut unplaced_since = None;
        let mut running_since = None;
        loop {
            let Some(latest) = self.tolerate_outage(Snapshot::take(self.api).await)? else {
                self.pause().await?;
                continue;
            };
            *snapshot = latest;
            let health = snapshot.health_of(ours);
            let current = snapshot.current_allocations(ours);
            if !matches!(health, Health::Unplaced(_)) {
                unplaced_since = None;
            }
            let tasks = current
                .iter()
                .flat_map(|allocation| allocation.task_states.values());
            let restarts: u64 = tasks.map(|task| task.restarts).sum();
            running_since.take_if(|(_, seen)| health != Health::Running || *seen != restarts);

            let status = match health {
                Health::Healthy => return Ok(()),
                Health::Running => {
                    let (since, _) = running_since.get_or_insert((Instant::now(), restarts));
                    if since.elapsed() >= STEADY {
                        return Ok(());
                    }
                    "running; checking that it stays up".to_owned()
                }
                Health::Pending { done, status } => {
                    if done > most_done {
                        (most_done, self.progressed) = (done, Instant::now());
                    }
                    match diagnosis::first_problem(&current, ours.version) {
                        Some(problem) => format!("{status}; {problem}"),
                        None => status,
                    }
                }
                Health::Unplaced(reasons) => {
                    let since = *unplaced_since.get_or_insert_with(Instant::now);
                    if self.is_past(since, WITHOUT_PLACEMENT) {
                        return Err(self
                            .error(format!("job `{id}` cannot be placed"))
                            .with_detail(reasons.join("\n"))
                            .with_help("mend the job or add a node, then apply again; set `timeout` to wait longer")
                            .into());
                    }
                    format!("cannot be placed: {}", reasons.join("; "))
                }
                Health::AwaitsPromotion(deployment) if promote => {
                    self.promote(&deployment, ours).await?;
                    "promoting the canaries".to_owned()
                }
                Health::AwaitsPromotion(deployment) => return Err(self.unpromoted(&deployment)),
                Health::Failed(what) => {
                    let error = self.error(format!("job `{id}` {what}"));
                    let detail =
                        diagnosis::describe(self.api, &snapshot.allocations, ours.version).await;
                    return Err(error
                        .with_detail(detail)
                        .with_help("mend the cause, then apply again")
                        .into());
                }
            };
            self.report(status);
            self.pause().await?;
        }
    }

    async fn drain(&mut self, job: &Api) -> Result<(), Failure> {
        loop {
            if let Some(allocations) =
                self.tolerate_outage(job.list::<Allocation>("allocations").await)?
            {
                match allocations.iter().filter(|one| !one.has_ended()).count() {
                    0 => return Ok(()),
                    1 => self.report("waiting for 1 allocation to end".to_owned()),
                    left => self.report(format!("waiting for {left} allocations to end")),
                }
            }
            self.pause().await?;
        }
    }

    async fn promote(&self, deployment: &str, ours: &JobState) -> Result<(), Failure> {
        let Err(refusal) = self.api.promote(deployment).await else {
            return Ok(());
        };
        // Someone else may have promoted or failed it in the meantime.
        match Snapshot::take(self.api).await?.health_of(ours) {
            Health::AwaitsPromotion(_) => Err(refusal),
            _ => Ok(()),
        }
    }

    /// A leader election or a dropped connection does not end a wait.
    fn tolerate_outage<T>(&mut self, answer: Result<T, Failure>) -> Result<Option<T>, Failure> {
        match answer {
            Ok(answer) => {
                self.answered = Instant::now();
                Ok(Some(answer))
            }
            Err(failure)
                if failure.kind == FailureKind::Unreachable
                    && self.answered.elapsed() < WITHOUT_ANSWER =>
            {
                self.report("Nomad does not answer; trying again".to_owned());
                Ok(None)
            }
            Err(failure) => Err(failure),
        }
    }

    fn report(&mut self, status: String) {
        if status != self.status {
            self.step.status(&status);
            self.step.log(&status);
            self.status = status;
        }
    }

    fn is_past(&self, since: Instant, limit: Duration) -> bool {
        !self.has_timeout && since.elapsed() >= limit
    }

    async fn pause(&self) -> Result<(), Failure> {
        if self.is_past(self.progressed, WITHOUT_PROGRESS) {
            let limit = duration_text(WITHOUT_PROGRESS);
            return Err(Diagnostic::error(format!("no progress for {limit}")).into());
        }
        let pause = self.started.elapsed() / 20;
        self.step
            .sleep(pause.clamp(Duration::from_millis(150), Duration::from_secs(2)))
            .await
    }

    fn is_out_of_time(&self, failure: &Failure) -> bool {
        failure.kind != FailureKind::Interrupted
            && (self.step.is_overdue() || self.is_past(self.progressed, WITHOUT_PROGRESS))
    }

    fn error(&self, message: String) -> Diagnostic {
        Diagnostic::error(message).at(self.span, "")
    }

    fn gave_up(&self, limit: &Failure, state: &str, detail: &str) -> Failure {
        let limit = limit.diagnostics.first();
        let limit = limit.map_or("timed out", Diagnostic::message);
        self.error(format!("job `{}` {state}: {limit}", self.api.job.id))
            .with_detail(format!("last seen: {}\n{detail}", self.status).trim_end())
            .with_help("Nomad carries on, and the next run waits again; `timeout` sets how long")
            .into()
    }

    fn unpromoted(&self, deployment: &str) -> Failure {
        let job = &self.api.job;
        self.error(format!("job `{}` has healthy canaries that wait for promotion", job.id))
            .with_help(format!(
                "set `promote = true`, or run `nomad deployment promote -namespace={} {deployment}`; then apply again",
                job.namespace
            ))
            .into()
    }
}

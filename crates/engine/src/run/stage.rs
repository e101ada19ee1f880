//! Drives one stage instance: plan, hold against the approval, apply, wait until it is ready.

use std::sync::Arc;
use std::time::Instant;

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::{StageAddress, StageConfig};
use stack_hcl_parse::syntax::{Diagnostic, Diagnostics};

use super::Run;
use super::approval::CLOCK_TICK;
use super::first_plan::Earlier;
use super::holder::{self, AnyDriver};
use super::values::Wake;
use super::walk::{Finding, Job};
use crate::event::{Event, Outcome};
use crate::failure::{Failure, FailureKind};
use crate::kinds::Occupant;
use crate::kinds::terraform::Scope;
use crate::kinds::{Applied, Observed, Planned, Situation};
use crate::ledger::Identity;
use crate::plan::{Deferred, Goal, StageAction, StagePlan};
use crate::step::Step;
use crate::step::ready;
use crate::system::sync::locked;

pub(super) struct StageWork {
    pub run: Arc<Run>,
    pub step: Step,
    pub config: StageConfig,
    pub goal: Goal,
    pub situation: Situation,
    pub scope: Scope,
    pub wake: Wake,
    pub depends_on: Vec<StageAddress>,
    /// Of the Terraform stages in `depends_on`, which it may read from their states.
    pub earlier_outputs: Value,
    pub each: Option<Value>,
    /// It comes from a `removed` block.
    pub removed: bool,
    pub interleaved: bool,
    pub notes: Vec<String>,
    /// From the driver of the latest plan.
    pub memos: Vec<(&'static str, Option<serde_json::Value>)>,
    /// Of what that driver last saw in the stage's place.
    pub identity: Option<Identity>,
}

impl StageWork {
    /// Reads the stage as it stands.
    pub(super) fn observe(self, must_exist: bool) -> Job {
        self.into_job(false, move |work| async move {
            let address = &work.config.address;
            let was_applied = work
                .run
                .record(address)
                .is_some_and(|record| record.applied_at.is_some());
            match work.driver(work.step.clone()).observe().await {
                Ok(Observed::Present(value)) => Finding::of(value),
                // A module may have no resources and no outputs at all.
                Ok(Observed::Absent(value))
                    if must_exist && was_applied && !value.is_wholly_known() =>
                {
                    Finding::of(value)
                }
                Ok(_) if must_exist => Failure::from(
                    Diagnostic::error(format!(
                        "{address} is not selected, and has not been applied"
                    ))
                    .at(&work.config.span, "")
                    .with_help("apply it first, or add --with-dependencies"),
                )
                .into(),
                Ok(Observed::Absent(value)) => Finding {
                    absent: true,
                    ..Finding::of(value)
                },
                Ok(Observed::Unknown) => Finding::of(Value::unknown()),
                Err(failure) if work.went_with_its_server(&failure) => Finding {
                    absent: true,
                    ..Finding::of(Value::unknown())
                },
                Err(failure) => failure.into(),
            }
        })
    }

    /// Brings the stage to its goal or, in a preview, plans that.
    pub(super) fn converge(self, preview: bool) -> Job {
        self.into_job(true, move |mut work| async move {
            let mut finding = Finding::of(Value::unknown());
            for attempt in 1.. {
                let result = if work.goal == Goal::Apply && work.run.looks_for_drift() {
                    work.inspect(&mut finding).await
                } else if preview {
                    work.preview(&mut finding).await
                } else {
                    work.apply(&mut finding).await
                };
                let Err(failure) = result else { break };
                if let Err(failure) = work.wait_to_retry(attempt, failure).await {
                    finding.outcome = failure.into();
                    break;
                }
            }
            finding
        })
    }

    fn into_job<F: Future<Output = Finding> + Send + 'static>(
        self,
        listed: bool,
        work: impl FnOnce(Self) -> F,
    ) -> Job {
        Job {
            step: self.step.clone(),
            stage: Some(self.config.address.clone()),
            listed,
            work: Box::pin(work(self)),
        }
    }

    pub(super) fn driver(&self, step: Step) -> Box<dyn AnyDriver> {
        holder::driver(
            step,
            &self.config,
            self.situation.clone(),
            self.scope.clone(),
        )
    }

    async fn preview(&mut self, finding: &mut Finding) -> Result<(), Failure> {
        let previewed = self
            .first_plan(self.step.with_deadline(self.config.timeout))
            .await?;
        let Planned { plan, value, .. } = &previewed.planned;
        finding.pending = plan.action.is_pending();
        finding.value = value.clone();
        finding.plan = Some(plan.clone());
        self.keep_preview(previewed);
        Ok(())
    }

    async fn apply(&mut self, finding: &mut Finding) -> Result<(), Failure> {
        let began = Instant::now();
        let step = self.step.with_deadline(self.config.timeout);
        let Earlier {
            mut driver,
            mut planned,
            inventory,
            ..
        } = self.first_plan(step.clone()).await?;
        let result = self.apply_rounds(&mut *driver, &mut planned, finding).await;
        self.note_what_is_kept(&*driver);
        // Whatever came of it, the tool is no longer at work.
        let stopped = if matches!(result, Ok(true)) {
            Ok(())
        } else {
            self.record_stop(finding.pending).await
        };
        if !result? {
            finding.outcome = Outcome::Unapproved;
            return stopped;
        }
        finding.outcome = if finding.pending {
            Outcome::Done
        } else {
            Outcome::Unchanged
        };
        let took = finding.pending.then(|| began.elapsed());
        let fingerprint = self.fingerprint(&mut *driver, inventory).await;
        self.record_success(planned.place.as_ref(), &finding.value, took, fingerprint)
            .await?;
        if self.goal == Goal::Apply && self.scope.early.is_none() {
            let env = self.config.env.known().cloned().unwrap_or_default();
            if let Err(failure) = ready::wait(&step, &self.config.ready, &env).await {
                self.record_stop(true).await?;
                return Err(failure);
            }
        }
        Ok(())
    }

    fn note_what_is_kept(&mut self, driver: &dyn AnyDriver) {
        self.memos = driver.memos();
        self.identity = driver.occupant().map(|found| found.identity);
    }

    /// `false` if it stopped for approval.
    async fn apply_rounds(
        &mut self,
        driver: &mut dyn AnyDriver,
        planned: &mut Planned<()>,
        finding: &mut Finding,
    ) -> Result<bool, Failure> {
        let run = Arc::clone(&self.run);
        loop {
            if run.approver.finds_other_values(&planned.plan) {
                self.step.sleep(CLOCK_TICK).await?;
                let again = driver.plan(self.goal).await;
                let first =
                    std::mem::replace(planned, self.complete(again, driver.occupant()).await?);
                run.approver.open_what_varies(&first.plan, &planned.plan);
            }
            if !run.approver.allows(&planned.plan).await {
                return Ok(false);
            }
            let plan = &planned.plan.masked(self.step.secrets());
            if planned.ticket.is_none() {
                break;
            }
            self.note_what_is_kept(driver);
            self.record_start(planned.place.as_ref()).await?;
            if let Some(round) = plan.rounds.first() {
                let number = *locked(&run.rounds_applied)
                    .entry(plan.address.clone())
                    .and_modify(|n| *n += 1)
                    .or_insert(1);
                if number > 1 || !round.targets.is_empty() {
                    run.emit(Event::RoundStarted {
                        step: self.step.name().to_owned(),
                        number,
                        round: round.clone(),
                    });
                }
            }
            run.emit(Event::Applying { plan: plan.clone() });
            finding.pending = true;
            let applied = driver.apply().await?;
            self.note_replaced(&planned.plan);
            finding.counts.add(&plan.changes);
            finding.rounds.extend(plan.rounds.first().cloned());
            match applied {
                Applied::Done(value) => {
                    finding.value = value;
                    return Ok(true);
                }
                Applied::More => {
                    let next = driver.plan(self.goal).await;
                    *planned = self.complete(next, driver.occupant()).await?;
                }
            }
        }
        if planned.plan.action.is_pending() {
            return Err(self.cannot_go_on(&planned.plan));
        }
        finding.value = planned.value.clone();
        Ok(true)
    }

    /// Checks a driver's plan against the rest of the run, and adds what the run knows.
    pub(super) async fn complete(
        &self,
        planned: Result<Planned<()>, Failure>,
        found: Option<Occupant>,
    ) -> Result<Planned<()>, Failure> {
        let mut planned = match planned {
            Err(failure)
                if failure.kind == FailureKind::Unreachable
                    && !self.situation.waits_for.is_empty() =>
            {
                self.deferred_by(&failure)
            }
            Err(failure) if self.goal == Goal::Destroy && self.went_with_its_server(&failure) => {
                self.blank(StageAction::None)
            }
            planned => planned?,
        };
        if self.goal == Goal::Destroy && planned.plan.action.is_pending() {
            let is_out_of_reach = planned.ticket.is_none() && self.situation.waits_for.is_empty();
            if is_out_of_reach
                && self.wake.absent
                && self.run.record(&self.config.address).is_none()
                && planned.plan.changes.is_empty()
            {
                planned = self.blank(StageAction::None);
            } else if is_out_of_reach {
                return Err(self.cannot_go_on(&planned.plan));
            } else {
                self.check_prevent_destroy()?;
            }
        }
        self.check_place(&mut planned, found.as_ref()).await?;
        self.step.secrets().add_value(&planned.value);
        planned
            .plan
            .resolved
            .extend(planned.place.clone().unwrap_or_default());
        planned.plan.depends_on = self.depends_on.clone();
        planned.plan.notes.extend(self.notes.iter().cloned());
        planned.plan.terms.root.clone_from(&self.run.shared.root);
        planned
            .plan
            .terms
            .tunnels
            .clone_from(&self.situation.tunnels);
        Ok(planned)
    }

    fn blank(&self, action: StageAction) -> Planned<()> {
        let plan = StagePlan::new(self.config.address.clone(), action);
        Planned {
            plan,
            value: Value::unknown(),
            place: None,
            ticket: None,
        }
    }

    fn deferred_by(&self, failure: &Failure) -> Planned<()> {
        let mut planned = self.blank(StageAction::Deferred);
        let address = self.config.address.to_string();
        planned.plan.deferred.push(Deferred {
            address,
            waits_for: self.situation.waits_for.clone(),
        });
        planned.plan.notes.extend(
            failure
                .diagnostics
                .first()
                .map(|why| format!("cannot be planned yet: {why}")),
        );
        planned
    }

    /// A server that does not answer proves nothing. But a stage cannot outlive what it was built on,
    /// and the ledger has no record of this one.
    fn went_with_its_server(&self, failure: &Failure) -> bool {
        failure.kind == FailureKind::Unreachable
            && self.wake.absent
            && self.run.record(&self.config.address).is_none()
    }

    fn check_prevent_destroy(&self) -> Result<(), Failure> {
        let address = &self.config.address;
        if let Some(guard) = &self.run.analysis.outer_guards.prevent_destroy {
            return Err(guard.clone().into());
        }
        let recorded = self.removed
            && self
                .run
                .record(address)
                .is_some_and(|record| record.prevent_destroy);
        if !self.config.prevent_destroy && !recorded {
            return Ok(());
        }
        Err(Diagnostic::error(format!(
            "{address} would be destroyed, but has `prevent_destroy` set"
        ))
        .at(&self.config.span, "")
        .with_help(if recorded {
            "put its block back with `prevent_destroy = false`, apply, and then remove it"
        } else {
            "set `prevent_destroy = false`, or leave the stage out with --only"
        })
        .into())
    }

    fn cannot_go_on(&self, plan: &StagePlan) -> Failure {
        let address = &self.config.address;
        let blocks = self.run.analysis.context.stack().blocks();
        let gained_keys = address.key.is_none()
            && blocks
                .iter()
                .any(|block| *block.address() == address.block() && block.has_for_each());
        let (verb, help) = match self.goal {
            Goal::Destroy if gained_keys => (
                "destroyed",
                "it was applied before its block had `for_each`: give it one of the keys with a `moved` block, or destroy it first".to_owned(),
            ),
            Goal::Apply => (
                "applied",
                "apply the stages that it reads from first, or add --with-dependencies".to_owned(),
            ),
            Goal::Destroy => (
                "destroyed",
                format!("restore what its arguments come from or, if its server is gone, give it up with `{}`", self.situation.forget_command),
            ),
        };
        let mut lines: Vec<String> = plan.notes.clone();
        let unknown = self.config.arguments.unknown_paths();
        lines.extend((!unknown.is_empty()).then(|| format!("not known: {}", unknown.join(", "))));
        let error = Diagnostic::error(format!(
            "{address} cannot be {verb}, as a value that it needs is not known"
        ));
        let mut diagnostics = Diagnostics::from(
            error
                .at(&self.config.span, "")
                .with_detail(lines.join("\n"))
                .with_help(help),
        );
        diagnostics.extend(
            self.wake
                .troubles
                .values()
                .flat_map(|trouble| trouble.diagnostics.clone()),
        );
        diagnostics.into()
    }

    /// Hands the failure back if the stage's `retry` block does not allow another attempt.
    async fn wait_to_retry(&mut self, attempt: u32, failure: Failure) -> Result<(), Failure> {
        let text = failure.text();
        let Some(retry) = self.config.retry.as_ref().filter(|retry| {
            let matches =
                retry.on.is_empty() || retry.on.iter().any(|pattern| pattern.is_match(&text));
            matches && attempt < retry.attempts && failure.kind != FailureKind::Interrupted
        }) else {
            return Err(failure);
        };
        let why = failure
            .diagnostics
            .first()
            .map(Diagnostic::message)
            .unwrap_or_default();
        let message = format!(
            "attempt {attempt} of {} failed, so it is tried again: {why}",
            retry.attempts
        );
        self.step.notice(Diagnostic::warning(message));
        self.step.sleep(retry.delay).await
    }
}

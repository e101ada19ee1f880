//! The one loop that runs jobs as the scheduler says, and reports how each ended.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::BoxFuture;
use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::{BlockAddress, StageAddress};
use stack_hcl_parse::syntax::Diagnostic;
use tokio::task::JoinSet;

use super::Run;
use super::merge::{merge_plans, merge_reports};
use crate::data::tunnel::Tunnel;
use crate::event::{Counts, Event, Outcome, StepReport};
use crate::failure::{Failure, FailureKind};
use crate::graph::schedule::{Effect, End, Input, Scheduler};
use crate::plan::{Round, StagePlan};
use crate::step::Step;

pub(super) struct Job {
    pub step: Step,
    pub stage: Option<StageAddress>,
    /// Listed in the summary even if all goes well.
    pub listed: bool,
    pub work: BoxFuture<'static, Finding>,
}

impl Job {
    /// Turns a failure into an unknown value with a reason, unless the job had begun to change something.
    pub(super) fn tolerant(self) -> Self {
        let step = self.step.clone();
        let work = self.work.map(move |finding| match finding.outcome {
            Outcome::Failed(failure)
                if failure.kind != FailureKind::Interrupted && !finding.pending =>
            {
                let reason = failure
                    .diagnostics
                    .first()
                    .map(Diagnostic::message)
                    .unwrap_or_default();
                step.notice(Diagnostic::warning(format!(
                    "going on without {}: {reason}",
                    step.name()
                )));
                Finding {
                    outcome: Outcome::Unchanged,
                    trouble: Some(failure),
                    ..Finding::of(Value::unknown())
                }
            }
            _ => finding,
        });
        Self {
            work: Box::pin(work),
            ..self
        }
    }
}

/// What a job found or did.
pub(super) struct Finding {
    pub outcome: Outcome,
    pub value: Value,
    pub plan: Option<StagePlan>,
    /// The stage has changes to apply or, when applying, has just changed.
    pub pending: bool,
    /// The stage does not exist.
    pub absent: bool,
    pub tunnel: Option<Tunnel>,
    /// A failure that only matters if something needs the value.
    pub trouble: Option<Failure>,
    pub counts: Counts,
    pub rounds: Vec<Round>,
}

impl Finding {
    pub(super) fn of(value: Value) -> Self {
        Self {
            outcome: Outcome::Done,
            value,
            plan: None,
            pending: false,
            absent: false,
            tunnel: None,
            trouble: None,
            counts: Counts::default(),
            rounds: Vec::new(),
        }
    }
}

impl From<Failure> for Outcome {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<Failure> for Finding {
    fn from(failure: Failure) -> Self {
        Self {
            outcome: failure.into(),
            ..Self::of(Value::unknown())
        }
    }
}

/// Work ahead of need, for a slot that no job wants.
pub(super) struct Errand {
    /// The stage whose job will wait for it, and then needs no second slot.
    pub stage: Option<StageAddress>,
    pub work: BoxFuture<'static, Option<Sighting>>,
}

/// What an errand saw of one instance as it stands.
pub(super) struct Sighting {
    pub node: usize,
    pub job: usize,
    pub value: Option<Value>,
}

pub(super) trait Walker {
    fn expand(&mut self, node: usize) -> Result<Vec<Job>, Failure>;

    /// The findings are in the order of the jobs; `None` if the node did not succeed.
    fn close(&mut self, node: usize, findings: Option<Vec<Finding>>);

    fn errand(&mut self) -> Option<Errand> {
        None
    }

    fn sighted(&mut self, _: Sighting) {}

    /// Whether the summary should say that the node was not reached.
    fn acts_on(&self, node: usize) -> bool;

    /// Where the node's entries go in a plan or a summary.
    fn position(&self, node: usize) -> usize {
        node
    }
}

#[derive(Default)]
pub(super) struct Walked {
    pub plans: Vec<StagePlan>,
    pub reports: Vec<StepReport>,
}

struct Started {
    node: usize,
    job: usize,
    step: Step,
    stage: Option<StageAddress>,
    listed: bool,
    at: Instant,
}

struct Walk<'a, W> {
    run: &'a Run,
    walker: &'a mut W,
    queued: HashMap<(usize, usize), Job>,
    findings: BTreeMap<usize, BTreeMap<usize, Finding>>,
    /// The first step of each node that did not succeed.
    culprits: HashMap<usize, String>,
    plans: BTreeMap<(usize, usize), StagePlan>,
    reports: BTreeMap<(usize, usize), StepReport>,
}

pub(super) async fn walk(
    run: &Run,
    dependencies: &[Vec<usize>],
    walker: &mut impl Walker,
) -> Walked {
    let mut scheduler = Scheduler::new(
        dependencies,
        &costs(run),
        run.options.parallelism,
        run.options.fail_fast,
    );
    let interrupts = &run.shared.host.interrupts;
    let mut walk = Walk {
        run,
        walker,
        queued: HashMap::new(),
        findings: BTreeMap::new(),
        culprits: HashMap::new(),
        plans: BTreeMap::new(),
        reports: BTreeMap::new(),
    };
    let (mut tasks, mut running) = (JoinSet::new(), HashMap::new());
    // With the stage of each errand that holds a slot.
    let (mut errands, mut borrowers) = (JoinSet::new(), HashMap::new());
    let mut stopped = interrupts.count() > 0;
    let mut effects =
        VecDeque::from(scheduler.handle(if stopped { Input::Stop } else { Input::Begin }));
    loop {
        while let Some(effect) = effects.pop_front() {
            match effect {
                Effect::Expand { node } => effects.extend(scheduler.handle(walk.expand(node))),
                Effect::Start { node, job } => {
                    if let Some(Job {
                        step,
                        stage,
                        listed,
                        work,
                    }) = walk.queued.remove(&(node, job))
                    {
                        let borrowed =
                            borrowers.extract_if(|_, own| stage.is_some() && *own == stage);
                        for _ in borrowed {
                            effects.extend(scheduler.handle(Input::SlotReturned));
                        }
                        let estimate = stage.as_ref().and_then(|stage| run.last_duration(stage));
                        run.emit(Event::StepStarted {
                            step: step.name().to_owned(),
                            estimate,
                        });
                        running.insert(
                            tasks.spawn(work).id(),
                            Started {
                                node,
                                job,
                                step,
                                stage,
                                listed,
                                at: Instant::now(),
                            },
                        );
                    }
                }
                Effect::Cancel { node, job } => walk.cancel(node, job),
                Effect::Close { node, end } => walk.close(node, end),
            }
        }
        while scheduler.has_spare_slot()
            && let Some(Errand { stage, work }) = walk.walker.errand()
        {
            scheduler.borrow_slot();
            borrowers.insert(errands.spawn(work).id(), stage);
        }
        if tasks.is_empty() && errands.is_empty() {
            break;
        }
        let joined = tokio::select! {
                    biased;
                    () = interrupts.raised(), if !stopped => {
                        stopped = true;
                        effects.extend(scheduler.handle(Input::Stop));
                        continue;
                    }
                    Some(joined) = tasks.join_next_with_id() => joined,
        Some(joined) = errands.join_next_with_id() => {
                        let (id, sighting) = joined.unwrap_or_else(|error| (error.id(), None));
                        sighting.into_iter().for_each(|it| walk.walker.sighted(it));
                        if borrowers.remove(&id).is_some() {
                            effects.extend(scheduler.handle(Input::SlotReturned));
                        }
                        continue;
                    }
        };
        let (id, finding) = joined.unwrap_or_else(|error| {
            (
                error.id(),
                Failure::from(Diagnostic::error(format!(
                    "a fault in stack itself: {error}"
                )))
                .into(),
            )
        });
        if let Some(started) = running.remove(&id) {
            effects.extend(scheduler.handle(walk.finish(started, finding)));
        }
    }
    Walked {
        plans: merge_plans(walk.plans.into_values()),
        reports: merge_reports(walk.reports.into_values()),
    }
}

/// Milliseconds for each node: what its slowest instance last took, else a guess.
fn costs(run: &Run) -> Vec<u64> {
    let mut slowest: HashMap<BlockAddress, f64> = HashMap::new();
    for (stage, record) in run.shared.ledger.records().iter() {
        let seconds = slowest.entry(stage.block()).or_default();
        *seconds = seconds.max(record.seconds.unwrap_or_default());
    }
    (0..run.analysis.graph.nodes.len())
        .map(|node| match run.block(node).address() {
            stage @ BlockAddress::Stage(..) => {
                (slowest.get(stage).unwrap_or(&0.0).max(1.0) * 1000.0) as u64
            }
            _ => 1,
        })
        .collect()
}

impl<W: Walker> Walk<'_, W> {
    fn expand(&mut self, node: usize) -> Input {
        match self.walker.expand(node) {
            Ok(jobs) => {
                let count = jobs.len();
                self.queued.extend(
                    jobs.into_iter()
                        .enumerate()
                        .map(|(job, work)| ((node, job), work)),
                );
                Input::Expanded { node, jobs: count }
            }
            Err(failure) => {
                self.culprits
                    .insert(node, self.run.block(node).address().to_string());
                self.report_block(node, failure.masked(&self.run.shared.secrets).into());
                Input::ExpansionFailed { node }
            }
        }
    }

    fn finish(&mut self, started: Started, mut finding: Finding) -> Input {
        let Started {
            node,
            job,
            step,
            stage,
            listed,
            at,
        } = started;
        let secrets = &self.run.shared.secrets;
        secrets.add_value(&finding.value);
        let outcome = match std::mem::replace(&mut finding.outcome, Outcome::Done) {
            Outcome::Failed(failure) if failure.kind == FailureKind::Interrupted => {
                Outcome::Cancelled
            }
            Outcome::Failed(failure) => Failure {
                log: step.log_path(),
                ..failure.masked(secrets)
            }
            .into(),
            outcome => outcome,
        };
        let succeeded = matches!(outcome, Outcome::Done | Outcome::Unchanged);
        let outcome = if succeeded && !listed {
            Outcome::Read
        } else {
            outcome
        };
        let report = StepReport {
            counts: finding.counts,
            rounds: std::mem::take(&mut finding.rounds),
            started: at.duration_since(self.run.began),
            elapsed: at.elapsed(),
            log: step.log_path(),
            ..self.blank_report(step.name().to_owned(), stage, outcome)
        };
        if !succeeded {
            self.culprits
                .entry(node)
                .or_insert_with(|| report.step.clone());
        }
        self.report((node, job), report, listed || !succeeded);
        self.plans.extend(
            finding
                .plan
                .take()
                .map(|plan| ((self.walker.position(node), job), plan)),
        );
        self.findings.entry(node).or_default().insert(job, finding);
        Input::JobEnded { node, succeeded }
    }

    fn cancel(&mut self, node: usize, job: usize) {
        if let Some(Job {
            step,
            stage,
            listed,
            ..
        }) = self.queued.remove(&(node, job))
        {
            self.report(
                (node, job),
                self.blank_report(step.name().to_owned(), stage, Outcome::Cancelled),
                listed,
            );
        }
    }

    fn close(&mut self, node: usize, end: End) {
        let findings = self
            .findings
            .remove(&node)
            .unwrap_or_default()
            .into_values()
            .collect();
        self.walker
            .close(node, (end == End::Succeeded).then_some(findings));
        match end {
            End::Skipped { cause } if self.walker.acts_on(node) => {
                let cause = self.culprits.get(&cause).cloned();
                self.report_block(
                    node,
                    cause.map_or(Outcome::Cancelled, |cause| Outcome::Skipped { cause }),
                );
            }
            End::Cancelled if self.walker.acts_on(node) => {
                self.report_block(node, Outcome::Cancelled)
            }
            _ => {}
        }
    }

    /// For a node whose instances were never worked out.
    fn report_block(&mut self, node: usize, outcome: Outcome) {
        let block = self.run.block(node).address();
        let stage = super::expand::stage_of(block);
        let step = stage
            .as_ref()
            .map_or_else(|| block.to_string(), StageAddress::to_string);
        self.report((node, 0), self.blank_report(step, stage, outcome), true);
    }

    fn blank_report(
        &self,
        step: String,
        stage: Option<StageAddress>,
        outcome: Outcome,
    ) -> StepReport {
        let started = self.run.began.elapsed();
        let (counts, rounds) = Default::default();
        StepReport {
            step,
            stage,
            outcome,
            counts,
            rounds,
            started,
            elapsed: Duration::ZERO,
            log: None,
        }
    }

    fn report(&mut self, (node, job): (usize, usize), report: StepReport, listed: bool) {
        let StepReport {
            step,
            outcome,
            elapsed,
            ..
        } = report.clone();
        self.run.emit(Event::StepFinished {
            step,
            outcome,
            elapsed,
        });
        if listed {
            self.reports
                .insert((self.walker.position(node), job), report);
        }
    }
}

/// All that went wrong in a walk that has no summary of its own.
pub(super) fn failure_of(run: &Run, reports: Vec<StepReport>) -> Option<Failure> {
    if run.shared.host.interrupts.count() > 0 {
        return Some(Failure::interrupted());
    }
    let failures = reports
        .into_iter()
        .filter_map(|report| match report.outcome {
            Outcome::Failed(failure) => Some(failure),
            _ => None,
        });
    failures.reduce(|mut first, next| {
        first.diagnostics.extend(next.diagnostics);
        first
    })
}

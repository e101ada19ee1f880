//! The one loop that runs jobs as the scheduler says, and reports how each ended.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::{BlockAddress, StageAddress};
use stack_hcl_parse::syntax::Diagnostic;
use tokio::task::JoinSet;

use super::merge::{merge_plans, merge_reports};
use crate::event::{Event, Outcome, StepReport};
use crate::failure::{Failure, FailureKind};
use crate::graph::schedule::{Effect, End, Input, Scheduler};
use crate::graph::{Edges, NodeId, NodeMap};
use crate::plan::{DriftCheck, PendingStage, StageAction, StagePlan};
use crate::run::context::run::Run;
use crate::run::job::result::{Job, JobResult, Label};

/// One job of a node, by its position among the node's jobs.
pub(crate) type JobId = (NodeId, usize);

/// Speculative work, for a slot that no job wants.
pub(crate) struct SpareWork {
    /// The stage whose job will wait for it, and then needs no second slot.
    pub stage: Option<StageAddress>,
    pub work: BoxFuture<'static, Option<Observation>>,
}

/// The value of one instance as it stands; `None` if it is absent or could not be read.
pub(crate) struct Observation {
    pub job: JobId,
    pub value: Option<Value>,
}

/// Decides what the jobs of each node are.
pub(crate) trait Walker {
    fn expand(&mut self, node: NodeId) -> Result<Vec<Job>, Failure>;

    /// The results are those of the jobs that ran, in their order.
    fn close(&mut self, node: NodeId, succeeded: bool, results: Vec<JobResult>);

    fn spare_work(&mut self) -> Option<SpareWork>;

    fn observed(&mut self, observation: Observation);

    /// Whether the summary should say that the node was not reached.
    fn acts_on(&self, node: NodeId) -> bool;

    /// Where the node's entries go in a plan or a summary.
    fn rank(&self, node: NodeId) -> usize;
}

#[derive(Default)]
pub(crate) struct Walked {
    pub plans: Vec<StagePlan>,
    pub reports: Vec<StepReport>,
    pub drift: BTreeMap<StageAddress, DriftCheck>,
}

struct Started {
    job: JobId,
    label: Label,
    at: Instant,
}

/// The bookkeeping of one walk.
struct Walk<'a, W> {
    run: &'a Run,
    walker: &'a mut W,
    queued: HashMap<JobId, Job>,
    results: BTreeMap<NodeId, BTreeMap<usize, JobResult>>,
    /// The first step of each node that did not succeed.
    first_failures: HashMap<NodeId, String>,
    /// These two are by the node's rank, and the job's position.
    plans: BTreeMap<(usize, usize), StagePlan>,
    reports: BTreeMap<(usize, usize), StepReport>,
    drift: BTreeMap<StageAddress, DriftCheck>,
}

pub(crate) async fn walk(run: &Run, order: &Edges, walker: &mut impl Walker) -> Walked {
    let options = &run.options;
    let mut scheduler = Scheduler::new(order, costs(run), options.parallelism, options.fail_fast);
    let mut walk = Walk {
        run,
        walker,
        queued: HashMap::new(),
        results: BTreeMap::new(),
        first_failures: HashMap::new(),
        plans: BTreeMap::new(),
        reports: BTreeMap::new(),
        drift: BTreeMap::new(),
    };
    let (mut jobs, mut running) = (JoinSet::new(), HashMap::new());
    // With the stage of each piece of spare work that holds a slot.
    let (mut spare, mut borrowers) = (JoinSet::new(), HashMap::new());
    let mut stopped = run.is_interrupted();
    let mut effects =
        VecDeque::from(scheduler.handle(if stopped { Input::Stop } else { Input::Begin }));
    loop {
        while let Some(effect) = effects.pop_front() {
            match effect {
                Effect::Expand { node } => effects.extend(scheduler.handle(walk.expand(node))),
                Effect::Start { node, job } => {
                    let Some(Job { label, work }) = walk.queued.remove(&(node, job)) else {
                        continue;
                    };
                    for _ in
                        borrowers.extract_if(|_, own| label.stage.is_some() && *own == label.stage)
                    {
                        effects.extend(scheduler.handle(Input::SlotReturned));
                    }
                    let started = walk.start((node, job), label);
                    running.insert(jobs.spawn(work).id(), started);
                }
                Effect::Cancel { node, job } => walk.cancel((node, job)),
                Effect::Close { node, end } => walk.close(node, end),
            }
        }
        while scheduler.has_spare_slot()
            && let Some(SpareWork { stage, work }) = walk.walker.spare_work()
        {
            scheduler.borrow_slot();
            borrowers.insert(spare.spawn(work).id(), stage);
        }
        if jobs.is_empty() && spare.is_empty() {
            break;
        }
        let input = tokio::select! {
            biased;
            () = run.shared.host.interrupts.raised(), if !stopped => {
                stopped = true;
                Some(Input::Stop)
            }
            Some(joined) = jobs.join_next_with_id() => {
                let (id, result) = joined.unwrap_or_else(|error| {
                    let fault = Diagnostic::error(format!("a fault in stack itself: {error}"));
                    (error.id(), Failure::from(fault).into())
                });
                running.remove(&id).map(|started| walk.finish(started, result))
            }
            Some(joined) = spare.join_next_with_id() => {
                let (id, observation) = joined.unwrap_or_else(|error| (error.id(), None));
                observation.into_iter().for_each(|it| walk.walker.observed(it));
                borrowers.remove(&id).map(|_| Input::SlotReturned)
            }
        };
        effects.extend(input.into_iter().flat_map(|input| scheduler.handle(input)));
    }
    Walked {
        plans: merge_plans(walk.plans.into_values()),
        reports: merge_reports(walk.reports.into_values()),
        drift: walk.drift,
    }
}

/// The report of a step that has done nothing.
pub(crate) fn blank_report(
    run: &Run,
    step: String,
    stage: Option<StageAddress>,
    outcome: Outcome,
) -> StepReport {
    StepReport {
        step,
        stage,
        outcome,
        is_forgotten: false,
        counts: Default::default(),
        rounds: Vec::new(),
        started: run.began.elapsed(),
        elapsed: Duration::ZERO,
        log: None,
    }
}

/// Milliseconds for each node: what its slowest instance last took, else a guess.
fn costs(run: &Run) -> NodeMap<u64> {
    let mut slowest: HashMap<BlockAddress, f64> = HashMap::new();
    for (stage, record) in run.shared.ledger.records().iter() {
        let seconds = slowest.entry(stage.block()).or_default();
        *seconds = seconds.max(record.seconds.unwrap_or_default());
    }
    run.graph().map(|node| match run.graph().address(node) {
        stage @ BlockAddress::Stage(..) => {
            (slowest.get(stage).unwrap_or(&0.0).max(1.0) * 1000.0) as u64
        }
        _ => 1,
    })
}

impl<W: Walker> Walk<'_, W> {
    fn expand(&mut self, node: NodeId) -> Input {
        match self.walker.expand(node) {
            Ok(jobs) => {
                let count = jobs.len();
                self.queued
                    .extend((0..count).map(|job| (node, job)).zip(jobs));
                Input::Expanded { node, jobs: count }
            }
            Err(failure) => {
                self.first_failures
                    .insert(node, self.run.graph().address(node).to_string());
                self.report_block(node, failure.masked(&self.run.shared.secrets).into());
                Input::ExpansionFailed { node }
            }
        }
    }

    fn start(&self, job: JobId, label: Label) -> Started {
        let record = label
            .stage
            .as_ref()
            .and_then(|it| self.run.shared.ledger.record(it));
        self.run.emit(Event::StepStarted {
            step: label.step.name().to_owned(),
            estimate: record.and_then(|record| Duration::try_from_secs_f64(record.seconds?).ok()),
        });
        Started {
            job,
            label,
            at: Instant::now(),
        }
    }

    fn finish(&mut self, Started { job, label, at }: Started, mut result: JobResult) -> Input {
        let (
            Label {
                step,
                stage,
                is_listed,
            },
            (node, position),
        ) = (label, job);
        let secrets = &self.run.shared.secrets;
        secrets.add_value(&result.value);
        let succeeded = matches!(result.outcome, Outcome::Done | Outcome::Unchanged);
        let outcome = match std::mem::replace(&mut result.outcome, Outcome::Done) {
            Outcome::Failed(failure) if failure.kind == FailureKind::Interrupted => {
                Outcome::Cancelled
            }
            Outcome::Failed(failure) => Outcome::Failed(Failure {
                log: step.log_path(),
                ..failure.masked(secrets)
            }),
            _ if succeeded && !is_listed => Outcome::Read,
            outcome => outcome,
        };
        self.drift.extend(stage.clone().zip(result.drift.take()));
        let report = StepReport {
            is_forgotten: (result.plan.as_ref()).is_some_and(|it| it.action == StageAction::Forget),
            counts: result.counts,
            rounds: std::mem::take(&mut result.rounds),
            started: at.duration_since(self.run.began),
            elapsed: at.elapsed(),
            log: step.log_path(),
            ..blank_report(self.run, step.name().to_owned(), stage, outcome)
        };
        if !succeeded {
            self.first_failures
                .entry(node)
                .or_insert_with(|| report.step.clone());
        }
        self.report(job, report, is_listed || !succeeded);
        if let Some(plan) = result.plan.take() {
            result.foreseen = result.pending.then(|| PendingStage {
                address: plan.address.clone(),
                effects: Arc::clone(&plan.facts.effects),
            });
            self.plans.insert((self.walker.rank(node), position), plan);
        }
        self.results
            .entry(node)
            .or_default()
            .insert(position, result);
        Input::JobEnded { node, succeeded }
    }

    fn cancel(&mut self, job: JobId) {
        if let Some(Job { label, .. }) = self.queued.remove(&job) {
            let report = blank_report(
                self.run,
                label.step.name().to_owned(),
                label.stage,
                Outcome::Cancelled,
            );
            self.report(job, report, label.is_listed);
        }
    }

    fn close(&mut self, node: NodeId, end: End) {
        let results = self.results.remove(&node).unwrap_or_default();
        self.walker
            .close(node, end == End::Succeeded, results.into_values().collect());
        let cause = match end {
            End::Skipped { cause } => self.first_failures.get(&cause).cloned(),
            End::Cancelled => None,
            End::Succeeded | End::Failed => return,
        };
        if self.walker.acts_on(node) {
            self.report_block(
                node,
                cause.map_or(Outcome::Cancelled, |cause| Outcome::Skipped { cause }),
            );
        }
    }

    /// For a node whose instances were never worked out.
    fn report_block(&mut self, node: NodeId, outcome: Outcome) {
        let graph = self.run.graph();
        let stage = graph.stage(node);
        let step = (stage.as_ref())
            .map_or_else(|| graph.address(node).to_string(), StageAddress::to_string);
        self.report(
            (node, 0),
            blank_report(self.run, step, stage, outcome),
            true,
        );
    }

    fn report(&mut self, (node, position): JobId, report: StepReport, is_listed: bool) {
        self.run.emit(Event::StepFinished {
            step: report.step.clone(),
            outcome: report.outcome.clone(),
            elapsed: report.elapsed,
        });
        if is_listed {
            self.reports
                .insert((self.walker.rank(node), position), report);
        }
    }
}

//! Plans every selected stage, and changes nothing.

use std::collections::BTreeMap;
use std::sync::Arc;

use petgraph::algo::has_path_connecting;
use stack_hcl_parse::stack::StageAddress;

use super::context::removal::{self, Leaving};
use super::context::run::Run;
use super::job::carryover::Carryover;
use super::job::mode::Mode;
use super::stage::policy;
use super::teardown;
use super::walk::dispatch::{Walked, blank_report};
use super::walk::forward::{self, Pass};
use super::walk::merge::merge_reports;
use super::walk::roles;
use crate::event::{Event, Outcome, Phase, Status, StepReport};
use crate::failure::Failure;
use crate::plan::{DriftCheck, Goal, Plan, Sends, StageAction, StagePlan};
use crate::secrets::Secrets;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Preview {
    /// The stages that could be planned.
    pub plan: Plan,
    /// The steps that failed or that a policy refused, and those that were skipped because of them.
    pub failures: Vec<StepReport>,
    pub status: Status,
}

impl Preview {
    /// As it may leave the engine.
    pub(crate) fn masked(mut self, secrets: &Secrets) -> Self {
        (self.plan.stages.iter_mut()).for_each(|stage| *stage = stage.masked(secrets));
        self
    }
}

/// What a preview found has to go, by when the apply removes it.
#[derive(Default)]
pub(super) struct Removals {
    /// These go before anything else changes.
    pub first: Leaving,
    /// A dependent's keys are not known yet, so some of its instances may have to go before these.
    pub last: Leaving,
}

pub(super) struct Previewed {
    pub preview: Preview,
    pub removals: Removals,
    drift: BTreeMap<StageAddress, DriftCheck>,
}

pub(crate) async fn preview(run: &Arc<Run>, goal: Goal) -> Result<Preview, Failure> {
    let previewed = walk(run, goal, &Mode::Preview, &mut Carryover::default()).await?;
    Ok(previewed.preview)
}

/// A preview, with what each stage would send.
pub(crate) async fn preview_documents(
    run: &Arc<Run>,
) -> Result<(Preview, BTreeMap<StageAddress, Sends>), Failure> {
    let mut carryover = Carryover::default();
    let previewed = walk(run, Goal::Apply, &Mode::Preview, &mut carryover).await?;
    Ok((previewed.preview, carryover.documents))
}

/// A failed step for each of `plans` that a policy refuses.
pub(super) fn refusals(run: &Run, plans: &[StagePlan]) -> Vec<StepReport> {
    let report = |plan: &StagePlan| {
        let outcome = policy::refusal(run, plan)?
            .masked(&run.shared.secrets)
            .into();
        let stage = plan.address.clone();
        Some(blank_report(run, stage.to_string(), Some(stage), outcome))
    };
    plans.iter().filter_map(report).collect()
}

/// A preview against the stages as they stand, with the drift that was found in each.
pub(crate) async fn preview_for_drift(
    run: &Arc<Run>,
) -> Result<(Preview, BTreeMap<StageAddress, DriftCheck>), Failure> {
    let previewed = walk(run, Goal::Apply, &Mode::Drift, &mut Carryover::default()).await?;
    Ok((previewed.preview, previewed.drift))
}

pub(super) async fn walk(
    run: &Arc<Run>,
    goal: Goal,
    mode: &Mode,
    carryover: &mut Carryover,
) -> Result<Previewed, Failure> {
    run.emit(Event::PhaseStarted { phase: Phase::Plan });
    let (
        Walked {
            plans: mut stages,
            mut reports,
            drift,
        },
        removals,
    ) = match goal {
        Goal::Apply => of_apply(run, mode, carryover).await,
        Goal::Destroy => (
            teardown::of_selection(run, mode, carryover).await?,
            Removals::default(),
        ),
    };
    let found_something = goal == Goal::Apply
        && (stages.iter())
            .any(|stage| matches!(stage.action, StageAction::None | StageAction::Update));
    stages.extend(removal::orphans(run));
    reports.extend(refusals(run, &stages));
    let status = run.status(&reports);
    reports.retain(|report| !matches!(report.outcome, Outcome::Done | Outcome::Unchanged));
    let notes = [
        removal::missing_ledger(run, found_something),
        carryover.caveat(),
        run.refresh_caveat(),
    ];
    let plan = Plan {
        stack: run.shared.stack_name.clone(),
        environment: run.shared.environment.clone(),
        goal,
        stages,
        notes: notes.into_iter().flatten().collect(),
    };
    let preview = Preview {
        plan,
        failures: reports,
        status,
    };
    Ok(Previewed {
        preview,
        removals,
        drift,
    })
}

async fn of_apply(run: &Arc<Run>, mode: &Mode, carryover: &mut Carryover) -> (Walked, Removals) {
    let graph = run.graph();
    let (reached, mut walked) = forward::walk(
        run,
        Pass::Converge(mode),
        roles::of_selection(run),
        carryover,
    )
    .await;
    carryover.keys_are_checked = true;
    let mut leaving = reached.leaving;
    let removed = teardown::of_leaving(run, &leaving, mode, carryover).await;
    removal::retain(&mut leaving, |_, stage| {
        run.records.has(stage)
            || (removed.plans.iter()).any(|it| it.address == *stage && it.action.is_pending())
    });
    let mut undecided = run.selection.nodes();
    undecided.retain(|node| !reached.found.contains_key(node) && !run.records_at(*node).is_empty());
    let edges = teardown::with_recorded_edges(run);
    let (last, first) = (leaving.into_iter()).partition(|(node, _)| {
        (undecided.iter()).any(|open| has_path_connecting(&edges, *node, *open, None))
    });

    for plan in removed.plans {
        // A stage that runs before a destroy may be listed already.
        match walked
            .plans
            .iter_mut()
            .find(|listed| listed.address == plan.address)
        {
            Some(listed) if listed.action.is_pending() => {}
            Some(listed) => *listed = plan,
            None => walked.plans.push(plan),
        }
    }
    let first_parts: BTreeMap<_, _> = (graph.ids().rev())
        .filter_map(|node| Some((graph.stage(node)?.block(), node)))
        .collect();
    (walked.plans).sort_by_cached_key(|plan| first_parts.get(&plan.address.block()).copied());
    walked.reports = merge_reports(walked.reports.into_iter().chain(removed.reports));
    walked.drift.extend(removed.drift);
    (walked, Removals { first, last })
}

//! Destroys stages: reads what they need in the usual order, then walks the graph backwards.

mod backward;
mod dependents;

use std::sync::Arc;

use stack_hcl_parse::stack::{BlockAddress, Purpose, StageAddress};

use self::backward::Extent;
pub(super) use self::backward::with_recorded_edges;
use super::context::removal::{self, Leaving};
use super::context::run::Run;
use super::job::carryover::Carryover;
use super::job::mode::Mode;
use super::stage::jobs;
use super::walk::dispatch::{Walked, blank_report};
use super::walk::forward::{self, Pass};
use super::walk::merge::merge_reports;
use super::walk::roles::{Role, Roles, with_reads};
use crate::event::{Event, Outcome, StepReport};
use crate::failure::Failure;
use crate::graph::{NodeId, NodeSet};
use crate::kinds;
use crate::kinds::kind::BeforeDestroy;

/// Destroys every selected stage.
pub(super) async fn of_selection(
    run: &Arc<Run>,
    mode: &Mode,
    carryover: &mut Carryover,
) -> Result<Walked, Failure> {
    let nodes = run.selection.nodes();
    dependents::check_destroy(run, &without_forgotten(run, &nodes), carryover).await?;
    let mut walked = forget_orphans(run, mode).await;
    if (walked.reports.iter()).all(|report| matches!(report.outcome, Outcome::Done)) {
        let rest = tear_down(run, &nodes, Extent::Selection, mode, carryover).await;
        walked.plans.extend(rest.plans);
        walked.reports.extend(rest.reports);
    }
    Ok(walked)
}

/// An orphan is no node of the graph, so no walk comes to it.
async fn forget_orphans(run: &Arc<Run>, mode: &Mode) -> Walked {
    let mut walked = Walked::default();
    for orphan in removal::orphans_given_up(run) {
        let step = orphan.to_string();
        run.emit(Event::StepStarted {
            step: step.clone(),
            estimate: None,
        });
        let result = jobs::forget(run, &orphan, mode, true).work.await;
        let report = StepReport {
            is_forgotten: true,
            ..blank_report(run, step.clone(), Some(orphan), result.outcome)
        };
        run.emit(Event::StepFinished {
            step,
            outcome: report.outcome.clone(),
            elapsed: report.elapsed,
        });
        walked.plans.extend(result.plan);
        walked.reports.push(report);
    }
    walked
}

/// Removes what an apply found that the stack file no longer wants.
pub(super) async fn of_leaving(
    run: &Arc<Run>,
    leaving: &Leaving,
    mode: &Mode,
    carryover: &mut Carryover,
) -> Walked {
    let Some(first) = leaving.values().flatten().next() else {
        return Walked::default();
    };
    if let Err(refusals) = dependents::check_removal(run, leaving) {
        let outcome = Failure::from(refusals).masked(&run.shared.secrets).into();
        let report = blank_report(
            run,
            first.address.to_string(),
            Some(first.address.clone()),
            outcome,
        );
        return Walked {
            reports: vec![report],
            ..Walked::default()
        };
    }
    let nodes = leaving.keys().copied().collect();
    tear_down(run, &nodes, Extent::Leaving(leaving), mode, carryover).await
}

/// A stage that is only forgotten stays as it is, so nothing has to run or go before it.
fn without_forgotten(run: &Run, nodes: &NodeSet) -> NodeSet {
    let is_destroyed = |node: &NodeId| !run.selection.only_forgets(*node);
    nodes.iter().copied().filter(is_destroyed).collect()
}

async fn tear_down(
    run: &Arc<Run>,
    nodes: &NodeSet,
    extent: Extent<'_>,
    mode: &Mode,
    carryover: &mut Carryover,
) -> Walked {
    let roles = roles(run, nodes, extent, carryover).await;
    let (reached, mut before) =
        forward::walk(run, Pass::BeforeDestroy(mode), roles, carryover).await;
    before.plans.retain(|plan| plan.action.is_pending());
    before
        .reports
        .retain(|report| !matches!(report.outcome, Outcome::Unchanged));
    if !before
        .reports
        .iter()
        .all(|report| matches!(report.outcome, Outcome::Done))
    {
        return before;
    }
    let Walked {
        mut plans,
        mut reports,
        ..
    } = backward::walk(run, nodes, extent, mode, reached, carryover).await;
    // A disabled stage that was only looked for, and not found, needs no entry.
    let last_parts = run.graph().last_parts();
    let was_sought = |stage: &StageAddress| {
        (last_parts.get(&stage.block())).is_some_and(|node| removal::may_be_left_over(run, *node))
    };
    plans.retain(|plan| plan.action.is_pending() || !was_sought(&plan.address));
    reports.retain(|it| {
        !(matches!(it.outcome, Outcome::Unchanged) && it.stage.as_ref().is_some_and(was_sought))
    });
    before.plans.extend(plans);
    before.reports = merge_reports(before.reports.into_iter().chain(reports));
    before
}

/// What has to be read, or run, before `nodes` can be destroyed.
async fn roles(
    run: &Arc<Run>,
    nodes: &NodeSet,
    extent: Extent<'_>,
    carryover: &mut Carryover,
) -> Roles {
    let graph = run.graph();
    let mut roles = graph.map(|_| Role::Skip);
    for &node in nodes {
        let skips_inputs = matches!(graph.address(node), BlockAddress::Stage(kind, _) if !kinds::traits(*kind).needs_inputs_to_destroy);
        let needed = (graph.references(node))
            .filter(|(it, _)| !(skips_inputs && it.purpose() == Purpose::Inputs));
        needed
            .filter_map(|(_, answer)| answer)
            .for_each(|before| roles[before] = Role::Read);
    }
    let destroyed = without_forgotten(run, nodes);
    for node in graph.upstream(destroyed.clone()) {
        if runs_first(run, node, &destroyed, extent, carryover).await {
            roles[node] = Role::Act;
        }
    }
    with_reads(run, roles)
}

/// Whether `node` runs before a destroy, and one of the stages that it serves is there to destroy.
async fn runs_first(
    run: &Arc<Run>,
    node: NodeId,
    destroyed: &NodeSet,
    extent: Extent<'_>,
    carryover: &mut Carryover,
) -> bool {
    let config = run.analysis.config(node);
    let when = config.map_or(BeforeDestroy::Never, |it| kinds::of(it).before_destroy());
    if when == BeforeDestroy::Never {
        return false;
    }
    let served = &dependents::stages_after(run, &[node].into()) & destroyed;
    let is_recorded = served.iter().any(|node| !run.records_at(*node).is_empty());
    let has_ledger = run.shared.ledger.existed();
    match extent {
        Extent::Leaving(_) => {
            when == BeforeDestroy::InAnyRemoval
                && !served.is_empty()
                && (is_recorded || !has_ledger)
        }
        Extent::Selection if is_recorded || !run.records_at(node).is_empty() => true,
        Extent::Selection => !dependents::standing(run, &served, has_ledger, carryover)
            .await
            .is_empty(),
    }
}

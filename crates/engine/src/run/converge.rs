//! An apply: what leaves goes before anything else changes, unless it has to wait for keys.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use stack_hcl_parse::eval::Value;

use super::expand::stage_of;
use super::forward::{Forward, Pass};
use super::merge::merge_reports;
use super::removal::Leaving;
use super::walk::Walked;
use super::{Run, dependents, outputs, teardown};
use crate::event::{Outcome, Status, StepReport};
use crate::failure::Failure;
use crate::plan::StagePlan;
use crate::system::sync::locked;

/// What the preview found has to go.
#[derive(Default)]
pub(super) struct Removals {
    pub was_previewed: bool,
    first: Leaving,
    /// A dependent's keys are not known yet, so some of its instances may have to go before these.
    last: Leaving,
}

pub(super) async fn preview(run: &Arc<Run>) -> Walked {
    let (reached, Walked { mut plans, reports }) =
        Forward::new(run, Pass::Preview, run.selection.roles(run))
            .walk()
            .await;
    let mut leaving = reached.leaving;
    let removed = remove(run, &leaving, true).await;
    for instances in leaving.values_mut() {
        instances.retain(|one| {
            let is_shown =
                |plan: &StagePlan| plan.address == one.address && plan.action.is_pending();
            run.record(&one.address).is_some() || removed.plans.iter().any(is_shown)
        });
    }
    leaving.retain(|_, instances| !instances.is_empty());
    let undecided: Vec<usize> = (0..run.analysis.graph.nodes.len())
        .filter(|node| run.selection.has_block(run, *node) && !reached.found.contains_key(node))
        .filter(|node| !run.records_at(*node).is_empty())
        .collect();
    let dependents = teardown::reversed(run);
    let (last, first) = leaving.into_iter().partition(|(node, _)| {
        undecided
            .iter()
            .any(|open| teardown::reaches(&dependents, *node, *open))
    });
    *run.removals() = Removals {
        was_previewed: true,
        first,
        last,
    };

    for plan in removed.plans {
        // A task that runs before a destroy may be listed already.
        match plans
            .iter_mut()
            .find(|listed| listed.address == plan.address)
        {
            Some(listed) if listed.action.is_pending() => {}
            Some(listed) => *listed = plan,
            None => plans.push(plan),
        }
    }
    let positions: BTreeMap<_, _> = (0..run.analysis.graph.nodes.len())
        .rev()
        .filter_map(|node| Some((stage_of(run.block(node).address())?.block(), node)))
        .collect();
    plans.sort_by_cached_key(|plan| positions.get(&plan.address.block()).copied());
    Walked {
        plans,
        reports: merge_reports(reports.into_iter().chain(removed.reports)),
    }
}

/// The report of each step, and the stack's outputs.
pub(super) async fn apply(run: &Arc<Run>) -> (Vec<StepReport>, Vec<(String, Value)>) {
    let first = std::mem::take(&mut run.removals().first);
    let mut reports = remove(run, &first, false).await.reports;
    if run.status(&reports) != Status::Succeeded || run.selection.only_begins() {
        return (reports, Vec::new());
    }
    if !first.is_empty() {
        locked(&run.readings).clear();
    }
    let (reached, walked) = Forward::new(run, Pass::Apply, run.selection.roles(run))
        .walk()
        .await;
    let found_something = walked
        .reports
        .iter()
        .any(|report| matches!(report.outcome, Outcome::Unchanged));
    run.warn_of_missing_ledger(found_something);
    reports.extend(walked.reports);

    let held = std::mem::take(&mut run.removals().last);
    let mut last = reached.leaving;
    for (node, instances) in &mut last {
        instances.retain(|one| {
            let was_held = held
                .get(node)
                .into_iter()
                .flatten()
                .any(|held| held.address == one.address);
            was_held || run.record(&one.address).is_some()
        });
    }
    last.retain(|_, instances| !instances.is_empty());
    if !last.is_empty() && run.status(&reports) == Status::Succeeded {
        // They were planned before the changes.
        locked(&run.previews).clear();
        if run.guards_a_stage() {
            let trial = remove(run, &last, true).await.reports;
            reports.extend(
                trial
                    .into_iter()
                    .filter(|report| !matches!(report.outcome, Outcome::Done | Outcome::Unchanged)),
            );
        }
        if run.status(&reports) == Status::Succeeded {
            reports.extend(remove(run, &last, false).await.reports);
        }
    }
    (
        merge_reports(reports.into_iter()),
        outputs::known(run, &reached.values),
    )
}

async fn remove(run: &Arc<Run>, leaving: &Leaving, preview: bool) -> Walked {
    let Some(instance) = leaving.values().flatten().next() else {
        return Walked::default();
    };
    let Err(refusals) = dependents::check_removal(run, leaving) else {
        return teardown::of_leaving(run, leaving, preview).await;
    };
    let report = StepReport {
        step: instance.address.to_string(),
        stage: Some(instance.address.clone()),
        outcome: Failure::from(refusals).masked(&run.shared.secrets).into(),
        counts: Default::default(),
        rounds: Vec::new(),
        started: run.began.elapsed(),
        elapsed: Duration::ZERO,
        log: None,
    };
    Walked {
        plans: Vec::new(),
        reports: vec![report],
    }
}

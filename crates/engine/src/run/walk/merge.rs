//! One entry for each stage, from the parts that it was planned or run in.

use std::collections::HashMap;

use crate::event::{Outcome, StepReport};
use crate::plan::{StageAction, StagePlan};

/// A stage's later part plans all of it again, so the earlier ones only add their rounds and notes.
pub(crate) fn merge_plans(plans: impl Iterator<Item = StagePlan>) -> Vec<StagePlan> {
    let mut merged: Vec<StagePlan> = Vec::new();
    let mut positions = HashMap::new();
    for mut plan in plans {
        let Some(&position) = positions.get(&plan.address) else {
            positions.insert(plan.address.clone(), merged.len());
            merged.push(plan);
            continue;
        };
        let earlier = &mut merged[position];
        // A task that runs before a destroy is listed again for its own.
        if earlier.action == StageAction::Run {
            merged.extend(plan.action.is_pending().then_some(plan));
            continue;
        }
        earlier
            .rounds
            .retain(|round| !round.targets.is_empty() && !round.predicted);
        if !earlier.rounds.is_empty() {
            // Nothing was applied in between, so the later part begins with the same round.
            let shown: Vec<&String> = earlier
                .rounds
                .iter()
                .flat_map(|round| &round.targets)
                .collect();
            plan.rounds.retain_mut(|round| {
                let untargeted = round.targets.is_empty();
                round.targets.retain(|target| !shown.contains(&target));
                untargeted || !round.targets.is_empty()
            });
        }
        plan.rounds.splice(..0, earlier.rounds.drain(..));
        earlier.notes.retain(|note| !plan.notes.contains(note));
        plan.notes.splice(..0, earlier.notes.drain(..));
        earlier.warnings.retain(|it| !plan.warnings.contains(it));
        plan.warnings.splice(..0, earlier.warnings.drain(..));
        if earlier.is_refused() && !plan.is_refused() {
            plan.policies = std::mem::take(&mut earlier.policies);
        }
        *earlier = plan;
    }
    merged
}

/// One line for each stage, however many parts it ran in.
pub(crate) fn merge_reports(reports: impl Iterator<Item = StepReport>) -> Vec<StepReport> {
    let mut merged: Vec<StepReport> = Vec::new();
    let mut positions = HashMap::new();
    for report in reports {
        let Some(&position) = positions.get(&report.step) else {
            positions.insert(report.step.clone(), merged.len());
            merged.push(report);
            continue;
        };
        let earlier = &mut merged[position];
        earlier.outcome = match (earlier.outcome.clone(), report.outcome) {
            (Outcome::Done, Outcome::Unchanged) => Outcome::Done,
            (Outcome::Done | Outcome::Unchanged, later) => later,
            (first, _) => first,
        };
        earlier.counts.merge(report.counts);
        earlier.rounds.extend(report.rounds);
        earlier.elapsed += report.elapsed;
        earlier.log = report.log.or(earlier.log.take());
    }
    merged
}

//! Gathers the gates that have one cause, so that it is told once.

use serde::Serialize;
use stack_hcl_parse::terraform::{Confidence, ModuleTree};

use super::obstacle::Obstacle;
use crate::kinds::terraform::rounds::gates::explanation::Explanation;
use crate::plan::Reason;

/// The gates that wait for the same thing, and open after the same round.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CauseReport {
    /// Positions in the stage's `gates`, from 0.
    pub gates: Vec<usize>,
    /// The position in the stage's `rounds` of the round that they wait for, if there is one.
    pub round: Option<usize>,
    /// One for each way in which they wait.
    pub reasons: Vec<SharedReason>,
}

/// One sentence for several gates, with the location of the first.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SharedReason {
    #[serde(flatten)]
    pub reason: Reason,
    /// Whether any of those gates is certain.
    pub certain: bool,
}

/// A gate as it is reported.
pub(super) struct Explained<'a> {
    pub obstacle: Obstacle<'a>,
    pub explanation: Explanation,
    /// The round that clears it.
    pub round: Option<usize>,
}

/// In the order of the rounds.
pub(super) fn causes(tree: &ModuleTree, gates: &[Explained]) -> Vec<CauseReport> {
    let key = |gate: &Explained| {
        let end = gate.explanation.steps.last().map(|step| step.node);
        (gate.round, gate.obstacle.counts(), end)
    };
    let share_cause = |a: usize, b: usize| {
        let (a, b) = (&gates[a], &gates[b]);
        let has_end = !a.explanation.steps.is_empty();
        key(a) == key(b) && (has_end || a.explanation.is_like(&b.explanation))
    };
    let are_alike = |a: usize, b: usize| gates[a].explanation.is_like(&gates[b].explanation);
    let shared = |alike: Vec<usize>| {
        let explanations = Vec::from_iter(alike.iter().map(|it| &gates[*it].explanation));
        let is_certain = |it: &usize| gates[*it].obstacle.confidence() == Confidence::Certain;
        SharedReason {
            reason: explanations[0].reason_with(tree, &explanations[1..]),
            certain: alike.iter().any(is_certain),
        }
    };
    let report = |group: Vec<usize>| {
        let sentences = grouped(group.iter().copied(), are_alike).into_iter();
        let alongside = group.iter().filter_map(|it| {
            let reason = gates[*it].obstacle.alongside_reason(tree)?;
            Some(SharedReason {
                reason,
                certain: true,
            })
        });
        CauseReport {
            round: gates[group[0]].round,
            reasons: sentences.map(shared).chain(alongside).collect(),
            gates: group,
        }
    };
    let mut causes = Vec::from_iter(grouped(0..gates.len(), share_cause).into_iter().map(report));
    causes.sort_by_key(|cause| cause.round.unwrap_or(usize::MAX));
    causes
}

/// No group is empty.
fn grouped(
    items: impl Iterator<Item = usize>,
    belong_together: impl Fn(usize, usize) -> bool,
) -> Vec<Vec<usize>> {
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for item in items {
        match groups.iter_mut().find(|it| belong_together(it[0], item)) {
            Some(group) => group.push(item),
            None => groups.push(vec![item]),
        }
    }
    groups
}

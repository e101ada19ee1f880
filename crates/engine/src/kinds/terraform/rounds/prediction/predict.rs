//! The rounds that gates add up to.

use stack_hcl_parse::terraform::{Confidence, ModuleTree, NodeId, NodeSet, RootValues};

use super::forecast::{Forecast, forecasts};
use crate::kinds::terraform::rounds::gates::gate::{Gate, reason};
use crate::kinds::terraform::rounds::gates::links::Links;
use crate::kinds::terraform::rounds::targets::covering;
use crate::plan::{Reason, Round};

/// The rounds expected for `remaining`, if all of it is still to be created and the rest exists.
/// The last is untargeted.
pub(crate) fn predict(tree: &ModuleTree, gates: &[Gate], remaining: &NodeSet) -> Vec<Round> {
    let forecasts = forecasts(tree, RootValues::Defaults);
    rounds(tree, gates, &forecasts, remaining, |target| {
        vec![tree.label(target)]
    })
}

/// `spell` gives the `-target` addresses of a resource or a module call.
pub(crate) fn rounds(
    tree: &ModuleTree,
    gates: &[Gate],
    forecasts: &[Forecast],
    remaining: &NodeSet,
    mut spell: impl FnMut(NodeId) -> Vec<String>,
) -> Vec<Round> {
    let links = Links::of(tree, gates);
    let expected = forecasts
        .iter()
        .filter(|it| it.confidence >= Confidence::Likely);
    let mut closed: Vec<(NodeId, &NodeSet, Reason)> = (gates.iter())
        .map(|gate| (gate.subject, &gate.dependencies, reason(tree, gate)))
        .chain(expected.map(|it| (it.subject, &it.causes, it.reason(tree))))
        .collect();
    let mut remaining = remaining.clone();
    remaining.retain(|id| tree.node(*id).is_applied());
    let mut rounds = Vec::new();
    loop {
        closed.retain(|(_, dependencies, _)| !dependencies.is_disjoint(&remaining));
        let blocked = links.behind(closed.iter().map(|(subject, ..)| *subject));
        let covered = covering(tree, remaining.iter().copied(), &blocked, &[]);
        if closed.is_empty() || covered.is_empty() {
            break;
        }
        remaining.retain(|id| blocked.contains(id));
        let opened = closed
            .iter()
            .filter(|(_, dependencies, _)| dependencies.is_disjoint(&remaining));
        let reasons = opened.map(|(.., reason)| reason.clone()).collect();
        let addressable = covered.into_iter().filter(|id| tree.address(*id).is_some());
        let mut targets: Vec<String> = addressable.flat_map(&mut spell).collect();
        targets.sort();
        if !targets.is_empty() {
            rounds.push(Round {
                targets,
                reasons,
                predicted: true,
            });
        }
    }
    rounds.push(Round {
        targets: Vec::new(),
        reasons: Vec::new(),
        predicted: true,
    });
    rounds
}

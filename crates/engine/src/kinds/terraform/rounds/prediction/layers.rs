//! The order in which a module comes down: the rounds that built it, backwards.
//!
//! A delete behind a gate needs more than the gate's dependencies: also the grants, nodes and routes
//! that the rounds before it built, and that no provider mentions.

use stack_hcl_parse::terraform::{ModuleTree, NodeSet, RootValues};

use super::forecast::forecasts;
use super::obstacle::Obstacle;
use crate::kinds::terraform::rounds::gates::explanation::Form;
use crate::kinds::terraform::rounds::gates::gate::Gate;
use crate::kinds::terraform::rounds::gates::links::Links;
use crate::plan::Reason;

/// What one round built.
pub(crate) struct Layer {
    /// Its blocks and providers, and those of the rounds after it.
    pub nodes: NodeSet,
    /// Why they came after the rest.
    pub reasons: Vec<Reason>,
}

/// The layers above the first, from the top down. An unknown `count` or the like makes none, as it
/// only stands in the way of a plan.
pub(crate) fn layers(tree: &ModuleTree, gates: &[Gate]) -> Vec<Layer> {
    // What needs a gate's users in order to be created can still outlive them.
    let mut gates = gates.to_vec();
    gates.iter_mut().for_each(|gate| gate.alongside.clear());
    let links = Links::of(tree, &gates);
    let foreseen = has_manifests(tree).then(|| forecasts(tree, &links, RootValues::Defaults));
    let mut custom_resources = foreseen.unwrap_or_default();
    custom_resources.retain(|it| it.form == Form::Crd);
    let mut closed = Obstacle::all(&gates, &custom_resources);
    closed.retain(|it| it.counts() && !it.dependencies().is_empty());
    let mut layers: Vec<Layer> = Vec::new();
    while !closed.is_empty() {
        let nodes = links.behind(closed.iter().map(|it| it.subject()));
        let opened = closed.extract_if(.., |it| it.dependencies().is_disjoint(&nodes));
        let reason = |it: Obstacle| {
            let below = layers
                .last()
                .map_or(it.dependencies(), |layer| &layer.nodes);
            it.explanation(tree, below).reason(tree)
        };
        let reasons = Vec::from_iter(opened.map(reason));
        if reasons.is_empty() {
            break;
        }
        layers.push(Layer { nodes, reasons });
    }
    layers.reverse();
    layers
}

pub(crate) fn has_manifests(tree: &ModuleTree) -> bool {
    (tree.nodes()).any(|(_, node)| node.resource_type() == Some("kubernetes_manifest"))
}

/// What a targeted round deletes, and why it goes first.
pub(crate) type DeleteRound<T> = (Vec<T>, Vec<Reason>);

/// The targeted rounds that destroy `left`, and what remains for the last
/// round. A layer needs no round if the engine knows that all of it goes before all the rest.
pub(crate) fn in_reverse<T>(
    layers: &[Layer],
    mut left: Vec<T>,
    is_in: impl Fn(&T, &NodeSet) -> bool,
    depends: impl Fn(&T, &T) -> bool,
) -> (Vec<DeleteRound<T>>, Vec<T>) {
    let (mut rounds, mut above) = (Vec::new(), Vec::new());
    for layer in layers {
        let next = Vec::from_iter(left.extract_if(.., |it| is_in(it, &layer.nodes)));
        let is_ordered = (next.iter()).all(|upper| left.iter().all(|it| depends(upper, it)));
        above.extend(next);
        if !is_ordered {
            rounds.push((std::mem::take(&mut above), layer.reasons.clone()));
        }
    }
    left.extend(above);
    (rounds, left)
}

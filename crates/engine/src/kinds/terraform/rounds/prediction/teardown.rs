//! The rounds of a destroy, as far as the source tells them.

use std::cell::RefCell;

use stack_hcl_parse::terraform::{ModuleTree, NodeId, NodeKind, NodeSet};

use super::layers::{in_reverse, layers};
use super::predict::predicted;
use crate::kinds::terraform::rounds::gates::gate::Gate;
use crate::kinds::terraform::rounds::targets::covering;
use crate::plan::Round;

/// The rounds that destroy the whole module, of which the last is untargeted. There are none if
/// their order depends on a module that is `unplaced`.
pub(super) fn rounds(
    tree: &ModuleTree,
    gates: &[Gate],
    unplaced: &NodeSet,
    mut spell: impl FnMut(NodeId) -> Vec<String>,
) -> Vec<Round> {
    let layers = layers(tree, gates);
    if !layers.is_empty() && !unplaced.is_empty() {
        return Vec::new();
    }
    let applied = tree.nodes().filter(|(_, node)| node.is_applied());
    let mut left: NodeSet = applied.map(|(id, _)| id).collect();
    // The questions about one resource come in a row.
    let upstream = RefCell::new((None, NodeSet::new()));
    let depends = |id: &NodeId, other: &NodeId| {
        let mut known = upstream.borrow_mut();
        if known.0 != Some(*id) {
            *known = (Some(*id), tree.upstream([*id]));
        }
        // To read an output of an unread module is not to depend on all that it holds.
        known.1.contains(other) && tree.node(*other).kind != NodeKind::Opaque
    };
    let (targeted, _) = in_reverse(
        &layers,
        left.iter().copied().collect(),
        |id, nodes| nodes.contains(id),
        depends,
    );
    let mut rounds = Vec::new();
    for (going, reasons) in targeted {
        left = &left - &going.iter().copied().collect();
        let targets = covering(tree, going, &left, &[]).into_iter();
        rounds.push(predicted(targets.flat_map(&mut spell), reasons));
    }
    rounds.retain(|round| !round.targets.is_empty());
    rounds.push(predicted([], Vec::new()));
    rounds
}

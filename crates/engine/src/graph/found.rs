//! The dependencies that no reference declares: a stage's code reads another stage's state.

use std::collections::{BTreeSet, HashMap};

use petgraph::algo::{has_path_connecting, kosaraju_scc};
use petgraph::graph::{DiGraph, NodeIndex};
use stack_hcl_parse::stack::{Block, BlockAddress};

/// Each is a reader, and the stage whose state it reads.
pub(crate) type StateReads = BTreeSet<(BlockAddress, BlockAddress)>;

/// Blocks are named by their positions.
#[derive(Clone, Copy, Debug)]
pub(super) struct Found {
    pub reader: usize,
    pub keeper: usize,
    pub order: Order,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Order {
    /// The reader is applied after the keeper, and destroyed before it.
    Always,
    /// The keeper also reads the reader, so neither can be destroyed first.
    ToApply,
    /// It would close a cycle.
    Never,
}

/// What each block refers to, and each block's node, whose index is its position.
pub(super) fn declared(blocks: &[Block]) -> (DiGraph<(), ()>, HashMap<&BlockAddress, NodeIndex>) {
    let mut graph = DiGraph::new();
    let ids: HashMap<_, _> = (blocks.iter())
        .map(|block| (block.address(), graph.add_node(())))
        .collect();
    for (position, block) in blocks.iter().enumerate() {
        let targets = block.references().iter();
        for target in targets.filter_map(|reference| ids.get(&reference.target)) {
            graph.update_edge(NodeIndex::new(position), *target, ());
        }
    }
    (graph, ids)
}

/// No order that this gives makes a cycle. Where stages read each other, that of the source counts.
pub(super) fn order(blocks: &[Block], reads: &StateReads) -> Vec<Found> {
    if reads.is_empty() {
        return Vec::new();
    }
    let (mut needs, ids) = declared(blocks);
    let mut pairs: Vec<(NodeIndex, NodeIndex)> = (reads.iter())
        .filter_map(|(reader, keeper)| Some((*ids.get(reader)?, *ids.get(keeper)?)))
        .filter(|(reader, keeper)| reader != keeper)
        .collect();
    pairs.sort_by_key(|(reader, keeper)| (reader < keeper, *reader, *keeper));
    let mut with_all = needs.clone();
    with_all.extend_with_edges(&pairs);
    let mut component = vec![0; blocks.len()];
    for (number, members) in kosaraju_scc(&with_all).into_iter().enumerate() {
        (members.into_iter()).for_each(|member| component[member.index()] = number);
    }
    let found = |(reader, keeper): (NodeIndex, NodeIndex)| {
        let order = if component[reader.index()] != component[keeper.index()] {
            Order::Always
        } else if has_path_connecting(&needs, keeper, reader, None) {
            Order::Never
        } else if needs.contains_edge(reader, keeper) {
            Order::Always
        } else {
            needs.add_edge(reader, keeper, ());
            Order::ToApply
        };
        Found {
            reader: reader.index(),
            keeper: keeper.index(),
            order,
        }
    };
    pairs.into_iter().map(found).collect()
}

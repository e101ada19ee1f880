//! An order in which blocks can be evaluated.

use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::DfsPostOrder;

use super::stack::{Block, Stack};
use crate::stack::address::BlockAddress;

/// `wanted` and all that they refer to, each after its references except where those form a cycle.
pub fn dependencies_first<'a>(
    stack: &'a Stack,
    wanted: impl IntoIterator<Item = &'a BlockAddress>,
) -> Vec<&'a Block> {
    let node = |address| stack.positions.get(address).copied().map(NodeIndex::new);
    let mut graph = DiGraph::<&Block, ()>::new();
    let nodes: Vec<_> = stack.blocks.iter().map(|it| graph.add_node(it)).collect();
    for (from, block) in nodes.into_iter().zip(&stack.blocks) {
        for to in block.references.iter().filter_map(|it| node(&it.target)) {
            graph.add_edge(from, to, ());
        }
    }
    let mut search = DfsPostOrder::empty(&graph);
    let mut order = Vec::new();
    for start in wanted.into_iter().filter_map(node) {
        search.move_to(start);
        while let Some(next) = search.next(&graph) {
            order.extend(graph.node_weight(next).copied());
        }
    }
    order
}

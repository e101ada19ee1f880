//! Lets petgraph search a module tree, whose nodes hold their own edges.

use std::collections::HashSet;

use petgraph::visit::{Dfs, GraphBase, GraphRef, IntoNeighbors};

use crate::terraform::node::{NodeId, NodeSet};

/// A graph that is given by a function from a node to its neighbours.
#[derive(Clone, Copy)]
pub(super) struct Neighbors<F>(pub F);

impl<F> GraphBase for Neighbors<F> {
    type NodeId = NodeId;
    type EdgeId = ();
}

impl<F: Copy> GraphRef for Neighbors<F> {}

impl<F: Copy + Fn(NodeId) -> I, I: Iterator<Item = NodeId>> IntoNeighbors for Neighbors<F> {
    type Neighbors = I;

    fn neighbors(self, id: NodeId) -> I {
        self.0(id)
    }
}

/// `seeds`, and every node that `next` leads to from them.
pub(super) fn reachable<I: Iterator<Item = NodeId>>(
    seeds: impl IntoIterator<Item = NodeId>,
    next: impl Copy + Fn(NodeId) -> I,
) -> NodeSet {
    let mut search = Dfs::from_parts(Vec::from_iter(seeds), HashSet::<NodeId>::new());
    std::iter::from_fn(|| search.next(Neighbors(next))).collect()
}

//! Lets petgraph search a module tree, whose nodes hold their own edges.

use std::collections::{HashMap, HashSet};

use petgraph::visit::{Bfs, Dfs, GraphBase, GraphRef, IntoNeighbors};

use crate::terraform::node::{Edge, NodeId, NodeSet};

/// A graph that is given by a function from a node to its neighbours.
#[derive(Clone, Copy)]
struct Neighbors<F>(F);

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

/// The edges of a shortest path to the nearest of `ends`. Empty if there is none.
pub(super) fn shortest<'a, I: Iterator<Item = &'a Edge>>(
    from: NodeId,
    ends: &NodeSet,
    edges: impl Copy + Fn(NodeId) -> I,
) -> Vec<&'a Edge> {
    let graph = Neighbors(|id: NodeId| edges(id).map(|edge| edge.to));
    let mut search = Bfs {
        stack: [from].into(),
        discovered: HashSet::<NodeId>::from([from]),
    };
    let mut reached_by: HashMap<NodeId, (NodeId, &Edge)> = HashMap::new();
    let mut path = Vec::new();
    while let Some(mut id) = search.next(graph) {
        if id != from && ends.contains(&id) {
            while let Some((before, edge)) = reached_by.get(&id) {
                path.push(*edge);
                id = *before;
            }
            path.reverse();
            break;
        }
        for edge in edges(id) {
            reached_by.entry(edge.to).or_insert((id, edge));
        }
    }
    path
}

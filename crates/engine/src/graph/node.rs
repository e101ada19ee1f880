//! A node is a block, or one part of a stage that interleaves with others.

use std::collections::BTreeSet;
use std::ops::{Index, IndexMut};

use petgraph::graph::{DiGraph, NodeIndex};

use super::parts::EarlyReads;

/// Ids are in the graph's order: a node's is greater than those of all that it depends on.
pub(crate) type NodeId = NodeIndex;

pub(crate) type NodeSet = BTreeSet<NodeId>;

/// An edge leads from a node to one that waits for it.
pub(crate) type Edges = DiGraph<(), ()>;

#[derive(Debug)]
pub(crate) struct Node {
    /// An index into the stack's blocks.
    pub(super) block: usize,
    /// For each reference of the block, the node that answers it; `None` if it comes too late.
    /// After those come the stages whose states it reads.
    pub(super) answers: Vec<Option<NodeId>>,
    /// The earlier part of the same stage.
    pub previous: Option<NodeId>,
    /// Set on every part of a stage but the last.
    pub early: Option<EarlyReads>,
}

impl Node {
    /// The nodes that answer its references.
    pub(crate) fn sources(&self) -> impl Iterator<Item = NodeId> {
        self.answers.iter().flatten().copied()
    }

    pub(crate) fn dependencies(&self) -> NodeSet {
        self.sources().chain(self.previous).collect()
    }

    pub(crate) fn is_last_part(&self) -> bool {
        self.early.is_none()
    }

    pub(crate) fn is_interleaved(&self) -> bool {
        self.early.is_some() || self.previous.is_some()
    }
}

/// One value for each node of a graph, in its order.
#[derive(Clone, Debug)]
pub(crate) struct NodeMap<T>(Vec<T>);

impl<T> NodeMap<T> {
    pub(crate) fn ids(&self) -> impl DoubleEndedIterator<Item = NodeId> + Clone + use<T> {
        (0..self.0.len()).map(NodeId::new)
    }

    pub(super) fn push(&mut self, value: T) -> NodeId {
        self.0.push(value);
        NodeId::new(self.0.len() - 1)
    }
}

impl<T> Default for NodeMap<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> FromIterator<T> for NodeMap<T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Self(Vec::from_iter(values))
    }
}

impl<T> Index<NodeId> for NodeMap<T> {
    type Output = T;

    fn index(&self, node: NodeId) -> &T {
        &self.0[node.index()]
    }
}

impl<T> IndexMut<NodeId> for NodeMap<T> {
    fn index_mut(&mut self, node: NodeId) -> &mut T {
        &mut self.0[node.index()]
    }
}

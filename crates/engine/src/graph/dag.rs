//! The finished graph, and the questions that it answers.

use std::collections::BTreeMap;
use std::ops::Index;
use std::sync::Arc;

use petgraph::visit::{Dfs, IntoNeighbors, Reversed, Visitable, Walker};
use stack_hcl_parse::stack::{Block, BlockAddress, Purpose, Reference, Stack, StageAddress, Via};

use super::found::{Found, Order, StateReads};
use super::node::{Edges, Node, NodeId, NodeMap, NodeSet};
use super::parts::LateLinks;

/// Nodes come after all that they depend on, and otherwise in the order of the source.
pub(crate) struct Graph {
    stack: Arc<Stack>,
    nodes: NodeMap<Node>,
    edges: Edges,
    found: Vec<Found>,
}

impl Graph {
    pub(super) fn new(stack: Arc<Stack>, nodes: NodeMap<Node>, found: Vec<Found>) -> Self {
        let mut edges = Edges::new();
        for node in nodes.ids() {
            edges.add_node(());
            edges.extend_with_edges(
                nodes[node]
                    .dependencies()
                    .into_iter()
                    .map(|before| (before, node)),
            );
        }
        Self {
            stack,
            nodes,
            edges,
            found,
        }
    }

    pub(crate) fn ids(&self) -> impl DoubleEndedIterator<Item = NodeId> + Clone + use<> {
        self.nodes.ids()
    }

    pub(crate) fn map<T>(&self, value: impl FnMut(NodeId) -> T) -> NodeMap<T> {
        self.ids().map(value).collect()
    }

    pub(crate) fn filter(&self, keep: impl Fn(NodeId) -> bool) -> NodeSet {
        self.ids().filter(|node| keep(*node)).collect()
    }

    pub(crate) fn edges(&self) -> &Edges {
        &self.edges
    }

    /// Without the order between stages that read each other's states: each needs the other's to the last.
    pub(crate) fn edges_to_destroy(&self) -> Edges {
        let mut edges = self.edges.clone();
        for one in self.found.iter().filter(|it| it.order == Order::ToApply) {
            edges.retain_edges(|edges, edge| {
                let ends = edges.edge_endpoints(edge);
                ends.map(|(before, node)| (self[before].block, self[node].block))
                    != Some((one.keeper, one.reader))
            });
        }
        edges
    }

    pub(crate) fn state_reads(&self) -> StateReads {
        let address = |block: usize| self.stack.blocks()[block].address().clone();
        let pair = |one: &Found| (address(one.reader), address(one.keeper));
        self.found.iter().map(pair).collect()
    }

    /// The stages before `node` whose states it reads.
    pub(crate) fn states_read(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        let answers = self[node].answers.iter();
        let found = answers.skip(self.block(node).references().len());
        found.flatten().copied()
    }

    /// The stages whose states it reads, though it cannot wait for them.
    pub(crate) fn states_read_early(&self, node: NodeId) -> impl Iterator<Item = &BlockAddress> {
        (self.found.iter())
            .filter(move |it| it.reader == self[node].block && it.order == Order::Never)
            .map(|it| self.stack.blocks()[it.keeper].address())
    }

    pub(crate) fn block(&self, node: NodeId) -> &Block {
        &self.stack.blocks()[self[node].block]
    }

    pub(crate) fn address(&self, node: NodeId) -> &BlockAddress {
        self.block(node).address()
    }

    /// The stage that the node declares or removes, with no key.
    pub(crate) fn stage(&self, node: NodeId) -> Option<StageAddress> {
        stage_of(self.address(node))
    }

    /// Whether the node declares a stage, as a `removed` block does not.
    pub(crate) fn declares_a_stage(&self, node: NodeId) -> bool {
        matches!(self.address(node), BlockAddress::Stage(..))
    }

    pub(crate) fn removes_a_stage(&self, node: NodeId) -> bool {
        matches!(self.address(node), BlockAddress::Removed(..))
    }

    /// Each reference of the node's block, with the node that answers it in time.
    pub(crate) fn references(
        &self,
        node: NodeId,
    ) -> impl Iterator<Item = (&Reference, Option<NodeId>)> {
        let references = self.block(node).references().iter();
        references.zip(self[node].answers.iter().copied())
    }

    pub(crate) fn late_links(&self, node: NodeId) -> LateLinks {
        let mut late = LateLinks::default();
        for (reference, _) in self.references(node).filter(|(_, answer)| answer.is_none()) {
            match &reference.via {
                Via::Input(name) => drop(late.inputs.insert(name.clone())),
                Via::Gate(index) => drop(late.gates.insert(*index)),
                Via::Stage => {}
            }
        }
        late
    }

    /// The node that completes the block of `node`.
    pub(crate) fn last_part_of(&self, node: NodeId) -> NodeId {
        let next = |part: &NodeId| {
            (self.edges.neighbors(*part)).find(|next| self[*next].previous == Some(*part))
        };
        std::iter::successors(Some(node), next)
            .last()
            .unwrap_or(node)
    }

    /// The last node of each stage that a block declares or removes.
    pub(crate) fn last_parts(&self) -> BTreeMap<BlockAddress, NodeId> {
        let last = |node| Some((self.stage(node)?.block(), node));
        self.ids().filter_map(last).collect()
    }

    /// For each node, the nearest nodes before it that `keep` accepts, those of its own block aside.
    pub(crate) fn nearest(&self, keep: impl Fn(NodeId) -> bool) -> NodeMap<NodeSet> {
        let mut nearest = NodeMap::<NodeSet>::default();
        for node in self.ids() {
            let mut found = NodeSet::new();
            for before in self[node].sources() {
                if keep(before) {
                    found.insert(before);
                } else {
                    found.extend(&nearest[before]);
                }
            }
            found.retain(|before| self[*before].block != self[node].block);
            nearest.push(found);
        }
        nearest
    }

    /// Whether only running something can tell which instances a stage has.
    pub(crate) fn reads_keys_at_run_time(&self, node: NodeId) -> bool {
        let deciding = (self.references(node)).filter(|(reference, _)| {
            matches!(reference.purpose(), Purpose::Instances | Purpose::Enabled)
        });
        let sources = self.upstream(deciding.filter_map(|(_, answer)| answer));
        (sources.into_iter()).any(|source| !matches!(self.address(source), BlockAddress::Local(_)))
    }

    /// Every node that depends on one of `seeds`, however indirectly, and the seeds.
    pub(crate) fn downstream(&self, seeds: impl IntoIterator<Item = NodeId>) -> NodeSet {
        reachable(&self.edges, seeds)
    }

    /// Every node that one of `seeds` depends on, however indirectly, and the seeds.
    pub(crate) fn upstream(&self, seeds: impl IntoIterator<Item = NodeId>) -> NodeSet {
        reachable(Reversed(&self.edges), seeds)
    }
}

impl Index<NodeId> for Graph {
    type Output = Node;

    fn index(&self, node: NodeId) -> &Node {
        &self.nodes[node]
    }
}

/// The stage that a block declares or removes, with no key.
pub(crate) fn stage_of(block: &BlockAddress) -> Option<StageAddress> {
    match block {
        BlockAddress::Stage(kind, name) | BlockAddress::Removed(kind, name) => {
            Some(StageAddress::new(*kind, name, None))
        }
        _ => None,
    }
}

fn reachable(
    edges: impl IntoNeighbors<NodeId = NodeId> + Visitable,
    seeds: impl IntoIterator<Item = NodeId>,
) -> NodeSet {
    let search = Dfs::from_parts(Vec::from_iter(seeds), edges.visit_map());
    search.iter(edges).collect()
}

//! The stack's blocks as a DAG. A Terraform stage that interleaves with others is several nodes.

pub(crate) mod analysis;
mod component;
mod cycle;
mod links;
pub(crate) mod schedule;
mod view;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap};

use petgraph::graph::{DiGraph, NodeIndex};
use stack_hcl_parse::stack::{Block, BlockAddress, Reads, Reference, Via};
use stack_hcl_parse::syntax::Diagnostics;
use stack_hcl_parse::terraform::ModuleTree;

pub use view::{GraphNode, StageGraph};

/// Nodes come after all that they depend on, and otherwise in the order of the source.
#[derive(Debug)]
pub(crate) struct Graph {
    pub nodes: Vec<Node>,
}

#[derive(Debug)]
pub(crate) struct Node {
    /// An index into the stack's blocks.
    pub block: usize,
    /// For each reference of the block, the node that answers it; `None` if it comes too late.
    pub answers: Vec<Option<usize>>,
    /// The earlier part of the same stage.
    pub previous: Option<usize>,
    /// Set on every part of a stage but the last.
    pub early: Option<EarlyReads>,
}

/// What is read from a stage before all of it is applied, and by which blocks.
pub(crate) type EarlyReads = BTreeMap<Export, BTreeSet<BlockAddress>>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Export {
    Output(String),
    Resource(String),
}

impl Export {
    fn read_by(reference: &Reference) -> Option<Self> {
        match &reference.reads {
            Reads::Output(name) => Some(Self::Output(name.clone())),
            Reads::Resource(address) => Some(Self::Resource(address.clone())),
            _ => None,
        }
    }
}

/// The inputs and gates of a Terraform stage that one of its parts has to do without.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct LateLinks {
    pub inputs: BTreeSet<String>,
    pub gates: BTreeSet<usize>,
}

impl Node {
    pub(crate) fn dependencies(&self) -> Vec<usize> {
        let all: BTreeSet<usize> = self
            .answers
            .iter()
            .flatten()
            .chain(&self.previous)
            .copied()
            .collect();
        all.into_iter().collect()
    }

    pub(crate) fn late_links(&self, block: &Block) -> LateLinks {
        let mut late = LateLinks::default();
        for (reference, _) in block
            .references()
            .iter()
            .zip(&self.answers)
            .filter(|(_, answer)| answer.is_none())
        {
            match &reference.via {
                Via::Input(name) => drop(late.inputs.insert(name.clone())),
                Via::Gate(index) => drop(late.gates.insert(*index)),
                _ => {}
            }
        }
        late
    }
}

impl Graph {
    /// `module_of` is only asked about Terraform stages that are on a cycle of blocks.
    pub(crate) fn build(
        blocks: &[Block],
        module_of: &dyn Fn(&Block) -> Option<ModuleTree>,
    ) -> Result<Self, Diagnostics> {
        let index: HashMap<&BlockAddress, usize> = blocks
            .iter()
            .enumerate()
            .map(|(position, block)| (block.address(), position))
            .collect();
        let targets: Vec<Vec<Option<usize>>> = (blocks.iter())
            .map(|block| {
                block
                    .references()
                    .iter()
                    .map(|reference| index.get(&reference.target).copied())
                    .collect()
            })
            .collect();
        let mut builder = component::Builder::new(blocks, &targets);
        let mut diagnostics = Diagnostics::new();
        for members in components_in_order(&targets) {
            diagnostics.keep(builder.place(&members, module_of));
        }
        diagnostics.or(Self {
            nodes: builder.nodes,
        })
    }

    /// For each node, the nearest nodes before it whose blocks `keep` accepts, its own block aside.
    pub(crate) fn nearest(&self, keep: impl Fn(usize) -> bool) -> Vec<BTreeSet<usize>> {
        let mut nearest: Vec<BTreeSet<usize>> = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            let mut found = BTreeSet::new();
            for &before in node.answers.iter().flatten() {
                if keep(self.nodes[before].block) {
                    found.insert(before);
                } else {
                    found.extend(&nearest[before]);
                }
            }
            found.retain(|before| self.nodes[*before].block != node.block);
            nearest.push(found);
        }
        nearest
    }

    /// Whether only running something can tell which instances a stage has.
    pub(crate) fn reads_keys_at_run_time(&self, node: usize, blocks: &[Block]) -> bool {
        let node = &self.nodes[node];
        let references = blocks[node.block].references().iter().zip(&node.answers);
        let deciding = references
            .filter(|(reference, _)| matches!(reference.argument.as_str(), "for_each" | "enabled"));
        let sources = self.upstream(deciding.filter_map(|(_, answer)| *answer).collect());
        sources.into_iter().any(|source| {
            !matches!(
                blocks[self.nodes[source].block].address(),
                BlockAddress::Local(_)
            )
        })
    }

    /// Every node that depends on one of `seeds`, however indirectly, and the seeds.
    pub(crate) fn downstream(&self, mut seeds: BTreeSet<usize>) -> BTreeSet<usize> {
        for (position, node) in self.nodes.iter().enumerate() {
            if node
                .answers
                .iter()
                .flatten()
                .chain(&node.previous)
                .any(|before| seeds.contains(before))
            {
                seeds.insert(position);
            }
        }
        seeds
    }

    /// Every node that one of `seeds` depends on, however indirectly, and the seeds.
    pub(crate) fn upstream(&self, mut seeds: BTreeSet<usize>) -> BTreeSet<usize> {
        for (position, node) in self.nodes.iter().enumerate().rev() {
            if seeds.contains(&position) {
                seeds.extend(node.dependencies());
            }
        }
        seeds
    }
}

/// The strongly connected components, dependencies first.
fn components_in_order(targets: &[Vec<Option<usize>>]) -> Vec<Vec<usize>> {
    let mut graph = DiGraph::<(), ()>::with_capacity(targets.len(), targets.len());
    let ids: Vec<NodeIndex> = targets.iter().map(|_| graph.add_node(())).collect();
    for (block, before) in targets.iter().enumerate() {
        for target in before.iter().flatten() {
            graph.add_edge(ids[*target], ids[block], ());
        }
    }
    let mut components: Vec<Vec<usize>> = (petgraph::algo::kosaraju_scc(&graph).into_iter())
        .map(|members| members.into_iter().map(NodeIndex::index).collect())
        .collect();
    components
        .iter_mut()
        .for_each(|members| members.sort_unstable());
    components.sort_unstable();

    let mut component_of = vec![0; targets.len()];
    for (component, members) in components.iter().enumerate() {
        members
            .iter()
            .for_each(|block| component_of[*block] = component);
    }
    let mut open = vec![0_usize; components.len()];
    for edge in graph.raw_edges() {
        let (from, to) = (
            component_of[edge.source().index()],
            component_of[edge.target().index()],
        );
        open[to] += usize::from(from != to);
    }
    let mut free: BinaryHeap<_> = (0..open.len())
        .filter(|component| open[*component] == 0)
        .map(Reverse)
        .collect();
    let mut ordered = Vec::with_capacity(components.len());
    while let Some(Reverse(component)) = free.pop() {
        let members = std::mem::take(&mut components[component]);
        let after = members
            .iter()
            .flat_map(|block| graph.neighbors(ids[*block]));
        for next in after
            .map(|block| component_of[block.index()])
            .filter(|next| *next != component)
        {
            open[next] -= 1;
            if open[next] == 0 {
                free.push(Reverse(next));
            }
        }
        ordered.push(members);
    }
    ordered
}

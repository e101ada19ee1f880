//! Puts a stack's blocks in order.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, HashMap};
use std::sync::Arc;

use petgraph::graph::{DiGraph, NodeIndex};
use stack_hcl_parse::stack::{BlockAddress, Stack};
use stack_hcl_parse::syntax::Diagnostics;

use super::component::Builder;
use super::cycle;
use super::dag::Graph;
use super::found::{self, Order, StateReads};
use super::parts::LinksOf;

/// `links_of` is only asked about the blocks that are on a cycle.
pub(crate) fn build(
    stack: &Arc<Stack>,
    state_reads: &StateReads,
    links_of: LinksOf<'_>,
) -> Result<Graph, Diagnostics> {
    let blocks = stack.blocks();
    let index: HashMap<&BlockAddress, usize> = (blocks.iter().enumerate())
        .map(|(position, block)| (block.address(), position))
        .collect();
    let mut targets: Vec<Vec<Option<usize>>> = (blocks.iter())
        .map(|block| {
            let references = block.references().iter();
            references
                .map(|reference| index.get(&reference.target).copied())
                .collect()
        })
        .collect();
    let found = found::order(blocks, state_reads);
    for one in found.iter().filter(|it| it.order != Order::Never) {
        targets[one.reader].push(Some(one.keeper));
    }
    let mut builder = Builder::new(blocks, &targets);
    let mut diagnostics = Diagnostics::new();
    for members in components_in_order(&targets) {
        let mut left: BTreeSet<usize> = members.into_iter().collect();
        if diagnostics
            .keep(builder.add_component(&mut left, links_of))
            .is_some()
        {
            diagnostics.extend(left.first().map(|stuck| cycle::report(&builder, *stuck)));
        }
        // What follows a cycle is still ordered, so that its own cycles are found in the same pass.
        left.into_iter().for_each(|block| builder.add(block, None));
    }
    diagnostics.or(Graph::new(Arc::clone(stack), builder.nodes, found))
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

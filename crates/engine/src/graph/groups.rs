//! Splits a stack into groups of stages that can each be applied by a run of its own.

use std::collections::BTreeSet;

use petgraph::graph::NodeIndex;
use stack_hcl_parse::stack::{Block, BlockAddress};

use super::found::{self, Order, StateReads};

/// A stage, or several that interleave.
pub(crate) struct Group {
    /// In the order of the source.
    pub stages: Vec<BlockAddress>,
    /// The earlier groups that it waits for, without those that one of them waits for already.
    pub needs: BTreeSet<usize>,
}

/// Dependencies first. Data and tunnels are in no group: each run that needs one has its own.
pub(crate) fn groups(blocks: &[Block], state_reads: &StateReads) -> Vec<Group> {
    let (mut graph, _) = found::declared(blocks);
    for one in found::order(blocks, state_reads) {
        if one.order != Order::Never {
            graph.update_edge(NodeIndex::new(one.reader), NodeIndex::new(one.keeper), ());
        }
    }
    let mut groups: Vec<Group> = Vec::new();
    // For each block, the nearest groups: its own, or those before it. For each group, all before it.
    let mut nearest = vec![BTreeSet::<usize>::new(); blocks.len()];
    let mut ancestors: Vec<BTreeSet<usize>> = Vec::new();
    for members in petgraph::algo::tarjan_scc(&graph) {
        let targets = members.iter().flat_map(|member| graph.neighbors(*member));
        let mut before: BTreeSet<usize> =
            (targets.flat_map(|target| &nearest[target.index()]).copied()).collect();
        let stages: BTreeSet<usize> = (members.iter().map(|member| member.index()))
            .filter(|block| matches!(blocks[*block].address(), BlockAddress::Stage(..)))
            .collect();
        if !stages.is_empty() {
            let implied: BTreeSet<usize> =
                (before.iter().flat_map(|group| &ancestors[*group]).copied()).collect();
            let needs = &before - &implied;
            ancestors.push(&before | &implied);
            before = BTreeSet::from([groups.len()]);
            let stages = stages
                .iter()
                .map(|block| blocks[*block].address().clone())
                .collect();
            groups.push(Group { stages, needs });
        }
        for member in members {
            nearest[member.index()].clone_from(&before);
        }
    }
    groups
}

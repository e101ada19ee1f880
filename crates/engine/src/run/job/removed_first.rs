//! The stages that an apply destroys first, as far as a preview's walk has found them.

use std::collections::BTreeMap;

use stack_hcl_parse::stack::StageAddress;

use crate::graph::{Graph, NodeId};
use crate::kinds::situation::Removal;
use crate::ledger::Place;
use crate::run::context::run::Run;

#[derive(Default)]
pub(crate) struct RemovedFirst(BTreeMap<StageAddress, (NodeId, Option<Place>)>);

impl RemovedFirst {
    /// Those that the stack file alone tells.
    pub(crate) fn settled(run: &Run) -> Self {
        let (graph, mut removed) = (run.graph(), Self::default());
        for node in run.selection.nodes() {
            if run.selection.removes() && graph[node].is_last_part() && is_settled(graph, node) {
                let recorded = run.records_at(node);
                let unwanted = recorded.keys().filter(|stage| {
                    !run.analysis.known_instances.contains(stage)
                        && run.selection.has_instance(node, stage)
                });
                unwanted.for_each(|stage| removed.add(run, node, stage));
            }
        }
        removed
    }

    /// A stage that is only forgotten, or was never applied, does not count.
    pub(crate) fn add(&mut self, run: &Run, node: NodeId, stage: &StageAddress) {
        let stays = run.selection.forgets(node, stage)
            || run.graph().block(node).removal_destroys() == Some(false);
        if let Some(record) = run.records.get(stage).filter(|_| !stays) {
            self.0.insert(stage.clone(), (node, record.place));
        }
    }

    /// Of those that the walk found, `node` only sees what it waited for.
    pub(crate) fn before(&self, graph: &Graph, node: NodeId) -> Vec<Removal> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let upstream = graph.upstream(graph[node].dependencies());
        let seen = self.0.iter().filter_map(|(address, (at, place))| {
            let is_upstream = upstream.contains(at);
            (is_upstream || is_settled(graph, *at)).then(|| Removal {
                address: address.clone(),
                place: place.clone(),
                is_upstream,
            })
        });
        seen.collect()
    }
}

fn is_settled(graph: &Graph, node: NodeId) -> bool {
    graph.removes_a_stage(node) || !graph.reads_keys_at_run_time(node)
}

//! The graph as `stack graph` shows it: locals and outputs are left out.

use std::collections::BTreeMap;

use serde::Serialize;
use stack_hcl_parse::stack::{BlockAddress, StageConfig};

use super::dag::Graph;

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StageGraph {
    /// In the order in which they would start.
    pub nodes: Vec<GraphNode>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct GraphNode {
    pub address: String,
    /// The block's type, such as `helm` or `data`.
    pub kind: String,
    /// The instances of a stage with `for_each`, where they are known without running anything.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instances: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<String>,
    pub depends_on: Vec<String>,
}

impl StageGraph {
    pub(crate) fn new(graph: &Graph, stages: &[StageConfig]) -> Self {
        let instances = stages.iter().map(|stage| &stage.address);
        let mut keyed: BTreeMap<BlockAddress, Vec<String>> = BTreeMap::new();
        for instance in instances.filter(|instance| instance.key.is_some()) {
            keyed
                .entry(instance.block())
                .or_default()
                .push(instance.to_string());
        }
        let shown = |node| {
            !matches!(
                graph.address(node),
                BlockAddress::Local(_) | BlockAddress::Output(_)
            )
        };
        let nearest = graph.nearest(shown);
        let mut positions = BTreeMap::new();
        let mut nodes: Vec<GraphNode> = Vec::new();
        for node in graph.filter(shown) {
            let block = graph.address(node);
            let position = *positions.entry(block).or_insert_with(|| {
                let address = block.to_string();
                let kind = address.split('.').next().unwrap_or_default().to_owned();
                nodes.push(GraphNode {
                    address,
                    kind,
                    instances: keyed.remove(block),
                    labels: graph.block(node).labels().to_vec(),
                    depends_on: Vec::new(),
                });
                nodes.len() - 1
            });
            let depends_on = &mut nodes[position].depends_on;
            depends_on.extend(
                nearest[node]
                    .iter()
                    .map(|before| graph.address(*before).to_string()),
            );
            depends_on.sort();
            depends_on.dedup();
        }
        Self { nodes }
    }
}

//! Why the scheduler found no node, in words.

use std::collections::BTreeMap;

use crate::kinds::nomad::api::Placement;

pub(crate) const NO_NODE: &str = "no node is ready in the job's datacenters and node pool";

pub(crate) fn reasons(unplaced: &BTreeMap<String, Placement>) -> Vec<String> {
    let nodes = |count: &u64| match count {
        1 => "1 node".to_owned(),
        _ => format!("{count} nodes"),
    };
    let mut lines = Vec::new();
    for (group, placement) in unplaced {
        let mut reasons = Vec::new();
        for (class, count) in &placement.class_filtered {
            reasons.push(format!("class `{class}` excludes {}", nodes(count)));
        }
        for (constraint, count) in &placement.constraint_filtered {
            let nodes = nodes(count);
            reasons.push(format!("constraint `{constraint}` excludes {nodes}"));
        }
        for (dimension, count) in &placement.dimension_exhausted {
            reasons.push(format!("`{dimension}` is exhausted on {}", nodes(count)));
        }
        for quota in &placement.quota_exhausted {
            reasons.push(format!("quota `{quota}` is exhausted"));
        }
        if reasons.is_empty() {
            reasons.push(match placement.nodes_evaluated {
                0 => NO_NODE.to_owned(),
                _ => "no node fits".to_owned(),
            });
        }
        lines.extend(reasons.iter().map(|it| format!("group {group}: {it}")));
    }
    lines
}

//! Why the scheduler found no node, in words.

use std::collections::BTreeMap;

use super::replies::Placement;

pub(super) const NO_NODE: &str = "no node is ready in the job's datacenters and node pool";

pub(super) fn reasons(unplaced: &BTreeMap<String, Placement>) -> Vec<String> {
    let nodes = |count: &u64| {
        if *count == 1 {
            "1 node".to_owned()
        } else {
            format!("{count} nodes")
        }
    };
    let mut lines = Vec::new();
    for (group, placement) in unplaced {
        let mut reasons = Vec::new();
        for (class, count) in &placement.class_filtered {
            reasons.push(format!("class `{class}` excludes {}", nodes(count)));
        }
        for (constraint, count) in &placement.constraint_filtered {
            reasons.push(format!(
                "constraint `{constraint}` excludes {}",
                nodes(count)
            ));
        }
        for (dimension, count) in &placement.dimension_exhausted {
            reasons.push(format!("`{dimension}` is exhausted on {}", nodes(count)));
        }
        reasons.extend(
            placement
                .quota_exhausted
                .iter()
                .map(|quota| format!("quota `{quota}` is exhausted")),
        );
        if reasons.is_empty() {
            reasons.push(
                if placement.nodes_evaluated == 0 {
                    NO_NODE
                } else {
                    "no node fits"
                }
                .to_owned(),
            );
        }
        lines.extend(
            reasons
                .iter()
                .map(|reason| format!("group {group}: {reason}")),
        );
    }
    lines
}

//! What counts as a change to a task that has no `unless`.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};
use stack_hcl_parse::stack::{ClusterAccess, ClusterConfig, TaskConfig};

/// The arguments that say what the task does, or `None` while one is unknown. A cluster's
/// credentials are left out, as they are renewed.
pub(super) fn arguments(config: &TaskConfig, env: &BTreeMap<String, String>) -> Option<Json> {
    let cluster = match &config.cluster {
        Some(cluster) => Some(cluster_identity(cluster.known()?)),
        None => None,
    };
    Some(json!({
        "command": config.command.known()?,
        "dir": config.dir.known()?.to_string_lossy(),
        "env": env,
        "cluster": cluster,
        "triggers": config.triggers.expose_json()?,
    }))
}

fn cluster_identity(cluster: &ClusterConfig) -> Json {
    match &cluster.access {
        ClusterAccess::Direct { host, .. } => json!([cluster.name, host]),
        ClusterAccess::Kubeconfig { context, .. }
        | ClusterAccess::RawKubeconfig { context, .. } => json!([cluster.name, context]),
    }
}

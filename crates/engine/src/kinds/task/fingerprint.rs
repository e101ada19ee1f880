//! What counts as a change to a task that has no `unless`.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};
use stack_hcl_parse::stack::{ClusterAccess, ClusterConfig, TaskConfig};

use super::instance::Task;
use crate::failure::Failure;
use crate::plan::comparable;

/// The texts that stand for the arguments; `None` while one is unknown.
pub(super) fn argument_texts(task: &Task) -> Option<Vec<String>> {
    let arguments = arguments(&task.config, task.env.known()?)?;
    let root = &task.step.shared().root;
    Some(comparable::texts(&arguments, root, &task.situation.tunnels))
}

pub(super) async fn fingerprints(task: &Task, texts: Vec<String>) -> Result<Vec<String>, Failure> {
    let config = &task.config;
    let holds_secret = config.command.is_sensitive()
        || config.dir.is_sensitive()
        || task.env.is_sensitive()
        || config.triggers.has_sensitive();
    let shared = task.step.shared();
    let mut fingerprints = Vec::new();
    for text in texts {
        let key = vec![
            "fingerprint".to_owned(),
            shared.ledger.salt(),
            text.clone(),
            holds_secret.to_string(),
        ];
        let work = shared.ledger.fingerprint(text, holds_secret);
        fingerprints.push(shared.once(key, work).await?);
    }
    Ok(fingerprints)
}

/// The arguments that say what the task does, or `None` while one is unknown. A cluster's
/// credentials are left out, as they are renewed.
fn arguments(config: &TaskConfig, env: &BTreeMap<String, String>) -> Option<Json> {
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

//! What a new version of a job keeps of the live one: its counts, the mark of a retry, and the
//! marks of `nomad-pack`.

use serde_json::Value as Json;
use stack_hcl_parse::stack::NomadConfig;

use super::changes::group_path;
use crate::kinds::nomad::api::LiveJob;
use crate::kinds::nomad::jobspec::{FieldPath, Key, fields};

/// Nomad ignores a job that it already has, even one that failed. This key in the job's `meta`
/// makes a new version of it, and is carried along afterwards so that it is no change itself.
const RETRY_KEY: &str = "stack_retry";

/// What `nomad-pack` puts in the `meta` of each job that it deploys. A change to any of them would
/// replace the allocations, and without them it would refuse the job.
const PACK_KEYS: [&str; 6] = [
    "pack.deployment_name",
    "pack.job",
    "pack.name",
    "pack.path",
    "pack.registry",
    "pack.version",
];

/// Copies to `job` what the live one has and keeps, so that it does not show as a change.
pub(crate) fn from_live(
    job: &mut Json,
    live: &LiveJob,
    config: &NomadConfig,
    unknown: &mut Vec<FieldPath>,
) {
    if config.preserve_counts {
        preserve_counts(job, live, unknown);
    }
    let meta = &live.json["Meta"];
    if config.pack.is_some() && meta.get("pack.deployment_name").is_some() {
        for (key, mark) in PACK_KEYS
            .iter()
            .filter_map(|key| Some((key, meta.get(key)?)))
        {
            set_meta(job, key, mark.clone());
        }
    }
    if let Some(retry) = live.json.get("Meta").and_then(|meta| meta.get(RETRY_KEY)) {
        set_retry(job, retry.clone());
    } else if let Some(meta) = job.get_mut("Meta").and_then(Json::as_object_mut) {
        meta.remove(RETRY_KEY);
    }
}

/// Nomad's plan ignores `PreserveCounts`. With the index enforced, copying them is the same.
fn preserve_counts(job: &mut Json, live: &LiveJob, unknown: &mut Vec<FieldPath>) {
    for group in &live.state.task_groups {
        let path = fields::below(&group_path(&group.name), Key::field("Count"));
        if let Some(count) = fields::find_mut(job, &path) {
            *count = group.count.into();
            unknown.retain(|other| *other != path);
        }
    }
}

pub(super) fn set_retry(job: &mut Json, mark: Json) {
    set_meta(job, RETRY_KEY, mark);
}

fn set_meta(job: &mut Json, key: &str, mark: Json) {
    let Some(job) = job.as_object_mut() else {
        return;
    };
    let meta = job.get("Meta").and_then(Json::as_object);
    let mut meta = meta.cloned().unwrap_or_default();
    meta.insert(key.to_owned(), mark);
    job.insert("Meta".to_owned(), meta.into());
}

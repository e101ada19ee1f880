//! What the ledger keeps about each job of a stage.

use crate::ledger::Record;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::api::JobKey;
use super::jobspec::FieldPath;
use crate::failure::Failure;
use crate::kinds::driver::Memos;
use crate::step::Step;

/// The memo of a stage with a pack: a [`JobMemo`] for each job, by its ID.
const JOBS: &str = "jobs";

/// A stage with one jobspec has each field of its [`JobMemo`] as a memo of its own.
const FIELDS: [&str; 3] = ["sensitive_fields", "applied_indices", "completed"];

pub(crate) type JobMemos = BTreeMap<String, JobMemo>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct JobMemo {
    /// Which fields of the registered job hold secrets, to mask their old values.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sensitive_fields: Option<Vec<FieldPath>>,
    /// The modify indices of the stack's own versions: the last that became healthy and, if there
    /// is one, a later one that did not. Nomad may have gone back from that by itself.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub applied_indices: Vec<u64>,
    /// The digest of a batch job that has run to its end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub completed: Option<String>,
    /// Set for a job that the pack no longer has, until it is purged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dropped: Option<JobKey>,
}

impl JobMemo {
    pub(super) fn add_applied(&mut self, index: u64, is_healthy: bool) {
        self.applied_indices.truncate(usize::from(!is_healthy));
        self.applied_indices.push(index);
    }

    pub(super) fn set_sensitive(&mut self, mut paths: Vec<FieldPath>) {
        paths.sort();
        paths.dedup();
        self.sensitive_fields = Some(paths);
    }
}

/// `None` unless the stage was last applied with a pack.
pub(super) fn of_pack(step: &Step) -> Option<JobMemos> {
    step.memo(JOBS)
}

/// As [`of_pack`], for any stage.
pub(super) fn of_pack_in(record: &Record) -> Option<JobMemos> {
    serde_json::from_value(record.memo.get(JOBS)?.clone()).ok()
}

pub(super) fn of_jobspec(step: &Step) -> JobMemo {
    let fields = FIELDS.map(|key| Some((key.to_owned(), step.memo::<Json>(key)?)));
    serde_json::from_value(fields.into_iter().flatten().collect()).unwrap_or_default()
}

/// In one form, with the memos of the other form removed.
pub(super) fn entries(jobs: &JobMemos, is_pack: bool) -> Memos {
    let only = jobs.values().next().filter(|_| !is_pack);
    let only = serde_json::to_value(only).unwrap_or_default();
    let all = serde_json::to_value(jobs).ok().filter(|_| is_pack);
    let fields = FIELDS.map(|key| (key, only.get(key).cloned()));
    fields.into_iter().chain([(JOBS, all)]).collect()
}

/// The run has written the stage's [`entries`] before any apply, so they say which form it has.
pub(super) async fn update(
    step: &Step,
    id: &str,
    change: impl FnOnce(&mut JobMemo),
) -> Result<(), Failure> {
    let (mut jobs, is_pack) = match of_pack(step) {
        Some(jobs) => (jobs, true),
        None => ([(id.to_owned(), of_jobspec(step))].into(), false),
    };
    change(jobs.entry(id.to_owned()).or_default());
    for (key, value) in entries(&jobs, is_pack) {
        if step.memo::<Json>(key) != value {
            step.set_memo(key, value.as_ref()).await?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn both_forms_in_the_ledger_are_stable() {
        let stored = json!({
            "a": {"sensitive_fields": [[{"field": "Meta"}]], "applied_indices": [7], "completed": "d"},
            "b": {"dropped": {"id": "b", "namespace": "n", "region": null}},
        });
        let jobs: JobMemos = serde_json::from_value(stored.clone()).unwrap();
        let written = |is_pack| {
            let entries = entries(&jobs, is_pack).into_iter();
            Json::from_iter(entries.filter_map(|(key, value)| Some((key, value?))))
        };
        assert_eq!(written(true), json!({ "jobs": stored }));
        assert_eq!(written(false), stored["a"]);
    }
}

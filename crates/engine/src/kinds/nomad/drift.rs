//! Compares a job with the version that was last applied, which Nomad keeps.

use serde_json::Value as Json;

use super::api::{Api, LiveJob};
use super::instance::Nomad;
use super::jobspec::Rendered;
use super::memo::{APPLIED_INDICES, SENSITIVE_FIELDS};
use super::plan::carry_over;
use super::plan::changes::job_address;
use super::plan::update::Update;
use crate::failure::Failure;
use crate::plan::{Drift, DriftCheck, DriftKind};
use crate::system::json::items;

pub(super) async fn find(nomad: &Nomad, was_applied: bool) -> Result<DriftCheck, Failure> {
    let Some(api) = nomad.api().await? else {
        let unchecked = was_applied.then(|| DriftCheck::unchecked("it is not known where it is"));
        return Ok(unchecked.unwrap_or_default());
    };
    let job = job_address(&api.job.id);
    let Some(live) = api.read().await? else {
        let is_missed = was_applied && !ends_by_itself(nomad).await?;
        let gone = is_missed.then(|| DriftCheck::gone(Drift::new(job, DriftKind::Deleted)));
        return Ok(gone.unwrap_or_default());
    };
    let indices: Vec<u64> = nomad.step.memo(APPLIED_INDICES).unwrap_or_default();
    let mut drift = if indices.contains(&live.state.job_modify_index) {
        Vec::new()
    } else if !indices.is_empty() {
        differences(nomad, &api, &live, &indices).await?
    } else if live.state.stop {
        Vec::new()
    } else {
        return Ok(DriftCheck::unchecked(
            "the ledger does not say which version was applied",
        ));
    };
    if live.state.stop {
        let mut stopped = Drift::new(&job, DriftKind::Stopped);
        if let Some(own) = drift.iter().position(|one| one.address == job) {
            stopped.fields = drift.remove(own).fields;
            stopped.fields.retain(|field| field.path != "Stop");
        }
        drift.insert(0, stopped);
    }
    Ok(DriftCheck::of(drift))
}

/// Nomad's garbage collector takes a batch job that has finished.
async fn ends_by_itself(nomad: &Nomad) -> Result<bool, Failure> {
    Ok(nomad.render().await?.is_some_and(|Rendered { job, .. }| {
        matches!(job["Type"].as_str(), Some("batch" | "sysbatch"))
            && job["Periodic"].is_null()
            && job["ParameterizedJob"].is_null()
    }))
}

/// Empty if the job is like one of the stack's own versions; else how it differs from the last.
async fn differences(
    nomad: &Nomad,
    api: &Api,
    live: &LiveJob,
    indices: &[u64],
) -> Result<Vec<Drift>, Failure> {
    let history: Json = api.get(&["job", &api.job.id, "versions"]).await?;
    let versions = || items(&history["Versions"]);
    let ours = (indices.iter())
        .filter_map(|index| versions().find(|version| version["JobModifyIndex"] == *index));
    let note = "Nomad no longer has the version that was applied";
    let mut drift = vec![Drift::new(job_address(&api.job.id), DriftKind::Changed).with_note(note)];
    for version in ours {
        let mut applied = Rendered {
            job: version.clone(),
            unknown: Vec::new(),
            sensitive: nomad.step.memo(SENSITIVE_FIELDS).unwrap_or_default(),
        };
        let keeps_counts = nomad.config.preserve_counts;
        carry_over::from_live(&mut applied.job, live, keeps_counts, &mut Vec::new());
        let answer = api.plan(&applied.job).await?;
        let repairs = Update::new(nomad, api, &applied, live).changes(&answer.diff);
        drift = repairs.into_iter().map(Drift::repaired_by).collect();
        drift.retain(|one| one.kind != DriftKind::Changed || !one.fields.is_empty());
        if drift.is_empty() {
            break;
        }
    }
    Ok(drift)
}

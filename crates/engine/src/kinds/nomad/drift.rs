//! Compares a job with the version that was last applied, which Nomad keeps.

use serde_json::Value as Json;

use super::api::{Api, LiveJob};
use super::instance::Nomad;
use super::jobspec::Rendered;

use super::plan::carry_over;
use super::plan::changes::{group_address, job_address};
use super::plan::update::Update;
use crate::failure::Failure;
use crate::plan::{Drift, DriftCheck, DriftKind, StagePlan};
use crate::system::json::items;

pub(super) async fn find(
    nomad: &Nomad,
    plan: &StagePlan,
    was_applied: bool,
) -> Result<DriftCheck, Failure> {
    let Some((connection, keys)) = nomad.locate().await? else {
        let unchecked = was_applied.then(|| DriftCheck::unchecked("it is not known where it is"));
        return Ok(unchecked.unwrap_or_default());
    };
    let mut all = DriftCheck::default();
    let mut missed = Vec::new();
    for key in &keys {
        let api = Api::new(&nomad.step, &connection, key.clone())?;
        if let Some(live) = api.read().await? {
            let own = of_job(nomad, &api, &live).await?;
            all.drift.extend(own.drift);
            all.unchecked.extend(own.unchecked);
        } else if was_applied && !ends_by_itself(nomad, &key.id).await? {
            missed.push(&key.id);
        }
    }
    all.is_gone = missed.len() == keys.len();
    for id in missed {
        // Its groups come back with it, which is no edit.
        let addresses = plan.changes.iter().map(|change| change.address.clone());
        let groups = addresses.filter(|it| !all.is_gone && it.starts_with(&group_address(id, "")));
        let gone = [job_address(id)].into_iter().chain(groups);
        let gone = Vec::from_iter(gone.map(|address| Drift::new(address, DriftKind::Deleted)));
        all.drift.extend(gone);
    }
    all.unchecked.dedup();
    Ok(all)
}

async fn of_job(nomad: &Nomad, api: &Api, live: &LiveJob) -> Result<DriftCheck, Failure> {
    let job = job_address(&api.job.id);
    let indices = nomad.memo(&api.job.id).applied_indices;
    let mut drift = if indices.contains(&live.state.job_modify_index) {
        Vec::new()
    } else if !indices.is_empty() {
        differences(nomad, api, live, &indices).await?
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
async fn ends_by_itself(nomad: &Nomad, id: &str) -> Result<bool, Failure> {
    if nomad.memo(id).completed.is_some() {
        return Ok(true);
    }
    let jobs = nomad.render().await?.jobs;
    let is_it = |job: &&Rendered| job.text("ID").is_none_or(|own| own == Some(id));
    Ok(jobs
        .iter()
        .find(is_it)
        .is_some_and(Rendered::ends_by_itself))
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
            sensitive: nomad.memo(&api.job.id).sensitive_fields.unwrap_or_default(),
            ..Rendered::default()
        };
        carry_over::from_live(&mut applied.job, live, &nomad.config, &mut Vec::new());
        let answer = api.plan(&applied.job).await?;
        let repairs = Update::new(nomad, api, &applied, live).changes(&answer.diff);
        drift = repairs.into_iter().map(Drift::repaired_by).collect();
        // Most fields of a group that was added are Nomad's defaults.
        let added = drift.iter_mut().filter(|one| one.kind == DriftKind::Added);
        added.for_each(|one| one.fields.clear());
        drift.retain(|one| one.kind != DriftKind::Changed || !one.fields.is_empty());
        if drift.is_empty() {
            break;
        }
    }
    Ok(drift)
}

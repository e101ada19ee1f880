//! Holds a job against the version that was last applied, which Nomad keeps.

use serde_json::Value as Json;

use super::api::{Api, LiveJob};
use super::changes::job_address;
use super::planning::carry_over;
use super::render::Rendered;
use super::{Nomad, SENSITIVE_FIELDS};
use crate::failure::Failure;
use crate::plan::{Drift, DriftKind, Findings};

/// The memo of the modify indices of the stack's own versions: the last that became healthy and,
/// if there is one, a later one that did not. Nomad may have gone back from that by itself.
pub(super) const APPLIED: &str = "applied_indices";

impl Nomad {
    pub(super) async fn remember_applied(
        &self,
        index: u64,
        is_healthy: bool,
    ) -> Result<(), Failure> {
        let mut indices: Vec<u64> = self.step.memo(APPLIED).unwrap_or_default();
        indices.truncate(usize::from(!is_healthy));
        indices.push(index);
        self.step.set_memo(APPLIED, Some(&indices)).await
    }

    pub(super) async fn find_drift(&self, was_applied: bool) -> Result<Findings, Failure> {
        let unchecked = |why| {
            Ok(if was_applied {
                Findings::unchecked(why)
            } else {
                Default::default()
            })
        };
        let Some(connection) = self.connection()? else {
            return unchecked("it is not known where it is");
        };
        let Some(key) = self.find_job(&connection).await? else {
            return unchecked("it is not known where it is");
        };
        let job = job_address(&key.id);
        let api = Api::new(&self.step, &connection, key)?;
        let Some(live) = api.read().await? else {
            let is_missed = was_applied && !self.ends_by_itself().await?;
            let gone = is_missed.then(|| Findings::gone(Drift::new(job, DriftKind::Deleted)));
            return Ok(gone.unwrap_or_default());
        };
        let indices: Vec<u64> = self.step.memo(APPLIED).unwrap_or_default();
        let mut drift = if indices.contains(&live.state.job_modify_index) {
            Vec::new()
        } else if !indices.is_empty() {
            self.departures(&api, &live, &indices).await?
        } else if live.state.stop {
            Vec::new()
        } else {
            return Ok(Findings::unchecked(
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
        Ok(Findings::of(drift))
    }

    /// Nomad's garbage collector takes a batch job that has finished.
    async fn ends_by_itself(&self) -> Result<bool, Failure> {
        Ok(self.render().await?.is_some_and(|Rendered { job, .. }| {
            matches!(job["Type"].as_str(), Some("batch" | "sysbatch"))
                && job["Periodic"].is_null()
                && job["ParameterizedJob"].is_null()
        }))
    }

    /// Empty if the job is like one of the stack's own versions; else how it differs from the last.
    async fn departures(
        &self,
        api: &Api,
        live: &LiveJob,
        indices: &[u64],
    ) -> Result<Vec<Drift>, Failure> {
        let history: Json = api.get(&["job", &api.job.id, "versions"]).await?;
        let versions = || history["Versions"].as_array().into_iter().flatten();
        let ours = (indices.iter())
            .filter_map(|index| versions().find(|version| version["JobModifyIndex"] == *index));
        let note = "Nomad no longer has the version that was applied";
        let mut drift = vec![Drift::new(job_address(&api.job.id), DriftKind::Changed).noting(note)];
        for version in ours {
            let mut applied = Rendered {
                job: version.clone(),
                unknown: Vec::new(),
                sensitive: self.step.memo(SENSITIVE_FIELDS).unwrap_or_default(),
            };
            carry_over(
                &mut applied.job,
                live,
                self.config.preserve_counts,
                &mut Vec::new(),
            );
            let answer = api.plan(&applied.job).await?;
            let repairs = self.update(api, &applied, live).changes(&answer.diff);
            drift = repairs.into_iter().map(Drift::repaired_by).collect();
            drift.retain(|one| one.kind != DriftKind::Changed || !one.fields.is_empty());
            if drift.is_empty() {
                break;
            }
        }
        Ok(drift)
    }
}

//! `stack drift`: what was changed outside, told apart from the edits that are not applied yet.

use std::sync::Arc;

use crate::event::{Status, StepReport};
use crate::failure::Failure;
use crate::plan::{DriftCheck, StageAction, StageDrift};
use crate::run::{self, Preview, Run};

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DriftReport {
    pub stack: String,
    pub environment: String,
    pub stages: Vec<StageDrift>,
    pub notes: Vec<String>,
    /// The steps that failed, and those that were skipped because of them.
    pub failures: Vec<StepReport>,
    pub status: Status,
}

impl DriftReport {
    pub fn has_drift(&self) -> bool {
        self.stages.iter().any(|stage| !stage.drift.is_empty())
    }

    /// Whether every stage could be checked in full.
    pub fn is_complete(&self) -> bool {
        self.status == Status::Succeeded
            && self.stages.iter().all(|stage| stage.unchecked.is_empty())
    }
}

pub(super) async fn find(run: &Arc<Run>) -> Result<DriftReport, Failure> {
    let (preview, mut found) = run::preview_for_drift(run).await?;
    let Preview {
        plan,
        failures,
        status,
    } = preview.masked(&run.shared.secrets);
    let stages: Vec<_> = (plan.stages.into_iter())
        .map(|stage| {
            let findings = match found.remove(&stage.address) {
                Some(findings) => findings,
                None if stage.action == StageAction::Deferred
                    && !run.records.of_block(&stage.address).is_empty() =>
                {
                    DriftCheck::unchecked("its instances are not known")
                }
                None => DriftCheck::default(),
            };
            StageDrift::new(stage, findings, &run.shared.secrets)
        })
        .collect();
    let is_unsure =
        !run.shared.ledger.existed() && stages.iter().any(|stage| stage.unapplied.is_pending());
    let note = "there is no ledger for this environment, so what was deleted or deployed by hand looks like an edit";
    Ok(DriftReport {
        stack: plan.stack,
        environment: plan.environment,
        stages,
        notes: is_unsure.then(|| note.to_owned()).into_iter().collect(),
        failures,
        status,
    })
}

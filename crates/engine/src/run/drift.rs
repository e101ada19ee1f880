//! A preview in which each stage is planned against the others as they stand, so that an edit to
//! one neither passes for drift in the next nor hides it.

use std::collections::BTreeMap;
use std::sync::Arc;

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::StageAddress;

use super::stage::StageWork;
use super::walk::Finding;
use super::{Preview, Run};
use crate::event::{Status, StepReport};
use crate::failure::{Failure, FailureKind};
use crate::kinds::Observed;
use crate::ledger::Record;
use crate::plan::{DriftKind, Findings, Goal, StageAction, StageDrift, StagePlan};
use crate::system::sync::locked;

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

/// What has been found of each stage so far.
pub(super) type Inspections = BTreeMap<StageAddress, Inspection>;

pub(super) struct Inspection {
    findings: Findings,
    /// It has drifted, or a stage before it has.
    is_shaken: bool,
}

impl Run {
    pub(crate) async fn drift(self: &Arc<Self>) -> Result<DriftReport, Failure> {
        *locked(&self.inspections) = Some(Inspections::new());
        let Preview {
            plan,
            failures,
            status,
            ..
        } = self
            .preview(Goal::Apply)
            .await?
            .masked(&self.shared.secrets);
        let mut inspections = locked(&self.inspections).take().unwrap_or_default();
        let stages: Vec<_> = (plan.stages.into_iter())
            .map(|stage| {
                let findings = match inspections.remove(&stage.address) {
                    Some(inspection) => inspection.findings,
                    None if stage.action == StageAction::Deferred
                        && !self.records_of(&stage.address).is_empty() =>
                    {
                        Findings::unchecked("its instances are not known")
                    }
                    None => Findings::default(),
                };
                StageDrift::new(stage, findings, &self.shared.secrets)
            })
            .collect();
        let is_unsure = !self.shared.ledger.existed()
            && stages.iter().any(|stage| stage.unapplied.is_pending());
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

    pub(super) fn looks_for_drift(&self) -> bool {
        locked(&self.inspections).is_some()
    }
}

impl StageWork {
    /// In place of a preview.
    pub(super) async fn inspect(&mut self, finding: &mut Finding) -> Result<(), Failure> {
        let address = self.config.address.clone();
        let applied = (self.run.record(&address)).filter(|record| record.applied_at.is_some());
        let waits = !self.situation.waits_for.is_empty();
        if applied.is_some() {
            self.situation.waits_for.clear();
        }
        let is_behind_drift =
            locked(&self.run.inspections)
                .iter()
                .flatten()
                .any(|(stage, inspection)| {
                    let is_before = |before: &StageAddress| before.block() == stage.block();
                    inspection.is_shaken && self.depends_on.iter().any(is_before)
                });
        let findings = match self.compare(applied.as_ref(), finding).await {
            // What was changed before it may be its server.
            Err(failure)
                if is_behind_drift
                    && (failure.kind == FailureKind::Unreachable
                        || (waits && failure.kind == FailureKind::Error)) =>
            {
                finding.pending = true;
                finding.plan = Some(StagePlan::new(address.clone(), StageAction::None));
                let why = failure.diagnostics.first().map(ToString::to_string);
                Findings::unchecked(format!(
                    "a stage before it has drifted, and: {}",
                    why.unwrap_or_default()
                ))
            }
            findings => findings?,
        };
        let inspection = Inspection {
            is_shaken: is_behind_drift || !findings.drift.is_empty(),
            findings,
        };
        if let Some(all) = &mut *locked(&self.run.inspections) {
            all.insert(address, inspection);
        }
        Ok(())
    }

    async fn compare(
        &mut self,
        applied: Option<&Record>,
        finding: &mut Finding,
    ) -> Result<Findings, Failure> {
        let (mut driver, guessed) = match self.take_head_start().await {
            Some(guess) => (guess.driver, Some(guess.planned)),
            None => (
                self.driver(self.step.with_deadline(self.config.timeout)),
                None,
            ),
        };
        let mut findings = Findings::default();
        // The last part of a stage that interleaves plans all of it.
        if self.scope.early.is_none() {
            let planned = match guessed {
                Some(planned) => Ok(planned),
                None => driver.plan(self.goal).await,
            };
            let planned = self.complete(planned, driver.occupant()).await?;
            let has_changes = planned.plan.action.is_pending();
            let is_new_behind_new = !self.situation.waits_for.is_empty();
            if !is_new_behind_new || !planned.plan.outside.is_empty() {
                findings = driver.drift(&planned.plan, applied).await?;
            }
            finding.value = planned.value;
            finding.plan = Some(planned.plan);
            if !has_changes || is_new_behind_new {
                finding.pending = has_changes;
                return Ok(findings);
            }
        } else if !self.situation.waits_for.is_empty() {
            finding.pending = true;
            return Ok(findings);
        }
        (finding.value, finding.pending) = match driver.observe().await? {
            Observed::Present(value) => (value, false),
            Observed::Absent(value) => (value, true),
            Observed::Unknown => (Value::unknown(), true),
        };
        self.step.secrets().add_value(&finding.value);
        finding.pending |= (findings.drift.iter())
            .any(|drift| matches!(drift.kind, DriftKind::Stopped | DriftKind::Undone));
        Ok(findings)
    }
}

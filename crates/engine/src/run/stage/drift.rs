//! Looks for drift in one stage, against the others as they stand.

use stack_hcl_parse::eval::Value;

use super::instance::StageRun;
use super::plan;
use super::speculative::Speculated;
use crate::failure::{Failure, FailureKind};
use crate::kinds::driver::Observed;
use crate::ledger::Record;
use crate::plan::{DriftCheck, DriftKind, StageAction, StagePlan};
use crate::run::job::result::JobResult;

pub(super) async fn inspect(
    stage: &mut StageRun,
    is_behind_drift: bool,
    speculated: Speculated,
    result: &mut JobResult,
) -> Result<(), Failure> {
    let applied = stage.record().filter(|record| record.applied_at.is_some());
    let waits = !stage.situation.waits_for.is_empty();
    if applied.is_some() {
        stage.situation.waits_for.clear();
        stage.situation.pending = Default::default();
    }
    let findings = match compare(stage, speculated, applied.as_ref(), result).await {
        // What was changed before it may be its server.
        Err(failure)
            if is_behind_drift
                && (failure.kind == FailureKind::Unreachable
                    || (waits && failure.kind == FailureKind::Error)) =>
        {
            result.pending = true;
            result.plan = Some(StagePlan::new(stage.address().clone(), StageAction::None));
            let why = failure.diagnostics.first().map(ToString::to_string);
            DriftCheck::unchecked(format!(
                "a stage before it has drifted, and: {}",
                why.unwrap_or_default()
            ))
        }
        findings => findings?,
    };
    if is_behind_drift || !findings.drift.is_empty() {
        result.carryover.drifted.insert(stage.address().block());
    }
    result.drift = Some(findings);
    Ok(())
}

async fn compare(
    stage: &StageRun,
    speculated: Speculated,
    applied: Option<&Record>,
    result: &mut JobResult,
) -> Result<DriftCheck, Failure> {
    let (mut driver, speculative) = match speculated.finish(stage).await {
        Some(held) => (held.driver, Some(held.planned)),
        None => (stage.driver(stage.timed_step()), None),
    };
    let is_new_behind_new = !stage.situation.waits_for.is_empty();
    let mut findings = DriftCheck::default();
    // The last part of a stage that interleaves plans all of it.
    if stage.situation.early.is_none() {
        let planned = match speculative {
            Some(planned) => plan::check(stage, Ok(planned), driver.occupant()).await?,
            None => plan::next(stage, &mut driver).await?,
        };
        let has_changes = planned.plan.action.is_pending();
        if !is_new_behind_new || !planned.plan.refresh_drift.is_empty() {
            findings = driver.drift(&planned.plan, applied).await?;
        }
        result.value = planned.value;
        result.plan = Some(planned.plan);
        if !has_changes || is_new_behind_new {
            result.pending = has_changes;
            return Ok(findings);
        }
    } else if is_new_behind_new {
        result.pending = true;
        return Ok(findings);
    }
    (result.value, result.pending) = match driver.observe().await? {
        Observed::Present(value) => (value, false),
        Observed::Absent(value) => (value, true),
        Observed::Unknown => (Value::unknown(), true),
    };
    stage.step.secrets().add_value(&result.value);
    result.pending |= (findings.drift.iter())
        .any(|drift| matches!(drift.kind, DriftKind::Stopped | DriftKind::Undone));
    Ok(findings)
}

//! What an apply writes to a stage's record in the ledger.

use std::time::Duration;

use jiff::Timestamp;
use stack_hcl_parse::eval::Value;

use super::instance::StageRun;
use crate::failure::Failure;
use crate::kinds;
use crate::kinds::driver::{Memos, Planned};
use crate::kinds::handle::Handle;
use crate::ledger::{Identity, Place, Record};
use crate::plan::Goal;
use crate::run::context::records::EACH_VALUE;
use crate::system::git;

/// What the stage's driver last saw.
pub(super) struct Seen {
    place: Option<Place>,
    identity: Option<Identity>,
    memos: Memos,
}

impl Seen {
    pub(super) fn by(driver: &Handle, planned: &Planned<()>) -> Self {
        Self {
            place: planned.place.clone(),
            identity: driver.occupant().map(|found| found.identity),
            memos: driver.memos(),
        }
    }
}

/// Written before the first change, so that even a crash leaves a trace of the stage.
pub(super) async fn start(stage: &StageRun, seen: &Seen) -> Result<(), Failure> {
    update(stage, |record| {
        describe(stage, seen, record);
        record.in_flight = true;
        record.fingerprint = None;
        set_planned_at(stage, record);
    })
    .await
}

/// `failed` if a change was begun and not finished, or the stage did not become ready.
pub(super) async fn stop(stage: &StageRun, seen: &Seen, failed: bool) -> Result<(), Failure> {
    if stage.record().is_none() {
        return Ok(());
    }
    update(stage, |record| {
        record.in_flight = false;
        record.failed |= failed;
        if failed && seen.identity.is_some() && stage.goal == Goal::Apply {
            record.set_identity(seen.identity.clone());
        }
    })
    .await
}

/// `took` is `None` if nothing had to change.
pub(super) async fn success(
    stage: &StageRun,
    seen: &Seen,
    value: &Value,
    took: Option<Duration>,
    fingerprint: Option<String>,
) -> Result<(), Failure> {
    let run = &stage.run;
    if stage.situation.early.is_some() || stage.situation.destroy_only.is_some() {
        return stop(stage, seen, false).await;
    }
    if stage.goal == Goal::Destroy {
        return run.records.remove(stage.address()).await;
    }
    update(stage, |record| {
        describe(stage, seen, record);
        record.in_flight = false;
        record.failed = false;
        record.fingerprint.clone_from(&fingerprint);
        if run.options.part.is_some() {
            set_planned_at(stage, record);
        }
        set_memos(record, kinds::of(&stage.config).memos_of_value(value));
        record.seconds = took.map(|took| took.as_secs_f64()).or(record.seconds);
        if took.is_some() || record.applied_at.is_none() {
            record.applied_at = Some(Timestamp::now());
            record.commit = git::head_commit(&run.shared.root);
        }
    })
    .await
}

fn describe(stage: &StageRun, seen: &Seen, record: &mut Record) {
    if stage.goal == Goal::Destroy {
        return;
    }
    if let Some(place) = &seen.place {
        record.place = Some(place.clone());
        record.set_identity(seen.identity.clone());
    }
    // Until a stage has moved, its memos must go on describing its old place.
    if seen.place.is_some() || record.place.is_none() {
        set_memos(record, seen.memos.clone());
    }
    record.depends_on = stage.run.depends_on(stage.node);
    record.prevent_destroy = stage.config.prevent_destroy;
    let each = stage.each.as_ref().filter(|each| !each.has_sensitive());
    let each = each.and_then(Value::expose_json);
    let each = each.filter(|each| !stage.step.secrets().appears_in_plan(&each.to_string()));
    set_memos(record, vec![(EACH_VALUE, each)]);
}

fn set_memos(record: &mut Record, memos: Memos) {
    for (key, value) in memos {
        match value {
            Some(value) => record.memo.insert(key.to_owned(), value),
            None => record.memo.remove(key),
        };
    }
}

fn set_planned_at(stage: &StageRun, record: &mut Record) {
    let made_at = stage.run.saved_at.unwrap_or(stage.run.began_at);
    record.planned_at = record.planned_at.max(Some(made_at));
}

async fn update(stage: &StageRun, change: impl FnOnce(&mut Record) + Send) -> Result<(), Failure> {
    let change = |record: &mut Option<Record>| change(record.get_or_insert_default());
    stage
        .run
        .shared
        .ledger
        .change(stage.address(), change)
        .await
}

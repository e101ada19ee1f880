//! What a run reads from the ledger and writes to it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::{Instance, StageAddress};
use stack_hcl_parse::syntax::Diagnostic;

use super::Run;
use super::expand::stage_of;
use super::stage::StageWork;
use crate::failure::Failure;
use crate::kinds::terraform;
use crate::ledger::Records;
use crate::ledger::{LockScope, Place, Record};
use crate::plan::Goal;
use crate::system::git;
use crate::system::sync::locked;

/// The memo that keeps `each.value`, so that an instance can be destroyed once its key is dropped.
const EACH_VALUE: &str = "each_value";

impl Run {
    /// The ledger's records, under the names that `moved` blocks give them.
    pub(super) fn records(&self) -> Arc<Records> {
        let stored = self.shared.ledger.records();
        if !self.has_moves_to_record() {
            return stored;
        }
        // No record changes until the moves are recorded, except under a new lock.
        let mut renamed = locked(&self.renamed_records);
        match &*renamed {
            Some((from, to)) if Arc::ptr_eq(from, &stored) => Arc::clone(to),
            _ => {
                let mut records = Records::clone(&stored);
                self.rename(&mut records);
                Arc::clone(&renamed.insert((stored, Arc::new(records))).1)
            }
        }
    }

    fn has_moves_to_record(&self) -> bool {
        !self.analysis.context.stack().moves().is_empty()
            && !self.moves_recorded.load(Ordering::Relaxed)
    }

    pub(super) fn records_of(&self, block: &StageAddress) -> BTreeMap<StageAddress, Record> {
        let first = StageAddress {
            key: None,
            ..block.clone()
        };
        (self.records().range(first..))
            .take_while(|(stage, _)| stage.kind == block.kind && stage.name == block.name)
            .map(|(stage, record)| (stage.clone(), record.clone()))
            .collect()
    }

    /// The records of the stage at `node`.
    pub(super) fn records_at(&self, node: usize) -> BTreeMap<StageAddress, Record> {
        stage_of(self.block(node).address())
            .map(|stage| self.records_of(&stage))
            .unwrap_or_default()
    }

    pub(super) fn record(&self, stage: &StageAddress) -> Option<Record> {
        match self.has_moves_to_record() {
            true => self.records().get(stage).cloned(),
            false => self.shared.ledger.record(stage),
        }
    }

    /// The name that the ledger has for `stage` until its move is applied.
    pub(super) fn recorded_as(&self, stage: &StageAddress) -> StageAddress {
        let ledger = &self.shared.ledger;
        let moved = ledger.record(stage).is_none() && self.record(stage).is_some();
        let old = moved.then(|| {
            ledger
                .records()
                .keys()
                .find(|old| self.new_name(old) == *stage)
                .cloned()
        });
        old.flatten().unwrap_or_else(|| stage.clone())
    }

    pub(super) fn last_duration(&self, stage: &StageAddress) -> Option<Duration> {
        Duration::try_from_secs_f64(self.shared.ledger.record(stage)?.seconds?).ok()
    }

    fn note_plan(&self, record: &mut Record) {
        let made_at = self.saved_at.get().unwrap_or(&self.began_at);
        record.planned_at = record.planned_at.max(Some(*made_at));
    }

    fn new_name(&self, old: &StageAddress) -> StageAddress {
        let moves = self.analysis.context.stack().moves();
        let step = |name: &StageAddress| {
            moves
                .iter()
                .find_map(|moved| match (&moved.from.key, &moved.to.key) {
                    _ if moved.from == *name => Some(moved.to.clone()),
                    (None, None) if moved.from.block() == name.block() => Some(StageAddress {
                        key: name.key.clone(),
                        ..moved.to.clone()
                    }),
                    _ => None,
                })
        };
        std::iter::successors(Some(old.clone()), step)
            .take(moves.len() + 1)
            .last()
            .unwrap_or_else(|| old.clone())
    }

    /// A record whose new name is taken keeps its old one, and is reported as an orphan.
    fn rename(&self, records: &mut BTreeMap<StageAddress, Record>) {
        if self.analysis.context.stack().moves().is_empty() {
            return;
        }
        for old in records.keys().cloned().collect::<Vec<_>>() {
            let new = self.new_name(&old);
            if !records.contains_key(&new)
                && let Some(record) = records.remove(&old)
            {
                records.insert(new, record);
            }
        }
        for before in records
            .values_mut()
            .flat_map(|record| &mut record.depends_on)
        {
            *before = StageAddress {
                key: None,
                ..self.new_name(before)
            };
        }
    }
}

pub(super) async fn apply_moves(run: &Run) -> Result<(), Failure> {
    let ledger = &run.shared.ledger;
    if !run.records().keys().eq(ledger.records().keys()) {
        ledger.change_all(|records| run.rename(records)).await?;
    }
    run.moves_recorded.store(true, Ordering::Relaxed);
    Ok(())
}

/// Outside `locked`, a stage in flight may be that of a live run.
pub(super) fn name_unfinished_stages(run: &Run, locked: &LockScope) {
    for (stage, _) in run
        .records()
        .iter()
        .filter(|(stage, record)| record.in_flight && locked.uses(&stage.block().to_string()))
    {
        run.notice(Diagnostic::warning(format!(
            "the last run ended abruptly while it was changing {stage}"
        )));
    }
}

pub(super) async fn drop_stage(run: &Run, stage: &StageAddress) -> Result<(), Failure> {
    run.shared
        .ledger
        .change(stage, |record| *record = None)
        .await
}

pub(super) fn instance(address: &StageAddress, record: &Record) -> Instance {
    match record.memo.get(EACH_VALUE) {
        Some(value) => Instance::with_value(address.clone(), Value::from_json(value)),
        None => Instance::bare(address.clone()),
    }
}

impl StageWork {
    /// Written before the first change, so that even a crash leaves a trace of the stage.
    pub(super) async fn record_start(&self, place: Option<&Place>) -> Result<(), Failure> {
        self.update_record(|record| {
            self.describe_in(record, place);
            record.in_flight = true;
            self.run.note_plan(record);
            record.fingerprint = None;
        })
        .await
    }

    /// `failed` if a change was begun and not finished, or the stage did not become ready.
    pub(super) async fn record_stop(&self, failed: bool) -> Result<(), Failure> {
        if self.run.record(&self.config.address).is_none() {
            return Ok(());
        }
        self.update_record(|record| {
            record.in_flight = false;
            record.failed |= failed;
            if failed && self.identity.is_some() && self.goal == Goal::Apply {
                record.identify(self.identity.clone());
            }
        })
        .await
    }

    /// `took` is `None` if nothing had to change.
    pub(super) async fn record_success(
        &self,
        place: Option<&Place>,
        value: &Value,
        took: Option<Duration>,
        fingerprint: Option<String>,
    ) -> Result<(), Failure> {
        if self.scope.early.is_some() || self.scope.destroy_only.is_some() {
            return self.record_stop(false).await;
        }
        if self.goal == Goal::Destroy {
            return drop_stage(&self.run, &self.config.address).await;
        }
        self.update_record(|record| {
            self.describe_in(record, place);
            record.in_flight = false;
            record.failed = false;
            record.fingerprint.clone_from(&fingerprint);
            if self.run.options.part.is_some() {
                self.run.note_plan(record);
            }
            terraform::note_null_outputs(&mut record.memo, value);
            terraform::note_resources(&mut record.memo, value);
            record.seconds = took.map(|took| took.as_secs_f64()).or(record.seconds);
            if took.is_some() || record.applied_at.is_none() {
                record.applied_at = Some(jiff::Timestamp::now());
                record.commit = git::head_commit(&self.run.shared.root);
            }
        })
        .await
    }

    fn describe_in(&self, record: &mut Record, place: Option<&Place>) {
        if self.goal == Goal::Destroy {
            return;
        }
        if let Some(place) = place {
            record.place = Some(place.clone());
            record.identify(self.identity.clone());
        }
        // Until a stage has moved, they must go on describing its old place.
        let is_in_place = place.is_some() || record.place.is_none();
        for (key, value) in self.memos.iter().filter(|_| is_in_place) {
            record.memo.remove(*key);
            record
                .memo
                .extend(value.clone().map(|value| ((*key).to_owned(), value)));
        }
        record.depends_on = self.depends_on.clone();
        record.prevent_destroy = self.config.prevent_destroy;
        let each = self
            .each
            .as_ref()
            .filter(|each| !each.has_sensitive())
            .and_then(Value::expose_json);
        match each.filter(|each| !self.run.shared.secrets.plainly_in(&each.to_string())) {
            Some(each) => record.memo.insert(EACH_VALUE.to_owned(), each),
            None => record.memo.remove(EACH_VALUE),
        };
    }

    async fn update_record(&self, change: impl FnOnce(&mut Record) + Send) -> Result<(), Failure> {
        let change = |record: &mut Option<Record>| change(record.get_or_insert_default());
        self.run
            .shared
            .ledger
            .change(&self.config.address, change)
            .await
    }
}

//! Stores changes to the records, at a cost that does not grow with the ledger.
//!
//! A small ledger is written whole each time. For a large one, a run that holds the lock adds each
//! change to a journal of its own, which the ledger names and every reader replays. The run writes
//! the ledger whole when its journal has grown as large, and when it ends. Runs that go together
//! change different stages, so their journals need no order among them.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;

use serde_json::{Map, Value as Json};
use stack_hcl_parse::stack::StageAddress;

use super::format::{Document, OpenJournal, damaged};
use super::store::Turns;
use super::{Ledger, LockScope, Record, Records, lease};
use crate::failure::Failure;

/// Up to this size, a journal would save nothing.
const SMALL_LEDGER_BYTES: usize = 16 << 10;

/// `None` drops a record.
type Changes = BTreeMap<StageAddress, Option<Record>>;

#[derive(Default)]
pub(super) struct Writer {
    /// What this run has locked, while it has.
    pub scope: Option<LockScope>,
    journal: Option<Journal>,
}

struct Journal {
    id: String,
    entries: usize,
    /// How many more bytes it may take.
    room: usize,
    changes: Changes,
}

impl Ledger {
    /// Changes one record, which is `None` where there is none, and stores it if it differs.
    pub(crate) async fn change(
        &self,
        stage: &StageAddress,
        change: impl FnOnce(&mut Option<Record>) + Send,
    ) -> Result<(), Failure> {
        let mut writer = self.0.writer.lock().await;
        let before = self.record(stage);
        let mut after = before.clone();
        change(&mut after);
        let changes = (after != before).then(|| (stage.clone(), after));
        self.store(&mut writer, changes.into_iter().collect()).await
    }

    /// As [`change`](Self::change), for any number of records at once.
    pub(crate) async fn change_all(
        &self,
        change: impl FnOnce(&mut Records) + Send,
    ) -> Result<(), Failure> {
        let mut writer = self.0.writer.lock().await;
        let before = self.records();
        let mut after = Records::clone(&before);
        change(&mut after);
        let changes = (before.keys().chain(after.keys()))
            .filter(|stage| before.get(stage) != after.get(stage))
            .map(|stage| (stage.clone(), after.get(stage).cloned()));
        self.store(&mut writer, changes.collect()).await
    }

    /// Before the lock is released: leaves no journal of this run, or of a dead one in its scope.
    pub(super) async fn close_journals(&self) -> Result<(), Failure> {
        let mut writer = self.0.writer.lock().await;
        let finished = self.finished_journals(&writer, &self.copy().document);
        let closed = match finished.is_empty() && writer.journal.is_none() {
            true => Ok(()),
            false => self.write_whole(&mut writer, Changes::new(), false).await,
        };
        writer.scope = None;
        closed
    }

    /// Brings `document` up to date with the journals that it names.
    pub(super) async fn replay_journals(&self, document: &mut Document) -> Result<(), Failure> {
        let damaged = |error| damaged(&self.location(), &error);
        for (id, open) in document.journals.clone() {
            let entries = self.0.store.journal_entries(&id, open.included).await?;
            for entry in &entries {
                let records: Map<String, Json> = serde_json::from_slice(entry).map_err(damaged)?;
                for (name, record) in records {
                    document.set_stored(name, record).map_err(damaged)?;
                }
            }
            let included = open.included + entries.len();
            document
                .journals
                .insert(id, OpenJournal { included, ..open });
        }
        Ok(())
    }

    async fn store(&self, writer: &mut Writer, changes: Changes) -> Result<(), Failure> {
        if changes.is_empty() {
            return Ok(());
        }
        match writer.journal.as_mut().filter(|journal| journal.room > 0) {
            Some(journal) => self.append(journal, changes).await?,
            None => self.write_whole(writer, changes, true).await?,
        }
        // What was done is recorded all the same, but nothing more may start.
        match self.0.lock_lost.load(Ordering::Relaxed) {
            true => Err(lease::lock_lost()),
            false => Ok(()),
        }
    }

    async fn append(&self, journal: &mut Journal, changes: Changes) -> Result<(), Failure> {
        let entry = entry_of(&changes).map_err(std::io::Error::from)?;
        // After a write that fails, and may be torn, nothing more is added.
        let room = std::mem::take(&mut journal.room).saturating_sub(entry.len());
        let store = &self.0.store;
        store
            .add_to_journal(&journal.id, journal.entries, entry)
            .await?;
        (journal.room, journal.entries) = (room, journal.entries + 1);
        apply(&changes, &mut self.copy().document);
        journal.changes.extend(changes);
        Ok(())
    }

    /// If another run wrote in between, its changes to other stages are kept.
    async fn write_whole(
        &self,
        writer: &mut Writer,
        changes: Changes,
        may_open_journal: bool,
    ) -> Result<(), Failure> {
        let (mut turns, mut is_stale) = (Turns::default(), false);
        while turns.next().await {
            if std::mem::replace(&mut is_stale, true) {
                self.reload().await?;
            }
            let (mut document, expected, size) = {
                let copy = self.copy();
                (copy.document.clone(), copy.version.clone(), copy.size)
            };
            document.serial = document.serial.wrapping_add(1);
            let mut finished = self.finished_journals(writer, &document);
            if let Some(own) = &writer.journal {
                apply(&own.changes, &mut document);
                finished.insert(own.id.clone(), own.entries);
            }
            apply(&changes, &mut document);
            document.journals.retain(|id, _| !finished.contains_key(id));

            let scope = writer.scope.clone();
            let next = scope.filter(|_| may_open_journal && size > SMALL_LEDGER_BYTES);
            let next = next.map(|scope| {
                let id = uuid::Uuid::new_v4().simple().to_string();
                document
                    .journals
                    .insert(id.clone(), OpenJournal { scope, included: 0 });
                Journal {
                    id,
                    entries: 0,
                    room: size,
                    changes: Changes::new(),
                }
            });
            let bytes = document.to_bytes()?;
            let size = bytes.len();
            if let Some(version) = self.0.store.write(bytes, expected).await? {
                {
                    let mut copy = self.copy();
                    (copy.document, copy.version, copy.size) = (document, Some(version), size);
                }
                writer.journal = next;
                for (id, entries) in finished {
                    self.0.store.discard_journal(&id, entries).await;
                }
                return Ok(());
            }
        }
        Err(Turns::exhausted(&self.location()))
    }

    /// The journals, with their lengths, of the runs that could not be alive while we hold our lock.
    fn finished_journals(&self, writer: &Writer, document: &Document) -> BTreeMap<String, usize> {
        let is_held = !self.0.lock_lost.load(Ordering::Relaxed);
        let ours = writer.scope.as_ref().filter(|_| is_held);
        (document.journals.iter())
            .filter(|(_, open)| ours.is_some_and(|ours| ours.excludes(&open.scope)))
            .map(|(id, open)| (id.clone(), open.included))
            .collect()
    }
}

fn apply(changes: &Changes, document: &mut Document) {
    for (stage, record) in changes {
        document.set(stage, record.clone());
    }
}

/// One line of JSON.
fn entry_of(changes: &Changes) -> serde_json::Result<Vec<u8>> {
    let mut records = Map::new();
    for (stage, record) in changes {
        let stored = record.as_ref().map(Record::to_stored).transpose()?;
        records.insert(stage.to_string(), stored.unwrap_or_default());
    }
    serde_json::to_vec(&records)
}

//! This process's copy of a ledger. It stores changes at a cost that does not grow with the ledger.
//!
//! A small ledger is written whole each time. For a large one, a run that holds the lock adds each
//! change to a journal of its own, which the ledger names and every reader replays. The run writes
//! the ledger whole when its journal has grown as large, and when it ends. Concurrent runs
//! change different stages, so their journals can be replayed in any order.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use object_store::UpdateVersion as Version;
use serde_json::{Map, Value as Json};
use stack_hcl_parse::stack::StageAddress;

use super::format::{Document, OpenJournal, Record, Records, damaged};
use super::scope::LockScope;
use super::store::retries::Retries;
use super::store::{Store, lease};
use crate::failure::Failure;
use crate::system::sync::locked;

/// Up to this size, a journal would save nothing.
const SMALL_LEDGER_BYTES: usize = 16 << 10;

/// `None` drops a record.
type Changes = BTreeMap<StageAddress, Option<Record>>;

pub(super) struct LocalCopy {
    pub store: Store,
    /// Set if someone has cleared this run's lock while it held it.
    pub lock_lost: Arc<AtomicBool>,
    snapshot: Mutex<Snapshot>,
    writer: tokio::sync::Mutex<Writer>,
}

/// The ledger as it was last read or written.
pub(super) struct Snapshot {
    pub document: Document,
    /// Whether it was found in the store, as opposed to first written by this run.
    pub existed: bool,
    /// `None` if nothing is stored yet.
    version: Option<Version>,
    /// Its stored size in bytes.
    size: usize,
}

#[derive(Default)]
struct Writer {
    /// What this run has locked, for as long as it holds the lock.
    scope: Option<LockScope>,
    journal: Option<Journal>,
}

struct Journal {
    id: String,
    entries: usize,
    /// How many more bytes it may take.
    room: usize,
    changes: Changes,
}

impl LocalCopy {
    /// The copy is empty until [`reload`](Self::reload).
    pub(super) fn new(store: Store) -> Self {
        Self {
            store,
            lock_lost: Arc::default(),
            snapshot: Mutex::new(Snapshot {
                document: Document::empty(),
                existed: false,
                version: None,
                size: 0,
            }),
            writer: tokio::sync::Mutex::default(),
        }
    }

    pub(super) fn snapshot(&self) -> MutexGuard<'_, Snapshot> {
        locked(&self.snapshot)
    }

    pub(super) fn records(&self) -> Arc<Records> {
        Arc::clone(&self.snapshot().document.stages)
    }

    pub(super) async fn reload(&self) -> Result<(), Failure> {
        let Some((bytes, version)) = self.store.read().await? else {
            // If someone has deleted the ledger, the next write restores it from this copy.
            self.snapshot().version = None;
            return Ok(());
        };
        let mut document = Document::parse(&bytes, &self.store.location())?;
        self.replay_journals(&mut document).await?;
        *self.snapshot() = Snapshot {
            document,
            existed: true,
            version: Some(version),
            size: bytes.len(),
        };
        Ok(())
    }

    /// Starts from the content of `other`, for as long as nothing is stored here.
    pub(super) fn start_from(&self, other: &Self) {
        let mut document = other.snapshot().document.clone();
        // They have been replayed, and their entries are in the other store.
        document.journals.clear();
        let mut snapshot = self.snapshot();
        (snapshot.document, snapshot.existed) = (document, true);
    }

    /// Writes the ledger, unless it is in the store already.
    pub(super) async fn ensure_stored(&self) -> Result<(), Failure> {
        let mut writer = self.writer.lock().await;
        if self.snapshot().version.is_some() {
            return Ok(());
        }
        self.write_whole(&mut writer, Changes::new(), false).await
    }

    /// Stores the changes that `changes` asks for. No other update runs in between.
    pub(super) async fn update(
        &self,
        changes: impl FnOnce(&Records) -> Changes + Send,
    ) -> Result<(), Failure> {
        let mut writer = self.writer.lock().await;
        let changes = changes(&self.records());
        if changes.is_empty() {
            return Ok(());
        }
        match writer.journal.as_mut().filter(|journal| journal.room > 0) {
            Some(journal) => self.append(journal, changes).await?,
            None => self.write_whole(&mut writer, changes, true).await?,
        }
        // A run that has lost its lock still records what it did, but may start nothing more.
        match self.lock_lost.load(Ordering::Relaxed) {
            true => Err(lease::lock_lost()),
            false => Ok(()),
        }
    }

    /// Notes that this run holds the lock, which allows it to open a journal.
    pub(super) async fn set_locked_scope(&self, scope: LockScope) {
        self.writer.lock().await.scope = Some(scope);
    }

    /// Merges this run's journal into the ledger, with those that dead runs left in its scope.
    /// This must be done before the lock is released.
    pub(super) async fn close_journals(&self) -> Result<(), Failure> {
        let mut writer = self.writer.lock().await;
        let finished = self.finished_journals(&writer, &self.snapshot().document);
        let closed = match finished.is_empty() && writer.journal.is_none() {
            true => Ok(()),
            false => self.write_whole(&mut writer, Changes::new(), false).await,
        };
        writer.scope = None;
        closed
    }

    /// Brings `document` up to date with the journals that it names.
    async fn replay_journals(&self, document: &mut Document) -> Result<(), Failure> {
        let damaged = |error| damaged(&self.store.location(), &error);
        for (id, open) in document.journals.clone() {
            let entries = self.store.journal_entries(&id, open.included).await?;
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

    async fn append(&self, journal: &mut Journal, changes: Changes) -> Result<(), Failure> {
        let entry = entry_of(&changes).map_err(std::io::Error::from)?;
        // A failed write may leave half an entry, so `room` stays 0 unless it succeeds.
        let room = std::mem::take(&mut journal.room).saturating_sub(entry.len());
        self.store
            .add_to_journal(&journal.id, journal.entries, entry)
            .await?;
        (journal.room, journal.entries) = (room, journal.entries + 1);
        apply(&changes, &mut self.snapshot().document);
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
        let (mut retries, mut is_stale) = (Retries::default(), false);
        while retries.next().await {
            if std::mem::replace(&mut is_stale, true) {
                self.reload().await?;
            }
            let (mut document, expected, size) = {
                let copy = self.snapshot();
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
            if let Some(version) = self.store.write(bytes, expected).await? {
                {
                    let mut copy = self.snapshot();
                    (copy.document, copy.version, copy.size) = (document, Some(version), size);
                }
                writer.journal = next;
                for (id, entries) in finished {
                    self.store.discard_journal(&id, entries).await;
                }
                return Ok(());
            }
        }
        Err(Retries::exhausted(&self.store.location()))
    }

    /// The ids and lengths of the journals whose runs have ended, as this run's lock excludes them.
    fn finished_journals(&self, writer: &Writer, document: &Document) -> BTreeMap<String, usize> {
        let is_held = !self.lock_lost.load(Ordering::Relaxed);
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

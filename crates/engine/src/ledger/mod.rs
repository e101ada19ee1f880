//! What was applied in one environment and where it lives, and the lock that runs take.

mod bucket;
mod cloud;
mod fingerprint;
mod folder;
mod format;
mod holder;
mod lease;
mod lock;
mod neighbours;
mod scope;
mod store;
#[cfg(test)]
mod tests;
mod writing;

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard};

use stack_hcl_parse::stack::{Stack, StageAddress};
use stack_hcl_parse::syntax::Span;

pub(crate) use self::fingerprint::slow_digest;
use self::format::Document;
pub(crate) use self::format::{Identity, Place, Record, Records};
pub(crate) use self::holder::Holder;
pub(crate) use self::lock::{RunLock, Unlocked};
pub(crate) use self::neighbours::{Neighbour, Neighbours};
pub(crate) use self::scope::LockScope;

use self::store::{Store, Version};
use crate::failure::Failure;
use crate::system::host::{Host, Interrupts};
use crate::system::sync::locked;

/// Clones share one copy.
#[derive(Clone)]
pub(crate) struct Ledger(Arc<Shared>);

struct Shared {
    store: Store,
    root: PathBuf,
    interrupts: Interrupts,
    copy: Mutex<Snapshot>,
    writer: tokio::sync::Mutex<writing::Writer>,
    lock_lost: Arc<AtomicBool>,
}

struct Snapshot {
    document: Document,
    /// `None` if nothing is stored yet.
    version: Option<Version>,
    /// In bytes, as it is stored.
    size: usize,
    existed: bool,
}

impl Ledger {
    /// What an environment's ledger is called. The stack files of one folder share its `.stack/`.
    pub(crate) fn name_for(stack: &Stack, environment: &str) -> String {
        let file = stack
            .files()
            .first()
            .and_then(|file| file.path().file_name());
        match file.filter(|file| *file != "stack.hcl" && stack.ledger().is_none()) {
            Some(file) => format!("{}.{environment}", file.to_string_lossy()),
            None => environment.to_owned(),
        }
    }

    /// Reads the ledger at `url`, or the one in `.stack/`. Nothing is created.
    pub(crate) async fn open(
        url: Option<(&str, &Span)>,
        root: &Path,
        stack: &str,
        environment: &str,
        host: &Host,
    ) -> Result<Self, Failure> {
        let store = Store::open(url, root, stack, environment, host)?;
        let ledger = Self::at(store, root, host.interrupts.clone());
        tokio::select! {
            read = ledger.reload() => read?,
            () = host.interrupts.raised() => return Err(Failure::interrupted()),
        }
        Ok(ledger)
    }

    fn at(store: Store, root: &Path, interrupts: Interrupts) -> Self {
        let copy = Mutex::new(Snapshot {
            document: Document::empty(),
            version: None,
            size: 0,
            existed: false,
        });
        Self(Arc::new(Shared {
            store,
            root: root.to_owned(),
            interrupts,
            copy,
            lock_lost: Arc::default(),
            writer: tokio::sync::Mutex::default(),
        }))
    }

    /// Whether a ledger was there when it was last read, as opposed to made by this run.
    pub(crate) fn existed(&self) -> bool {
        self.copy().existed
    }

    /// Its path or URL.
    pub(crate) fn location(&self) -> String {
        self.0.store.location()
    }

    /// Cheap, but a change while it is held copies them all.
    pub(crate) fn records(&self) -> Arc<Records> {
        Arc::clone(&self.copy().document.stages)
    }

    pub(crate) fn record(&self, stage: &StageAddress) -> Option<Record> {
        self.copy().document.stages.get(stage).cloned()
    }

    /// Random text that fingerprints are made with.
    pub(crate) fn salt(&self) -> String {
        self.copy().document.salt.clone()
    }

    async fn reload(&self) -> Result<(), Failure> {
        let Some((bytes, version)) = self.0.store.read().await? else {
            // If it was deleted under us, the next write puts back what we know.
            self.copy().version = None;
            return Ok(());
        };
        let mut document = Document::parse(&bytes, &self.location())?;
        self.replay_journals(&mut document).await?;
        *self.copy() = Snapshot {
            document,
            version: Some(version),
            size: bytes.len(),
            existed: true,
        };
        Ok(())
    }

    fn copy(&self) -> MutexGuard<'_, Snapshot> {
        locked(&self.0.copy)
    }
}

//! What was applied in one environment and where it lives, and the lock that runs take.

mod fingerprint;
mod format;
mod holder;
mod local_copy;
mod lock;
mod neighbours;
mod scope;
mod store;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use stack_hcl_parse::stack::{Stack, StageAddress};
use stack_hcl_parse::syntax::{Diagnostic, Span};

pub(crate) use self::fingerprint::slow_digest;
pub(crate) use self::format::{Identity, Place, Record, Records};
use self::holder::LockHolder;
use self::local_copy::LocalCopy;
pub(crate) use self::lock::{RunLock, Unlocked};
use self::neighbours::local_name;
pub(crate) use self::neighbours::{Neighbour, Neighbours};
pub(crate) use self::scope::LockScope;
use self::store::Store;
pub(crate) use self::store::buckets::Buckets;
pub(crate) use self::store::cloud::profile_chooses_the_server;
use self::store::folder::Folder;
use crate::event::Frontend;
use crate::failure::Failure;
use crate::system::folders::file_name;
use crate::system::host::{Host, Interrupts};

/// Clones share their records.
#[derive(Clone)]
pub(crate) struct Ledger {
    copy: Arc<LocalCopy>,
    /// The stack file's folder.
    root: Arc<Path>,
    interrupts: Interrupts,
    /// The ledger that this one takes over from, as the stack or the environment has got a `ledger` since.
    predecessor: Option<Predecessor>,
}

#[derive(Clone)]
enum Predecessor {
    /// The one in `.stack/`.
    Local(Folder),
    /// The stack's, by its location. Other checkouts may still use it, so it is left as it is.
    Shared(String),
    /// The stack's could not be read, so it may or may not have had records.
    Unread(Failure),
}

impl Ledger {
    /// Reads an environment's ledger. One that does not exist yet starts from the one that the
    /// environment would have without it: the stack's, or else the local one.
    pub(crate) async fn of(stack: &Stack, environment: &str, host: &Host) -> Result<Self, Failure> {
        let (root, local_name) = (stack.root(), local_name(stack, environment));
        let url = stack.ledger_of(environment);
        let name = url.map_or(&*local_name, |_| environment);
        let mut ledger = Self::open(url, root, stack.name(), name, host).await?;
        if url.is_none() || ledger.existed() {
            return Ok(ledger);
        }
        if let Some(of_stack) = stack.ledger().filter(|it| Some(it.0) != url.map(|it| it.0)) {
            match Self::open(Some(of_stack), root, stack.name(), name, host).await {
                Ok(earlier) if earlier.records().is_empty() => {}
                Ok(earlier) => {
                    ledger.copy.start_from(&earlier.copy);
                    ledger.predecessor = Some(Predecessor::Shared(earlier.location()));
                    return Ok(ledger);
                }
                Err(failure) if host.interrupts.count() > 0 => return Err(failure),
                Err(failure) => ledger.predecessor = Some(Predecessor::Unread(failure)),
            }
        }
        let folder = Folder::in_dot_stack(root, &file_name(&local_name));
        let local = LocalCopy::new(Store::Folder(folder.clone()));
        local.reload().await?;
        if !local.records().is_empty() {
            ledger.copy.start_from(&local);
            ledger.predecessor = Some(Predecessor::Local(folder));
        }
        Ok(ledger)
    }

    /// The warning for a ledger that starts from another, or that may have to.
    pub(crate) fn takeover(&self) -> Option<Diagnostic> {
        let new = format!("the ledger {} does not exist yet", self.location());
        let from = |old: &str| Diagnostic::warning(format!("{new}, so it starts from {old}"));
        Some(match self.predecessor.as_ref()? {
            Predecessor::Local(folder) => {
                from(&folder.location()).with_help("the next apply moves that there")
            }
            Predecessor::Shared(location) => from(location).with_help(
                "the next apply copies that there; delete it once every checkout has this stack file",
            ),
            Predecessor::Unread(failure) => {
                Diagnostic::warning(format!("{new}, and the stack's `ledger` cannot be read"))
                    .with_detail(failure.text())
                    .with_help("if this environment was applied before, log in for both, so that its records are taken over")
            }
        })
    }

    /// Stores what came from the earlier ledger. A local one would go stale, and is set aside.
    pub(crate) async fn replace_predecessor(&self) -> Result<(), Failure> {
        match &self.predecessor {
            Some(Predecessor::Local(folder)) => {
                self.copy.ensure_stored().await?;
                folder.retire()
            }
            Some(Predecessor::Shared(_)) => self.copy.ensure_stored().await,
            Some(Predecessor::Unread(_)) | None => Ok(()),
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
            read = ledger.copy.reload() => read?,
            () = host.interrupts.raised() => return Err(Failure::interrupted()),
        }
        Ok(ledger)
    }

    fn at(store: Store, root: &Path, interrupts: Interrupts) -> Self {
        Self {
            copy: Arc::new(LocalCopy::new(store)),
            root: root.into(),
            interrupts,
            predecessor: None,
        }
    }

    /// Whether a ledger was there when it was last read, as opposed to made by this run.
    pub(crate) fn existed(&self) -> bool {
        self.copy.snapshot().existed
    }

    /// Its path or URL.
    pub(crate) fn location(&self) -> String {
        self.copy.store.location()
    }

    /// This is cheap, but a change that is made while the result is alive copies all the records.
    pub(crate) fn records(&self) -> Arc<Records> {
        self.copy.records()
    }

    pub(crate) fn record(&self, stage: &StageAddress) -> Option<Record> {
        self.copy.snapshot().document.stages.get(stage).cloned()
    }

    /// The random text that this ledger's fingerprints are salted with.
    pub(crate) fn salt(&self) -> String {
        self.copy.snapshot().document.salt.clone()
    }

    /// A salted digest of `text`, which may be stored. If `text` holds a secret, the digest is a
    /// password hash, so that each guess is slow even for someone who has the ledger.
    pub(crate) async fn fingerprint(
        &self,
        text: String,
        holds_secret: bool,
    ) -> Result<String, Failure> {
        Ok(match holds_secret {
            true => format!("pbkdf2:{}", slow_digest(text, self.salt()).await?),
            false => format!("sha256:{}", fingerprint::fast_digest(&text, &self.salt())),
        })
    }

    /// Changes the record of `stage`, which is `None` if there is none, and stores it if it differs.
    pub(crate) async fn change(
        &self,
        stage: &StageAddress,
        change: impl FnOnce(&mut Option<Record>) + Send,
    ) -> Result<(), Failure> {
        let changes = |records: &Records| {
            let mut record = records.get(stage).cloned();
            change(&mut record);
            let differs = record.as_ref() != records.get(stage);
            differs
                .then(|| (stage.clone(), record))
                .into_iter()
                .collect()
        };
        self.copy.update(changes).await
    }

    /// As [`change`](Self::change), for any number of records at once.
    pub(crate) async fn change_all(
        &self,
        change: impl FnOnce(&mut Records) + Send,
    ) -> Result<(), Failure> {
        let changes = |before: &Records| {
            let mut after = before.clone();
            change(&mut after);
            (before.keys().chain(after.keys()))
                .filter(|stage| before.get(stage) != after.get(stage))
                .map(|stage| (stage.clone(), after.get(stage).cloned()))
                .collect()
        };
        self.copy.update(changes).await
    }

    /// Takes the lock, waiting for up to `timeout`, and reads the ledger again.
    pub(crate) async fn lock(
        &self,
        operation: &str,
        scope: LockScope,
        timeout: Duration,
        host: &Host,
        frontend: &dyn Frontend,
    ) -> Result<RunLock, Failure> {
        let this_run = LockHolder::this_run(operation, scope, &self.root, host);
        RunLock::acquire(&self.copy, this_run, timeout, &host.interrupts, frontend).await
    }

    /// Clears the locks of dead holders. It fails if none is dead and a live one excludes `scope`.
    /// Telling them apart takes up to 35 seconds if a holder is on another machine.
    pub(crate) async fn force_unlock(&self, scope: &LockScope) -> Result<Unlocked, Failure> {
        lock::force_unlock(&self.copy.store, scope, &self.interrupts).await
    }

    /// The ledgers beside this one, those of the stack's other environments, and those in the
    /// `.stack/` of this folder and of any below `around`.
    pub(crate) async fn neighbours(
        &self,
        (stack, environment): (&Stack, &str),
        around: Option<PathBuf>,
        host: &Host,
    ) -> Result<Neighbours, Failure> {
        let mut found = Neighbours::find(&self.copy.store, &self.root, around).await?;
        found.follow_environments(stack, environment, host).await;
        Ok(found)
    }
}

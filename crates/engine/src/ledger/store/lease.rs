//! The run lock in an object store: one object that lists its holders. Each rewrites its own entry
//! while it lives. The object is never deleted, as a delete cannot be conditional.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use jiff::Timestamp;
use object_store::UpdateVersion as Version;
use serde::{Deserialize, Serialize};
use stack_hcl_parse::syntax::Diagnostic;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::bucket::Object;
use super::retries::Retries;
use crate::failure::Failure;
use crate::ledger::holder::{Cleanup, Liveness, LockAttempt, LockHolder, VERSION};
use crate::system::host::Interrupts;

const HEARTBEAT: Duration = Duration::from_secs(10);
/// A holder that has missed three heartbeats is taken for dead.
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(35);
/// Two clocks cannot differ by this much, as the stores refuse a client that is 15 minutes off.
const CERTAINLY_DEAD_AFTER: Duration = Duration::from_secs(40 * 60);

#[derive(Serialize, Deserialize)]
struct StoredLock {
    version: u64,
    holders: Vec<LockHolder>,
}

/// The lock as it was last read.
#[derive(Default)]
struct LockObject {
    holders: Vec<LockHolder>,
    /// What it holds instead, if it is damaged or of a newer format.
    unreadable: Option<Vec<u8>>,
    version: Option<Version>,
    age: Duration,
}

impl LockObject {
    async fn read(object: &Object) -> Result<Self, Failure> {
        let Some(stored) = object.read().await? else {
            return Ok(Self::default());
        };
        let parsed = serde_json::from_slice::<StoredLock>(&stored.bytes)
            .ok()
            .filter(|parsed| parsed.version <= VERSION);
        Ok(Self {
            unreadable: parsed.is_none().then_some(stored.bytes),
            holders: parsed.map(|found| found.holders).unwrap_or_default(),
            version: Some(stored.version),
            age: Duration::from_secs(stored.age_seconds.try_into().unwrap_or(0)),
        })
    }

    /// `false` if another run wrote first.
    async fn write(self, object: &Object) -> Result<bool, Failure> {
        let parsed = StoredLock {
            version: VERSION,
            holders: self.holders,
        };
        let bytes = serde_json::to_vec_pretty(&parsed).map_err(std::io::Error::from)?;
        Ok(object.write(bytes, self.version).await?.is_some())
    }

    fn liveness(&self, holder: Option<&LockHolder>) -> Liveness {
        let silence = holder.and_then(|holder| {
            Duration::try_from(Timestamp::now().duration_since(holder.heard_at)).ok()
        });
        let silence = Duration::from_secs(silence.unwrap_or_default().max(self.age).as_secs());
        match holder.and_then(LockHolder::is_alive_here) {
            Some(true) => Liveness::Alive,
            Some(false) => Liveness::Dead,
            None if silence < HEARTBEAT_TIMEOUT => Liveness::RecentHeartbeat(silence),
            None => Liveness::NoHeartbeat(silence),
        }
    }

    /// `None` if only waiting for a heartbeat can tell.
    fn is_dead(&self, holder: Option<&LockHolder>) -> Option<bool> {
        match self.liveness(holder) {
            Liveness::Alive => Some(false),
            Liveness::Dead => Some(true),
            Liveness::NoHeartbeat(silence) if silence > CERTAINLY_DEAD_AFTER => Some(true),
            Liveness::RecentHeartbeat(_) | Liveness::NoHeartbeat(_) => None,
        }
    }
}

/// Dropping it releases the lock too, if the runtime lives long enough.
pub(crate) struct Lease {
    stop: oneshot::Sender<()>,
    heartbeat: JoinHandle<Result<(), Failure>>,
}

impl Lease {
    pub(crate) async fn release(self) -> Result<(), Failure> {
        drop(self.stop);
        self.heartbeat.await.map_err(std::io::Error::other)?
    }
}

/// `lost` is set if someone clears our entry while we hold it.
pub(crate) async fn try_lock(
    object: &Object,
    this_run: &LockHolder,
    lost: &Arc<AtomicBool>,
) -> Result<LockAttempt<Lease>, Failure> {
    let mut retries = Retries::default();
    while retries.next().await {
        let mut lock = LockObject::read(object).await?;
        if lock.unreadable.is_some() {
            return Ok(LockAttempt::Busy(None, lock.liveness(None)));
        }
        // A write of ours may have been stored although its answer was lost.
        lock.holders.retain(|holder| holder.id != this_run.id);
        // A dead run's tools may still be running, and only its own checkout can wait for them.
        let is_ours_to_clear = |holder: &mut LockHolder| {
            holder.is_alive_here() == Some(false) && holder.root == this_run.root
        };
        let dead = lock.holders.extract_if(.., is_ours_to_clear).collect();
        // A dead holder is reported first, as waiting for a live one would not be enough.
        let rival = (lock.holders.iter())
            .filter(|holder| holder.scope.excludes(&this_run.scope))
            .min_by_key(|holder| lock.is_dead(Some(holder)) != Some(true));
        if let Some(rival) = rival {
            let liveness = lock.liveness(Some(rival));
            return Ok(LockAttempt::Busy(Some(Box::new(rival.clone())), liveness));
        }
        lock.holders.push(this_run.clone());
        if lock.write(object).await? {
            let (stop, stopped) = oneshot::channel();
            let (id, lost) = (this_run.id.clone(), Arc::clone(lost));
            let heartbeat = tokio::spawn(send_heartbeats(object.clone(), id, stopped, lost));
            return Ok(LockAttempt::Taken(Lease { stop, heartbeat }, dead));
        }
    }
    Err(Retries::exhausted(&object.location()))
}

/// Clears the entries of dead holders. That takes up to [`HEARTBEAT_TIMEOUT`] to see, as the clocks of two
/// machines may differ.
pub(crate) async fn clear_dead_holders(
    object: &Object,
    interrupts: &Interrupts,
) -> Result<Cleanup, Failure> {
    let first = LockObject::read(object).await?;
    // Each heartbeat makes an entry differ from the first reading.
    let is_still_unreadable =
        |now: &LockObject| now.unreadable.is_some() && now.unreadable == first.unreadable;
    let is_in_doubt = |now: &LockObject| {
        let mut silent = now.holders.iter().filter(|one| first.holders.contains(one));
        silent.any(|holder| first.is_dead(Some(holder)).is_none())
            || (is_still_unreadable(now) && first.is_dead(None).is_none())
    };
    let started = tokio::time::Instant::now();
    while started.elapsed() < HEARTBEAT_TIMEOUT && is_in_doubt(&LockObject::read(object).await?) {
        let pause = tokio::time::timeout(Duration::from_secs(1), interrupts.raised());
        if pause.await.is_ok() {
            return Err(Failure::interrupted());
        }
    }

    let mut retries = Retries::default();
    while retries.next().await {
        let mut lock = LockObject::read(object).await?;
        let is_dead = |holder: &mut LockHolder| {
            first.holders.contains(holder) && first.is_dead(Some(holder)) != Some(false)
        };
        let mut cleanup = Cleanup {
            dead: lock.holders.extract_if(.., is_dead).map(Some).collect(),
            alive: lock.holders.iter().cloned().map(Some).collect(),
        };
        if is_still_unreadable(&lock) {
            cleanup.dead.push(None);
        } else if lock.unreadable.is_some() {
            cleanup.alive.push(None);
        }
        if cleanup.dead.is_empty() || lock.write(object).await? {
            return Ok(cleanup);
        }
    }
    Err(Retries::exhausted(&object.location()))
}

/// Renews this run's entry or, if it `leaves`, removes it. Returns `false` if the entry was gone.
async fn update_entry(object: &Object, id: &str, leaves: bool) -> Result<bool, Failure> {
    let (mut retries, mut has_tried) = (Retries::default(), false);
    while retries.next().await {
        let mut lock = LockObject::read(object).await?;
        let Some(position) = lock.holders.iter().position(|holder| holder.id == id) else {
            // An earlier write may have been stored although its answer was lost.
            return Ok(leaves && has_tried);
        };
        if leaves {
            lock.holders.remove(position);
        } else {
            lock.holders[position].heard_at = Timestamp::now();
        }
        if lock.write(object).await? {
            return Ok(true);
        }
        has_tried = true;
    }
    Err(Retries::exhausted(&object.location()))
}

async fn send_heartbeats(
    object: Object,
    id: String,
    mut stopped: oneshot::Receiver<()>,
    lost: Arc<AtomicBool>,
) -> Result<(), Failure> {
    loop {
        let is_last = tokio::time::timeout(HEARTBEAT, &mut stopped).await.is_ok();
        match update_entry(&object, &id, is_last).await {
            Ok(false) => {
                lost.store(true, Ordering::Relaxed);
                return Err(lock_lost());
            }
            Ok(true) if is_last => return Ok(()),
            Err(failure) if is_last => {
                let help =
                    "the lock is still there: once the store answers, clear it with `stack unlock`";
                return Err(failure.map(|problem| problem.with_help(help)));
            }
            // The store may be back for the next heartbeat.
            Ok(true) | Err(_) => {}
        }
    }
}

pub(crate) fn lock_lost() -> Failure {
    Diagnostic::error(
        "this run's lock was cleared while it was running, so another run may have started",
    )
    .with_help("when no other run is going, `stack plan` shows what is left to do")
    .into()
}

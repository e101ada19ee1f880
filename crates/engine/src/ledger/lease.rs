//! The run lock in an object store: one object that lists its holders. Each rewrites its own entry
//! while it lives. The object is never deleted, as a delete cannot be conditional.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use stack_hcl_parse::syntax::Diagnostic;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::bucket::Object;
use super::holder::{Holder, VERSION};
use super::lock::{Attempt, Life, Swept};
use super::store::{Turns, Version};
use crate::failure::Failure;
use crate::system::host::Interrupts;

const HEARTBEAT: Duration = Duration::from_secs(10);
/// A holder that has missed three heartbeats is taken for dead.
const SILENCE: Duration = Duration::from_secs(35);
/// Longer than two clocks can differ by: the stores refuse a client that is 15 minutes off.
const LONG_DEAD: Duration = Duration::from_secs(40 * 60);

#[derive(Serialize, Deserialize)]
struct Document {
    version: u64,
    holders: Vec<Holder>,
}

/// The lock as it was last read.
#[derive(Default)]
struct Listing {
    holders: Vec<Holder>,
    /// What it holds instead, if it is damaged or of a newer format.
    unreadable: Option<Vec<u8>>,
    version: Option<Version>,
    age: Duration,
}

impl Listing {
    async fn read(object: &Object) -> Result<Self, Failure> {
        let Some(stored) = object.read().await? else {
            return Ok(Self::default());
        };
        let document = serde_json::from_slice::<Document>(&stored.bytes)
            .ok()
            .filter(|document| document.version <= VERSION);
        Ok(Self {
            unreadable: document.is_none().then_some(stored.bytes),
            holders: document.map(|found| found.holders).unwrap_or_default(),
            version: Some(stored.version),
            age: Duration::from_secs(stored.age_seconds.try_into().unwrap_or(0)),
        })
    }

    /// `false` if another run wrote first.
    async fn write(self, object: &Object) -> Result<bool, Failure> {
        let document = Document {
            version: VERSION,
            holders: self.holders,
        };
        let bytes = serde_json::to_vec_pretty(&document).map_err(std::io::Error::from)?;
        Ok(object.write(bytes, self.version).await?.is_some())
    }

    fn life(&self, holder: Option<&Holder>) -> Life {
        let silence = holder.and_then(|holder| {
            Duration::try_from(Timestamp::now().duration_since(holder.heard_at)).ok()
        });
        let silence = Duration::from_secs(silence.unwrap_or_default().max(self.age).as_secs());
        match holder.and_then(Holder::is_alive_here) {
            Some(true) => Life::Alive,
            Some(false) => Life::Dead,
            None if silence < SILENCE => Life::Heard(silence),
            None => Life::Silent(silence),
        }
    }

    /// Whether it is certainly dead, if that can be told without waiting for a heartbeat.
    fn is_dead(&self, holder: Option<&Holder>) -> Option<bool> {
        match self.life(holder) {
            Life::Alive => Some(false),
            Life::Dead => Some(true),
            Life::Silent(silence) if silence > LONG_DEAD => Some(true),
            Life::Heard(_) | Life::Silent(_) => None,
        }
    }
}

/// Dropping it releases the lock too, if the runtime lives long enough.
pub(super) struct Lease {
    stop: oneshot::Sender<()>,
    keeper: JoinHandle<Result<(), Failure>>,
}

impl Lease {
    pub(super) async fn release(self) -> Result<(), Failure> {
        drop(self.stop);
        self.keeper.await.map_err(std::io::Error::other)?
    }
}

/// `lost` is set if someone clears our entry while we hold it.
pub(super) async fn try_lock(
    object: &Object,
    us: &Holder,
    lost: &Arc<AtomicBool>,
) -> Result<Attempt<Lease>, Failure> {
    let mut turns = Turns::default();
    while turns.next().await {
        let mut listing = Listing::read(object).await?;
        if listing.unreadable.is_some() {
            return Ok(Attempt::Busy(None, listing.life(None)));
        }
        // A write of ours may have been stored although its answer was lost.
        listing.holders.retain(|holder| holder.id != us.id);
        // Only in its own checkout can we wait for the tools that a dead run left running.
        let is_ours_to_clear =
            |holder: &mut Holder| holder.is_alive_here() == Some(false) && holder.root == us.root;
        let dead = listing.holders.extract_if(.., is_ours_to_clear).collect();
        // Waiting for a live one is of no use while a dead one is in the way too.
        let rival = (listing.holders.iter())
            .filter(|holder| holder.scope.excludes(&us.scope))
            .min_by_key(|holder| listing.is_dead(Some(holder)) != Some(true));
        if let Some(rival) = rival {
            let life = listing.life(Some(rival));
            return Ok(Attempt::Busy(Some(Box::new(rival.clone())), life));
        }
        listing.holders.push(us.clone());
        if listing.write(object).await? {
            let (stop, stopped) = oneshot::channel();
            let keeper = keep(object.clone(), us.id.clone(), stopped, Arc::clone(lost));
            let keeper = tokio::spawn(keeper);
            return Ok(Attempt::Taken(Lease { stop, keeper }, dead));
        }
    }
    Err(Turns::exhausted(&object.location()))
}

/// Clears the entries of dead holders. That takes up to [`SILENCE`] to see, as the clocks of two
/// machines may differ.
pub(super) async fn sweep(object: &Object, interrupts: &Interrupts) -> Result<Swept, Failure> {
    let first = Listing::read(object).await?;
    // Each heartbeat makes an entry differ from the first reading.
    let is_still = |now: &Listing| now.unreadable.is_some() && now.unreadable == first.unreadable;
    let is_in_doubt = |now: &Listing| {
        let mut silent = now.holders.iter().filter(|one| first.holders.contains(one));
        silent.any(|holder| first.is_dead(Some(holder)).is_none())
            || (is_still(now) && first.is_dead(None).is_none())
    };
    let started = tokio::time::Instant::now();
    while started.elapsed() < SILENCE && is_in_doubt(&Listing::read(object).await?) {
        let pause = tokio::time::timeout(Duration::from_secs(1), interrupts.raised());
        if pause.await.is_ok() {
            return Err(Failure::interrupted());
        }
    }

    let mut turns = Turns::default();
    while turns.next().await {
        let mut listing = Listing::read(object).await?;
        let is_dead = |holder: &mut Holder| {
            first.holders.contains(holder) && first.is_dead(Some(holder)) != Some(false)
        };
        let mut swept = Swept {
            dead: listing.holders.extract_if(.., is_dead).map(Some).collect(),
            alive: listing.holders.iter().cloned().map(Some).collect(),
        };
        if is_still(&listing) {
            swept.dead.push(None);
        } else if listing.unreadable.is_some() {
            swept.alive.push(None);
        }
        if swept.dead.is_empty() || listing.write(object).await? {
            return Ok(swept);
        }
    }
    Err(Turns::exhausted(&object.location()))
}

/// Renews our entry, or removes it. `false` if it was gone.
async fn sign(object: &Object, id: &str, leaves: bool) -> Result<bool, Failure> {
    let (mut turns, mut has_tried) = (Turns::default(), false);
    while turns.next().await {
        let mut listing = Listing::read(object).await?;
        let Some(position) = listing.holders.iter().position(|holder| holder.id == id) else {
            // An earlier write may have been stored although its answer was lost.
            return Ok(leaves && has_tried);
        };
        if leaves {
            listing.holders.remove(position);
        } else {
            listing.holders[position].heard_at = Timestamp::now();
        }
        if listing.write(object).await? {
            return Ok(true);
        }
        has_tried = true;
    }
    Err(Turns::exhausted(&object.location()))
}

async fn keep(
    object: Object,
    id: String,
    mut stopped: oneshot::Receiver<()>,
    lost: Arc<AtomicBool>,
) -> Result<(), Failure> {
    loop {
        let is_last = tokio::time::timeout(HEARTBEAT, &mut stopped).await.is_ok();
        match sign(&object, &id, is_last).await {
            Ok(false) => {
                lost.store(true, Ordering::Relaxed);
                return Err(lock_lost());
            }
            Ok(true) if is_last => return Ok(()),
            Err(mut failure) if is_last => {
                let help =
                    "the lock is still there: once the store answers, clear it with `stack unlock`";
                failure.diagnostics = failure
                    .diagnostics
                    .into_iter()
                    .map(|problem| problem.with_help(help))
                    .collect();
                return Err(failure);
            }
            // The store may be back for the next heartbeat.
            Ok(true) | Err(_) => {}
        }
    }
}

pub(super) fn lock_lost() -> Failure {
    Diagnostic::error(
        "this run's lock was cleared while it was running, so another run may have started",
    )
    .with_help("when no other run is going, `stack plan` shows what is left to do")
    .into()
}

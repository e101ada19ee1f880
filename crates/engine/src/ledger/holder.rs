//! Who holds the run lock, and whether that run is still alive.

use std::fmt;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::scope::LockScope;
use crate::system::context::ProcessId;
use crate::system::host::Host;

pub(super) const VERSION: u64 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct LockHolder {
    version: u64,
    pub(super) id: String,
    pub user: String,
    pub host: String,
    /// Such as `apply`.
    pub operation: String,
    pub(super) scope: LockScope,
    pub since: Timestamp,
    /// Its last heartbeat in an object store, by its own clock.
    pub(super) heard_at: Timestamp,
    /// The stack's folder on that host.
    pub root: String,
    process: ProcessId,
    /// This is equal for two processes that can see each other's ids, which a host name cannot tell.
    process_space: Option<String>,
    /// The fields that only a later release knows. Every holder rewrites the others' entries.
    #[serde(flatten)]
    later_fields: serde_json::Map<String, serde_json::Value>,
}

impl LockHolder {
    pub(super) fn this_run(operation: &str, scope: LockScope, root: &Path, host: &Host) -> Self {
        let user = host.var("USER").or_else(|| host.var("LOGNAME"));
        Self {
            version: VERSION,
            id: uuid::Uuid::new_v4().to_string(),
            user: user.map_or_else(
                || format!("uid {}", rustix::process::getuid().as_raw()),
                str::to_owned,
            ),
            host: rustix::system::uname()
                .nodename()
                .to_string_lossy()
                .into_owned(),
            operation: operation.to_owned(),
            scope,
            since: Timestamp::now(),
            heard_at: Timestamp::now(),
            root: root.display().to_string(),
            process: ProcessId::of(rustix::process::getpid()),
            process_space: PROCESS_SPACE.clone(),
            later_fields: serde_json::Map::new(),
        }
    }

    /// `None` unless the holder is a process that we can see.
    pub(super) fn is_alive_here(&self) -> Option<bool> {
        (self.process_space.as_ref()? == PROCESS_SPACE.as_ref()?).then(|| self.process.is_alive())
    }

    /// `None` for a damaged lock, or one of a newer format.
    pub(super) fn parse(bytes: &[u8]) -> Option<Self> {
        serde_json::from_slice(bytes)
            .ok()
            .filter(|holder: &Self| holder.version <= VERSION)
    }

    pub(super) fn to_bytes(&self) -> std::io::Result<Vec<u8>> {
        Ok(serde_json::to_vec_pretty(self)?)
    }
}

impl fmt::Display for LockHolder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (user, host, pid) = (&self.user, &self.host, self.process.pid);
        let since = self.since.strftime("%Y-%m-%d %H:%M:%S UTC");
        write!(f, "`stack {}`", self.operation)?;
        if let LockScope::Stages { changes, .. } = &self.scope
            && let Some(first) = changes.first()
        {
            write!(f, " of {first}")?;
            if changes.len() > 1 {
                write!(f, " and {} more", changes.len() - 1)?;
            }
        }
        write!(f, " by {user} on {host} (pid {pid}, since {since})")
    }
}

pub(crate) enum LockAttempt<T> {
    /// The lock, and the holders that had died without releasing it.
    Taken(T, Vec<LockHolder>),
    /// The holder in the way, which is `None` if it could not be read.
    Busy(Option<Box<LockHolder>>, Liveness),
}

/// The holders that were cleared, and those that are left. One is `None` if it could not be read.
pub(crate) struct Cleanup {
    pub dead: Vec<Option<LockHolder>>,
    pub alive: Vec<Option<LockHolder>>,
}

impl<T> LockAttempt<T> {
    pub(super) fn map<U>(self, change: impl FnOnce(T) -> U) -> LockAttempt<U> {
        match self {
            Self::Taken(lock, dead) => LockAttempt::Taken(change(lock), dead),
            Self::Busy(holder, liveness) => LockAttempt::Busy(holder, liveness),
        }
    }
}

/// Whether a holder still runs.
#[derive(Clone, Copy)]
pub(crate) enum Liveness {
    Alive,
    Dead,
    /// It is on another machine, and sent a heartbeat this long ago.
    RecentHeartbeat(Duration),
    /// It is on another machine, and has sent no heartbeat for this long.
    NoHeartbeat(Duration),
}

/// Without one, only heartbeats tell whether a holder is alive.
static PROCESS_SPACE: LazyLock<Option<String>> = LazyLock::new(process_space);

/// The boot and the pid namespace. Two containers may be alike in all that `sysinfo` tells.
#[cfg(target_os = "linux")]
fn process_space() -> Option<String> {
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    let namespace = std::fs::read_link("/proc/self/ns/pid").ok()?;
    Some(format!("{} {}", boot.trim(), namespace.display()))
}

/// The machine and its boot. If the clock is set, earlier holders only seem to be elsewhere.
#[cfg(not(target_os = "linux"))]
fn process_space() -> Option<String> {
    let machine = sysinfo::Product::uuid().ok()?;
    let (host, boot) = (rustix::system::uname(), sysinfo::System::boot_time().ok()?);
    // Elsewhere, a jail may hide a live process.
    cfg!(target_os = "macos").then(|| format!("{machine} {:?} {boot}", host.nodename()))
}

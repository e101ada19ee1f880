//! The lock that a run holds over an environment, or over some of its stages.

use std::sync::Arc;
use std::time::Duration;

use stack_hcl_parse::syntax::Diagnostic;
use tokio::time::Instant;

use super::holder::{Cleanup, Liveness, LockAttempt, LockHolder};
use super::local_copy::LocalCopy;
use super::scope::LockScope;
use super::store::Store;
use super::store::folder::FolderLock;
use super::store::lease::{self, Lease};
use crate::event::{Event, Frontend};
use crate::failure::Failure;
use crate::system::durations::duration_text;
use crate::system::host::Interrupts;

#[must_use]
pub(crate) struct RunLock {
    lock: StoreLock,
    copy: Arc<LocalCopy>,
}

enum StoreLock {
    Folder(FolderLock),
    Bucket(Lease),
}

/// What [`force_unlock`] did.
pub(crate) struct Unlocked {
    /// The name of each dead holder.
    pub cleared: Vec<String>,
    /// A live holder that still excludes the scope.
    pub rival: Option<String>,
}

impl RunLock {
    pub(super) async fn acquire(
        copy: &Arc<LocalCopy>,
        mut this_run: LockHolder,
        timeout: Duration,
        interrupts: &Interrupts,
        frontend: &dyn Frontend,
    ) -> Result<Self, Failure> {
        let notice = |message| frontend.event(Event::warning(message));
        let started = Instant::now();
        let mut announced = None;
        let mut pause = Duration::from_millis(20);
        loop {
            this_run.since = jiff::Timestamp::now();
            this_run.heard_at = this_run.since;
            let attempt = match &copy.store {
                Store::Folder(folder) => folder.try_lock(&this_run)?.map(StoreLock::Folder),
                Store::Bucket { lock, .. } => lease::try_lock(lock, &this_run, &copy.lock_lost)
                    .await?
                    .map(StoreLock::Bucket),
            };
            let left = timeout.saturating_sub(started.elapsed());
            match attempt {
                LockAttempt::Taken(lock, dead) => {
                    for dead in dead {
                        notice(format!(
                            "{dead} died without finishing; its lock is free again"
                        ));
                    }
                    let copy = Arc::clone(copy);
                    return Self { lock, copy }.begin(this_run.scope).await;
                }
                LockAttempt::Busy(holder, liveness)
                    if left.is_zero() || matches!(liveness, Liveness::Dead) =>
                {
                    return Err(locked(holder.as_deref(), liveness));
                }
                LockAttempt::Busy(holder, _) => {
                    let name = name(holder.as_deref());
                    if announced.as_ref() != Some(&name) {
                        notice(format!(
                            "waiting up to {} for the lock held by {name}",
                            duration_text(timeout)
                        ));
                        announced = Some(name);
                    }
                }
            }
            tokio::select! {
                () = interrupts.raised() => return Err(Failure::interrupted()),
                () = tokio::time::sleep(pause.min(left)) => pause = (pause * 2).min(Duration::from_secs(1)),
            }
        }
    }

    /// Reads what the last holder has written.
    async fn begin(self, scope: LockScope) -> Result<Self, Failure> {
        if let Err(failure) = self.copy.reload().await {
            let _ = self.release().await;
            return Err(failure);
        }
        self.copy.set_locked_scope(scope).await;
        Ok(self)
    }

    pub(crate) async fn release(self) -> Result<(), Failure> {
        let closed = self.copy.close_journals().await;
        match self.lock {
            StoreLock::Folder(lock) => drop(lock),
            StoreLock::Bucket(lease) => lease.release().await?,
        }
        closed
    }
}

pub(super) async fn force_unlock(
    store: &Store,
    scope: &LockScope,
    interrupts: &Interrupts,
) -> Result<Unlocked, Failure> {
    let Cleanup { dead, alive } = match store {
        Store::Folder(folder) => folder.clear_dead_holders()?,
        Store::Bucket { lock, .. } => lease::clear_dead_holders(lock, interrupts).await?,
    };
    let rival = (alive.iter().map(Option::as_ref))
        .find(|holder| holder.is_none_or(|holder| holder.scope.excludes(scope)))
        .map(name);
    if let Some(rival) = rival.as_ref().filter(|_| dead.is_empty()) {
        return Err(
            Diagnostic::error(format!("the lock's holder is alive: {rival}"))
                .with_help("let that run finish, or stop it")
                .into(),
        );
    }
    let cleared = dead.iter().map(Option::as_ref).map(name).collect();
    Ok(Unlocked { cleared, rival })
}

fn name(holder: Option<&LockHolder>) -> String {
    holder.map_or_else(|| "another run".to_owned(), LockHolder::to_string)
}

fn locked(holder: Option<&LockHolder>, liveness: Liveness) -> Failure {
    let wait = "let it finish, or wait for it with `--lock-timeout 10m`";
    let clear = "if no tool of its is still running, clear the lock with `stack unlock`";
    let help = match liveness {
        Liveness::Alive => format!("that run is alive: {wait}"),
        Liveness::RecentHeartbeat(age) => {
            format!("that run was alive {} ago: {wait}", duration_text(age))
        }
        Liveness::NoHeartbeat(age) => format!(
            "that run has been silent for {} and is probably dead: {clear}",
            duration_text(age)
        ),
        Liveness::Dead => format!("that run is dead: {clear}"),
    };
    let what = match holder.map(|holder| &holder.scope) {
        Some(LockScope::Stages { .. }) => "a stage that this run needs",
        _ => "this environment",
    };
    Diagnostic::error(format!("{what} is locked by {}", name(holder)))
        .with_help(help)
        .into()
}

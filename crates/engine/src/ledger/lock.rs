//! The lock that a run holds over an environment, or over some of its stages.

use std::time::Duration;

use stack_hcl_parse::syntax::Diagnostic;
use tokio::time::Instant;

use super::folder::FolderLock;
use super::lease::{self, Lease};
use super::store::Store;
use super::{Holder, Ledger, LockScope};
use crate::event::{Event, Frontend};
use crate::failure::Failure;
use crate::system::durations::duration_text;
use crate::system::host::Host;

#[must_use]
pub(crate) struct RunLock(Kind, Ledger);

enum Kind {
    Folder(FolderLock),
    Bucket(Lease),
}

impl RunLock {
    pub(crate) async fn release(self) -> Result<(), Failure> {
        let closed = self.1.close_journals().await;
        match self.0 {
            Kind::Folder(lock) => drop(lock),
            Kind::Bucket(lease) => lease.release().await?,
        }
        closed
    }
}

pub(super) enum Attempt<T> {
    /// With the holders that died without releasing it.
    Taken(T, Vec<Holder>),
    Busy(Option<Box<Holder>>, Life),
}

/// The holders that were cleared, and those that are left. One is `None` if it could not be read.
pub(super) struct Swept {
    pub dead: Vec<Option<Holder>>,
    pub alive: Vec<Option<Holder>>,
}

/// What [`Ledger::force_unlock`] did.
pub(crate) struct Unlocked {
    /// The name of each dead holder.
    pub cleared: Vec<String>,
    /// A live holder that still excludes the scope.
    pub rival: Option<String>,
}

impl<T> Attempt<T> {
    fn map<U>(self, change: impl FnOnce(T) -> U) -> Attempt<U> {
        match self {
            Self::Taken(lock, dead) => Attempt::Taken(change(lock), dead),
            Self::Busy(holder, life) => Attempt::Busy(holder, life),
        }
    }
}

/// What is known of a holder.
#[derive(Clone, Copy)]
pub(super) enum Life {
    Alive,
    Dead,
    /// On another machine, with a heartbeat this long ago.
    Heard(Duration),
    /// On another machine, with no heartbeat for this long.
    Silent(Duration),
}

impl Ledger {
    /// Takes the lock, waiting for up to `timeout`, and reads the ledger again.
    pub(crate) async fn lock(
        &self,
        operation: &str,
        scope: LockScope,
        timeout: Duration,
        host: &Host,
        frontend: &dyn Frontend,
    ) -> Result<RunLock, Failure> {
        let notice = |message| {
            frontend.event(Event::Notice {
                step: None,
                diagnostic: Diagnostic::warning(message),
            })
        };
        let started = Instant::now();
        let mut us = Holder::this_run(operation, scope, &self.0.root, host);
        let mut announced = None;
        let mut pause = Duration::from_millis(20);
        loop {
            us.since = jiff::Timestamp::now();
            us.heard_at = us.since;
            let attempt = match &self.0.store {
                Store::Folder(folder) => folder.try_lock(&us)?.map(Kind::Folder),
                Store::Bucket { lock, .. } => lease::try_lock(lock, &us, &self.0.lock_lost)
                    .await?
                    .map(Kind::Bucket),
            };
            let left = timeout.saturating_sub(started.elapsed());
            match attempt {
                Attempt::Taken(lock, dead) => {
                    for dead in dead {
                        notice(format!(
                            "{dead} died without finishing; its lock is free again"
                        ));
                    }
                    return self.reloaded(RunLock(lock, self.clone()), us.scope).await;
                }
                Attempt::Busy(holder, life) if left.is_zero() || matches!(life, Life::Dead) => {
                    return Err(locked(holder.as_deref(), life));
                }
                Attempt::Busy(holder, _) => {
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
                () = host.interrupts.raised() => return Err(Failure::interrupted()),
                () = tokio::time::sleep(pause.min(left)) => pause = (pause * 2).min(Duration::from_secs(1)),
            }
        }
    }

    async fn reloaded(&self, lock: RunLock, scope: LockScope) -> Result<RunLock, Failure> {
        if let Err(failure) = self.reload().await {
            let _ = lock.release().await;
            return Err(failure);
        }
        self.0.writer.lock().await.scope = Some(scope);
        Ok(lock)
    }

    /// Clears the locks of dead holders. It is an error if there is none, and a live one excludes
    /// `scope`. Telling them apart takes up to 35 seconds if a holder is on another machine.
    pub(crate) async fn force_unlock(&self, scope: &LockScope) -> Result<Unlocked, Failure> {
        let Swept { dead, alive } = match &self.0.store {
            Store::Folder(folder) => folder.sweep()?,
            Store::Bucket { lock, .. } => lease::sweep(lock, &self.0.interrupts).await?,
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
}

fn name(holder: Option<&Holder>) -> String {
    holder.map_or_else(|| "another run".to_owned(), Holder::to_string)
}

fn locked(holder: Option<&Holder>, life: Life) -> Failure {
    let wait = "let it finish, or wait for it with `--lock-timeout 10m`";
    let clear = "if no tool of its is still running, clear the lock with `stack unlock`";
    let help = match life {
        Life::Alive => format!("that run is alive: {wait}"),
        Life::Heard(age) => format!("that run was alive {} ago: {wait}", duration_text(age)),
        Life::Silent(age) => format!(
            "that run has been silent for {} and is probably dead: {clear}",
            duration_text(age)
        ),
        Life::Dead => format!("that run is dead: {clear}"),
    };
    let what = match holder.map(|holder| &holder.scope) {
        Some(LockScope::Stages { .. }) => "a stage that this run needs",
        _ => "this environment",
    };
    Diagnostic::error(format!("{what} is locked by {}", name(holder)))
        .with_help(help)
        .into()
}

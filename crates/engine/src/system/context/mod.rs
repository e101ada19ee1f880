//! What any call of a tool or a server needs: the host, the secrets to mask, private temporary
//! files, a log, a deadline, and someone to report to.

mod cache_dir;
mod log;
mod memory;
pub(crate) mod mirror;
pub(crate) mod pins;
mod shared;
mod survivor;

mod work_dir;

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use stack_hcl_parse::syntax::Diagnostic;
use tempfile::{TempDir, TempPath};
use tokio::sync::watch;
use tokio::time::Instant;

pub(crate) use self::cache_dir::CacheDir;
use self::log::Log;
use self::memory::Share;
pub(crate) use self::memory::TOOL_MEMORY;
use self::pins::{Pinning, Pins};
pub(crate) use self::shared::{Printed, SharedContext};
pub(crate) use self::survivor::ProcessId;
pub(super) use self::survivor::RunningMarker;
#[cfg(test)]
pub(super) use self::survivor::surviving_tool;
pub(crate) use self::work_dir::WorkDir;
use super::durations::duration_text;
use super::env_changes::EnvChanges;
use super::host::Host;
use super::sync::locked;
use crate::failure::Failure;
use crate::secrets::Secrets;

/// Is told what the tool calls of one context do.
pub(crate) trait Reporter: Send + Sync {
    /// Shows what the work is busy with. The message is masked.
    fn status(&self, message: String);

    /// Is offered each text, not yet masked, before it is logged. If this returns `true`, the
    /// reporter has kept the text for later and it is not logged.
    fn holds_back(&self, text: &str) -> bool;

    /// Shows a line that was added to the log. The line is masked.
    fn logged(&self, line: String);

    /// Times a delay, until the result is dropped.
    fn time(self: Arc<Self>, delay: Delay) -> Box<dyn Send>;
}

struct Silent;

impl Reporter for Silent {
    fn status(&self, _: String) {}

    fn holds_back(&self, _: &str) -> bool {
        false
    }

    fn logged(&self, _: String) {}

    fn time(self: Arc<Self>, _: Delay) -> Box<dyn Send> {
        Box::new(())
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Delay {
    Fetch,
    Sleep,
}

#[derive(Clone)]
pub(crate) struct ToolContext {
    shared: Arc<SharedContext>,
    /// What messages and the log file call the work.
    name: Arc<str>,
    log: Arc<Log>,
    reporter: Arc<dyn Reporter>,
    /// When the time is up by [`Self::now`], and the timeout that this came from.
    deadline: Option<(Instant, Duration)>,
    /// How long it has waited for memory, which no timeout counts.
    queued: Arc<Mutex<Duration>>,
    /// `None` if the work cannot be cancelled.
    cancelled: Option<watch::Sender<bool>>,
    /// Replaces the shared host if an `env` argument unsets a variable.
    host: Option<Arc<Host>>,
    pins: Arc<Pins>,
}

impl ToolContext {
    pub(crate) fn new(shared: Arc<SharedContext>, name: &str, reporter: Arc<dyn Reporter>) -> Self {
        Self {
            log: shared.log(name),
            shared,
            name: name.into(),
            reporter,
            deadline: None,
            queued: Arc::default(),
            cancelled: None,
            host: None,
            pins: Arc::default(),
        }
    }

    #[must_use]
    pub(crate) fn with_pins(self, pins: Arc<Pins>) -> Self {
        Self { pins, ..self }
    }

    pub(crate) fn pins(&self) -> Pinning<'_> {
        Pinning {
            pins: &self.pins,
            shared: &self.shared,
            block: self.name.split('[').next().unwrap_or_default(),
        }
    }

    /// A context outside any run, which reports to nobody. Its working files are in `root`.
    pub(crate) fn silent(host: Host, root: &Path, name: &str) -> Result<Self, Failure> {
        let work = WorkDir::open(root, "default")?;
        let shared = SharedContext::new(host, Secrets::default(), work, drop);
        Ok(Self::new(Arc::new(shared), name, Arc::new(Silent)))
    }

    /// A copy that must finish within `timeout` from now, or by its earlier deadline. At the
    /// deadline its tools get one SIGINT and its waits end.
    #[must_use]
    pub(crate) fn with_deadline(&self, timeout: Option<Duration>) -> Self {
        let new = timeout.and_then(|timeout| Some((self.now().checked_add(timeout)?, timeout)));
        Self {
            deadline: self.deadline.into_iter().chain(new).min(),
            ..self.clone()
        }
    }

    /// A copy that has its own reporter, and that [`cancel`](Self::cancel) can stop.
    #[must_use]
    pub(crate) fn cancellable(&self, reporter: Arc<dyn Reporter>) -> Self {
        Self {
            reporter,
            cancelled: Some(watch::Sender::new(false)),
            ..self.clone()
        }
    }

    /// Stops inheriting the environment variables that `changes` unsets.
    pub(crate) fn unset_variables(&mut self, changes: &EnvChanges) {
        let unset = || changes.unset.iter().map(OsStr::new);
        if unset().any(|name| self.host().env.contains_key(name)) {
            let mut host = self.host().clone();
            unset().for_each(|name| drop(host.env.remove(name)));
            self.host = Some(Arc::new(host));
        }
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn shared(&self) -> &SharedContext {
        &self.shared
    }

    pub(crate) fn host(&self) -> &Host {
        self.host.as_deref().unwrap_or(&self.shared.host)
    }

    pub(crate) fn secrets(&self) -> &Secrets {
        &self.shared.secrets
    }

    pub(crate) fn status(&self, message: impl Into<String>) {
        self.reporter.status(self.secrets().mask(&message.into()));
    }

    /// Shows `message` at once, whatever else is shown or held back.
    pub(super) fn tell_user(&self, message: &str) {
        (self.shared.warn)(self.secrets().mask(&log::plain(message)));
    }

    pub(super) fn time(&self, delay: Delay) -> Box<dyn Send> {
        Arc::clone(&self.reporter).time(delay)
    }

    /// Masks `text`, adds it to the log and reports each line.
    pub(crate) fn log(&self, text: &str) {
        if self.log_is_full() || self.reporter.holds_back(text) {
            return;
        }
        let masked = self.secrets().mask(&log::plain(text));
        for line in masked.split('\n').map_while(|line| self.log.append(line)) {
            self.reporter.logged(line);
        }
    }

    pub(crate) fn log_is_full(&self) -> bool {
        self.log.is_full()
    }

    /// `None` until something has been logged.
    pub(crate) fn log_path(&self) -> Option<PathBuf> {
        self.log.path()
    }

    /// A folder that only this user can read, deleted on drop.
    pub(crate) fn temp_dir(&self) -> io::Result<TempDir> {
        tempfile::Builder::new()
            .prefix("d")
            .permissions(std::fs::Permissions::from_mode(0o700))
            .tempdir_in(self.shared.work.temp())
    }

    /// A file that only this user can read, deleted on drop.
    pub(crate) fn private_file(&self, suffix: &str, content: &[u8]) -> io::Result<TempPath> {
        let mut file = tempfile::Builder::new()
            .prefix("f")
            .suffix(suffix)
            .tempfile_in(self.shared.work.temp())?;
        file.write_all(content)?;
        Ok(file.into_temp_path())
    }

    pub(crate) async fn sleep(&self, duration: Duration) -> Result<(), Failure> {
        let _timed = self.time(Delay::Sleep);
        self.until_stopped(tokio::time::sleep(duration)).await
    }

    /// Runs `work`, and drops it on a signal or at the deadline. Do not pass it a command, which
    /// has to wait for its tool to stop.
    pub(crate) async fn until_stopped<T>(
        &self,
        work: impl Future<Output = T>,
    ) -> Result<T, Failure> {
        self.may_start()?;
        tokio::select! {
            biased;
            done = work => Ok(done),
            () = self.host().interrupts.raised() => Err(Failure::interrupted()),
            () = self.until_overdue() => Err(self.timed_out().into()),
        }
    }

    /// Waits until a tool that needs `bytes` may start. It holds the result while it runs.
    pub(super) async fn share_of_memory(&self, bytes: u64) -> Result<Option<Share<'_>>, Failure> {
        let began = Instant::now();
        let waits = |explanation: Option<String>| {
            explanation.into_iter().for_each(|it| self.shared.warn(it));
            self.log("(waiting for memory)");
        };
        let share = tokio::select! {
            biased;
            share = self.shared.memory.share(bytes, waits) => Ok(share),
            () = self.host().interrupts.raised() => Err(Failure::interrupted()),
            () = self.until_cancelled() => Err(self.timed_out().into()),
        };
        *locked(&self.queued) += began.elapsed();
        share
    }

    /// The time on a clock that stands still while the work waits for memory.
    fn now(&self) -> Instant {
        let now = Instant::now();
        now.checked_sub(*locked(&self.queued)).unwrap_or(now)
    }

    /// Fails after a signal or the deadline.
    pub(crate) fn may_start(&self) -> Result<(), Failure> {
        if self.host().interrupts.count() > 0 {
            Err(Failure::interrupted())
        } else if self.is_overdue() {
            Err(self.timed_out().into())
        } else {
            Ok(())
        }
    }

    /// Ends the work of a [`cancellable`](Self::cancellable) context as a deadline would.
    pub(crate) fn cancel(&self) {
        if let Some(cancelled) = &self.cancelled {
            cancelled.send_replace(true);
        }
    }

    /// Whether the deadline has passed or the work was cancelled.
    pub(crate) fn is_overdue(&self) -> bool {
        self.cancelled.as_ref().is_some_and(|it| *it.borrow())
            || (self.deadline).is_some_and(|(deadline, _)| deadline <= self.now())
    }

    async fn until_cancelled(&self) {
        match &self.cancelled {
            // The channel cannot close, as `self` holds its sender.
            Some(sender) => drop(sender.subscribe().wait_for(|is| *is).await),
            None => std::future::pending().await,
        }
    }

    async fn until_overdue(&self) {
        match self.deadline {
            Some((deadline, _)) => {
                let left = deadline.saturating_duration_since(self.now());
                drop(tokio::time::timeout(left, self.until_cancelled()).await);
            }
            None => self.until_cancelled().await,
        }
    }

    pub(crate) fn timed_out(&self) -> Diagnostic {
        let timeout = duration_text(self.deadline.map_or(Duration::ZERO, |(_, timeout)| timeout));
        Diagnostic::error(format!("{} timed out after {timeout}", self.name))
            .with_help("raise its `timeout` if it needs longer")
    }
}

#[cfg(test)]
pub(super) mod testing {
    use super::*;

    /// A context named `task.test` that inherits only `PATH`, and the folder that is its root.
    pub(crate) fn context() -> (ToolContext, TempDir) {
        let root = tempfile::tempdir().unwrap();
        let path = std::env::vars_os().filter(|(name, _)| name == "PATH");
        let host = Host::new(path.collect(), Default::default());
        let context = ToolContext::silent(host, root.path(), "task.test").unwrap();
        (context, root)
    }
}

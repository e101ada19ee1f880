//! All that one step (a stage instance, a data source or a tunnel) may touch.

mod log;
pub(crate) mod ready;
mod speculation;
mod stopwatch;
#[cfg(test)]
pub(crate) mod testing;
mod versions;
mod work_dir;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use stack_hcl_parse::stack::StageAddress;
use stack_hcl_parse::syntax::Diagnostic;
use tempfile::{TempDir, TempPath};
use tokio::sync::OnceCell;
use tokio::time::Instant;

use self::log::Log;
use self::speculation::Speculation;
pub(crate) use self::work_dir::WorkDir;
use crate::event::{Activity, Event, Frontend, ResourceState};
use crate::failure::Failure;
use crate::ledger::{Ledger, Record};
use crate::plan::ChangeAction;
use crate::secrets::Secrets;
use crate::system::durations::duration_text;
use crate::system::env_changes::EnvChanges;
use crate::system::host::Host;
use crate::system::process::Command;
use crate::system::sync::locked;

/// What all the steps of a run share.
pub(crate) struct RunShared {
    pub host: Host,
    pub frontend: Arc<dyn Frontend>,
    pub secrets: Secrets,
    pub ledger: Ledger,
    pub root: PathBuf,
    pub work: WorkDir,
    pub stack_name: String,
    pub environment: String,
    /// A tool that is the same file as in an earlier run is not asked its version again.
    pub reuses_versions: bool,
    logs: Mutex<BTreeMap<String, Arc<Log>>>,
    answers: Mutex<BTreeMap<Vec<String>, Arc<OnceCell<String>>>>,
    dead_runs_ended: OnceCell<()>,
}

impl RunShared {
    pub(crate) fn new(
        host: Host,
        frontend: Arc<dyn Frontend>,
        secrets: Secrets,
        ledger: Ledger,
        work: WorkDir,
        stack_name: impl Into<String>,
        environment: impl Into<String>,
    ) -> Self {
        Self {
            host,
            frontend,
            secrets,
            ledger,
            root: work.root().to_owned(),
            work,
            stack_name: stack_name.into(),
            environment: environment.into(),
            reuses_versions: false,
            logs: Mutex::default(),
            answers: Mutex::default(),
            dead_runs_ended: OnceCell::new(),
        }
    }

    /// Waits for the tools that a killed run of this environment left running, then removes that
    /// run's temporary files. Every command and file lock waits for this first.
    pub(crate) async fn wait_for_dead_runs(&self) -> Result<(), Failure> {
        let wait = async || {
            let mut announced = Vec::new();
            while let Some(tool) = self.work.sweep()? {
                if !announced.contains(&tool) {
                    let message = format!("waiting for {tool}, which a killed run left running");
                    let diagnostic = Diagnostic::warning(message);
                    self.frontend.event(Event::Notice {
                        step: None,
                        diagnostic,
                    });
                    announced.push(tool);
                }
                tokio::select! {
                    () = self.host.interrupts.raised() => return Err(Failure::interrupted()),
                    () = tokio::time::sleep(Duration::from_millis(100)) => {}
                }
            }
            Ok(())
        };
        self.dead_runs_ended.get_or_try_init(wait).await.copied()
    }

    /// Works out the answer to `question` once a run. A failure is not kept.
    pub(crate) async fn once(
        &self,
        question: Vec<String>,
        answer: impl Future<Output = Result<String, Failure>>,
    ) -> Result<String, Failure> {
        let cell = {
            let mut answers = locked(&self.answers);
            Arc::clone(answers.entry(question).or_default())
        };
        cell.get_or_try_init(|| answer).await.cloned()
    }
}

#[derive(Clone)]
pub(crate) struct Step {
    shared: Arc<RunShared>,
    name: Arc<str>,
    stage: Option<StageAddress>,
    log: Arc<Log>,
    /// When the time is up, and how long it was.
    deadline: Option<(Instant, Duration)>,
    speculation: Option<Arc<Speculation>>,
    /// Takes the place of the run's, where the step's `env` unsets something.
    host: Option<Arc<Host>>,
}

impl Step {
    pub(crate) fn new(shared: Arc<RunShared>, name: String, stage: Option<StageAddress>) -> Self {
        let log = {
            let mut logs = locked(&shared.logs);
            let new = || Arc::new(Log::new(shared.work.log_path(&name)));
            Arc::clone(logs.entry(name.clone()).or_insert_with(new))
        };
        Self {
            shared,
            name: name.into(),
            stage,
            log,
            deadline: None,
            speculation: None,
            host: None,
        }
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn shared(&self) -> &Arc<RunShared> {
        &self.shared
    }

    pub(crate) fn host(&self) -> &Host {
        self.host.as_deref().unwrap_or(&self.shared.host)
    }

    /// This step, without the inherited variables that `changes` unsets.
    #[must_use]
    pub(crate) fn without_unset(mut self, changes: &EnvChanges) -> Self {
        if changes
            .unset
            .iter()
            .any(|name| self.host().env.contains_key(OsStr::new(name)))
        {
            let mut host = self.host().clone();
            changes
                .unset
                .iter()
                .for_each(|name| drop(host.env.remove(OsStr::new(name))));
            self.host = Some(Arc::new(host));
        }
        self
    }

    pub(crate) fn secrets(&self) -> &Secrets {
        &self.shared.secrets
    }

    pub(crate) fn status(&self, message: impl Into<String>) {
        if self.is_speculative() {
            return;
        }
        let message = self.secrets().mask(&message.into());
        self.shared.frontend.event(Event::Status {
            step: self.name().to_owned(),
            message,
        });
    }

    pub(crate) fn notice(&self, diagnostic: Diagnostic) {
        if self.holds_notice(&diagnostic) {
            return;
        }
        let diagnostic = diagnostic.map_text(|text| self.secrets().mask(text));
        self.shared.frontend.event(Event::Notice {
            step: Some(self.name().to_owned()),
            diagnostic,
        });
    }

    pub(crate) fn resource(&self, address: &str, action: ChangeAction, state: ResourceState) {
        let (step, address) = (self.name().to_owned(), self.secrets().mask_in_plan(address));
        self.shared.frontend.event(Event::Resource {
            step,
            address,
            action,
            state,
        });
    }

    /// Masks `text` and adds it to the step's log and to `-v`.
    pub(crate) fn log(&self, text: &str) {
        if self.log_is_full() || self.holds_log(text) {
            return;
        }
        let masked = self.secrets().mask(&log::plain(text));
        for line in masked.split('\n') {
            let Some(line) = self.log.append(line) else {
                break;
            };
            self.shared.frontend.event(Event::Output {
                step: self.name().to_owned(),
                line,
            });
        }
    }

    pub(crate) fn log_is_full(&self) -> bool {
        self.log.is_full()
    }

    /// `None` until something has been logged.
    pub(crate) fn log_path(&self) -> Option<PathBuf> {
        self.log.path()
    }

    /// A private folder, deleted on drop.
    pub(crate) fn temp_dir(&self) -> io::Result<TempDir> {
        let private = std::fs::Permissions::from_mode(0o700);
        tempfile::Builder::new()
            .prefix("d")
            .permissions(private)
            .tempdir_in(self.shared.work.temp())
    }

    /// A file that only this user can read, deleted on drop.
    pub(crate) fn private_file(&self, suffix: &str, content: &[u8]) -> io::Result<TempPath> {
        let temp = self.shared.work.temp();
        let mut file = tempfile::Builder::new()
            .prefix("f")
            .suffix(suffix)
            .tempfile_in(temp)?;
        file.write_all(content)?;
        Ok(file.into_temp_path())
    }

    /// A command with the host's environment.
    pub(crate) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        Command::new(self.clone(), program.as_ref())
    }

    /// What [`set_memo`](Self::set_memo) stored under `key`, in this run or an earlier one.
    pub(crate) fn memo<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        let mut record = self.shared.ledger.record(self.stage.as_ref()?)?;
        serde_json::from_value(record.memo.remove(key)?).ok()
    }

    /// Stores `value`, which must hold no secret, in this stage's record in the ledger.
    pub(crate) async fn set_memo<T: Serialize>(
        &self,
        key: &str,
        value: Option<&T>,
    ) -> Result<(), Failure> {
        let Some(stage) = &self.stage else {
            return Ok(());
        };
        let value = value
            .map(serde_json::to_value)
            .transpose()
            .map_err(io::Error::other)?;
        let change = |record: &mut Option<Record>| match (value, record) {
            (Some(value), record) => drop(
                record
                    .get_or_insert_default()
                    .memo
                    .insert(key.to_owned(), value),
            ),
            (None, Some(record)) => drop(record.memo.remove(key)),
            (None, None) => {}
        };
        self.shared.ledger.change(stage, change).await
    }

    pub(crate) async fn sleep(&self, duration: Duration) -> Result<(), Failure> {
        let _timed = self.stopwatch(Activity::Wait);
        self.until_stopped(tokio::time::sleep(duration)).await
    }

    /// Runs `work`, and drops it on a signal or at the deadline. Not for commands, which wait for
    /// their tool.
    pub(crate) async fn until_stopped<T>(
        &self,
        work: impl Future<Output = T>,
    ) -> Result<T, Failure> {
        self.may_start()?;
        tokio::select! {
            biased;
            done = work => Ok(done),
            () = self.host().interrupts.raised() => Err(Failure::interrupted()),
            () = self.deadline_passed() => Err(self.timed_out().into()),
        }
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

    /// This step, with `timeout` from now to finish in, unless it has less already. Then its tools
    /// get one SIGINT and its waits end.
    #[must_use]
    pub(crate) fn with_deadline(&self, timeout: Option<Duration>) -> Self {
        let new = timeout.and_then(|timeout| Some((Instant::now().checked_add(timeout)?, timeout)));
        Self {
            deadline: self.deadline.into_iter().chain(new).min(),
            ..self.clone()
        }
    }

    pub(crate) fn is_overdue(&self) -> bool {
        self.is_cancelled()
            || self
                .deadline
                .is_some_and(|(deadline, _)| deadline <= Instant::now())
    }

    pub(crate) async fn deadline_passed(&self) {
        match self.deadline {
            Some((deadline, _)) => drop(tokio::time::timeout_at(deadline, self.cancelled()).await),
            None => self.cancelled().await,
        }
    }

    pub(crate) fn timed_out(&self) -> Diagnostic {
        let timeout = self
            .deadline
            .map(|(_, timeout)| timeout)
            .unwrap_or_default();
        Diagnostic::error(format!(
            "{} timed out after {}",
            self.name,
            duration_text(timeout)
        ))
        .with_help("raise its `timeout` if it needs longer")
    }
}

//! A step is the work on one stage instance, data source or tunnel. It is a [`ToolContext`] that
//! also sends events and keeps its stage's memos in the ledger.

mod events;
pub(crate) mod pins;
pub(crate) mod ready;
#[cfg(test)]
pub(crate) mod testing;
#[cfg(test)]
mod tests;
mod versions;

use std::ffi::OsStr;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use stack_hcl_parse::stack::StageAddress;
use stack_hcl_parse::syntax::Diagnostic;

use self::events::{StepEvents, Stopwatch};
use self::versions::VersionFile;
use crate::event::{Activity, Event, Frontend, ResourceState};
use crate::failure::Failure;
use crate::ledger::{Buckets, Ledger, Record};
use crate::plan::ChangeAction;
use crate::secrets::Secrets;
pub(crate) use crate::system::context::WorkDir;
use crate::system::context::pins::Pins;
use crate::system::context::{SharedContext, ToolContext};
use crate::system::env_changes::EnvChanges;
use crate::system::host::Host;
use crate::system::process::Command;

/// What all the steps of a run share.
pub(crate) struct RunShared {
    context: Arc<SharedContext>,
    pub frontend: Arc<dyn Frontend>,
    pub ledger: Ledger,
    pub buckets: Buckets,
    pub stack_name: String,
    pub environment: String,
    /// If set, a tool that is the same file as in an earlier run is not asked its version again.
    pub reuses_versions: bool,
    pub pins: Arc<Pins>,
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
        let warned = Arc::clone(&frontend);
        let warn = move |message| warned.event(Event::warning(message));
        Self {
            context: Arc::new(SharedContext::new(host, secrets, work, warn)),
            frontend,
            ledger,
            buckets: Buckets::default(),
            stack_name: stack_name.into(),
            environment: environment.into(),
            reuses_versions: false,
            pins: Arc::default(),
        }
    }
}

impl Deref for RunShared {
    type Target = SharedContext;

    fn deref(&self) -> &SharedContext {
        &self.context
    }
}

#[derive(Clone)]
pub(crate) struct Step {
    context: ToolContext,
    shared: Arc<RunShared>,
    stage: Option<StageAddress>,
    events: Arc<StepEvents>,
}

impl Deref for Step {
    type Target = ToolContext;

    fn deref(&self) -> &ToolContext {
        &self.context
    }
}

impl Step {
    pub(crate) fn new(shared: Arc<RunShared>, name: String, stage: Option<StageAddress>) -> Self {
        let events = Arc::new(StepEvents::new(Arc::clone(&shared.frontend), name.clone()));
        Self {
            context: ToolContext::new(Arc::clone(&shared.context), &name, events.clone())
                .with_pins(Arc::clone(&shared.pins)),
            shared,
            stage,
            events,
        }
    }

    pub(crate) fn shared(&self) -> &Arc<RunShared> {
        &self.shared
    }

    /// See [`ToolContext::with_deadline`].
    #[must_use]
    pub(crate) fn with_deadline(&self, timeout: Option<Duration>) -> Self {
        Self {
            context: self.context.with_deadline(timeout),
            ..self.clone()
        }
    }

    /// This step, without the inherited environment variables that `changes` unsets.
    #[must_use]
    pub(crate) fn without_unset(mut self, changes: &EnvChanges) -> Self {
        self.context.unset_variables(changes);
        self
    }

    /// A copy for work that may not be needed. It reports no progress, holds back its log and its
    /// notices until [`reveal`](Self::reveal), and can be cancelled.
    #[must_use]
    pub(crate) fn speculative(&self) -> Self {
        let events = Arc::new(self.events.speculative());
        Self {
            context: self.context.cancellable(events.clone()),
            events,
            ..self.clone()
        }
    }

    pub(crate) fn is_speculative(&self) -> bool {
        self.events.is_speculative()
    }

    /// Reports what was held back. From then on, this step and its clones are not speculative.
    pub(crate) fn reveal(&self) {
        if let Some(held) = self.events.end_speculation() {
            held.log.lines().for_each(|line| self.log(line));
            held.notices.into_iter().for_each(|it| self.notice(it));
        }
    }

    pub(crate) fn notice(&self, diagnostic: Diagnostic) {
        if !(self.events).hold_back(|held| held.notices.push(diagnostic.clone())) {
            self.shared.frontend.event(Event::Notice {
                step: Some(self.name().to_owned()),
                diagnostic: diagnostic.map_text(|text| self.secrets().mask(text)),
            });
        }
    }

    pub(crate) fn resource(&self, address: &str, action: ChangeAction, state: ResourceState) {
        self.shared.frontend.event(Event::Resource {
            step: self.name().to_owned(),
            address: self.secrets().mask_in_plan(address),
            action,
            state,
        });
    }

    pub(crate) fn stopwatch(&self, activity: Activity) -> Stopwatch {
        Arc::clone(&self.events).stopwatch(activity)
    }

    /// Reports `changes` as started, runs `work`, and reports them as finished or failed with it.
    /// They are listed anew each time, as more secrets may be known by the end.
    pub(crate) async fn changing<T>(
        &self,
        changes: impl Fn() -> Vec<(String, ChangeAction)>,
        work: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let report = |state| {
            for (address, action) in changes() {
                self.resource(&address, action, state);
            }
        };
        report(ResourceState::Started);
        let result = work.await;
        report(match result {
            Ok(_) => ResourceState::Finished,
            Err(_) => ResourceState::Failed,
        });
        result
    }

    pub(crate) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        Command::new(self, program)
    }

    /// Runs `command`, which asks `program` for its version, and returns what it prints.
    pub(crate) async fn tool_version(
        &self,
        program: &str,
        command: Command,
    ) -> Result<String, Failure> {
        self.version_from(program, None, command).await
    }

    /// The version of `program`, which `ask` finds out at most once in a run. `path` is the `PATH`
    /// that `ask` uses, if it is not the host's.
    pub(crate) async fn version_from(
        &self,
        program: &str,
        path: Option<&str>,
        command: Command,
    ) -> Result<String, Failure> {
        self.pinned_version(program, path, "", command).await
    }

    /// As [`Self::version_from`], once for each value of `pins`: all else that may choose the version.
    pub(crate) async fn pinned_version(
        &self,
        program: &str,
        path: Option<&str>,
        pins: &str,
        command: Command,
    ) -> Result<String, Failure> {
        let ask = async {
            let output = command.run().await?;
            if !output.success() {
                return Err(output.failure(format!("`{program}` does not say its version")));
            }
            Ok(String::from_utf8_lossy(&output.stdout).into_owned())
        };
        let answer = async {
            match VersionFile::of(&self.shared, self.host(), program, path, pins) {
                Some(file) => file.read_or_ask(self.shared.reuses_versions, ask).await,
                None => ask.await,
            }
        };
        let question = ["version", program, path.unwrap_or_default(), pins];
        (self.shared.once(question.map(String::from).into(), answer)).await
    }

    /// What [`set_memo`](Self::set_memo) stored under `key`, in this run or an earlier one.
    pub(crate) fn memo<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        let mut record = self.shared.ledger.record(self.stage.as_ref()?)?;
        serde_json::from_value(record.memo.remove(key)?).ok()
    }

    /// Stores `value`, which must hold no secret, in this stage's record. `None` removes the memo.
    pub(crate) async fn set_memo<T: Serialize>(
        &self,
        key: &str,
        value: Option<&T>,
    ) -> Result<(), Failure> {
        let Some(stage) = &self.stage else {
            return Ok(());
        };
        let value = value.map(serde_json::to_value).transpose();
        let value = value.map_err(std::io::Error::other)?;
        let change = |record: &mut Option<Record>| match (value, record) {
            (Some(value), record) => {
                let memos = &mut record.get_or_insert_default().memo;
                memos.insert(key.to_owned(), value);
            }
            (None, Some(record)) => drop(record.memo.remove(key)),
            (None, None) => {}
        };
        self.shared.ledger.change(stage, change).await
    }
}

//! What all the tool calls of one `stack` command share.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use tokio::sync::OnceCell;

use super::cache_dir::CacheDir;
use super::log::Log;
use super::memory::Memory;
use super::work_dir::WorkDir;
use crate::failure::Failure;
use crate::secrets::Secrets;
use crate::system::host::Host;
use crate::system::sync::locked;

/// What a login command printed. It holds credentials.
#[derive(Clone)]
pub(crate) struct Printed {
    pub stdout: String,
    pub asked_user: bool,
    pub at: Instant,
}

/// The last result of one login command for each purpose. Whoever runs the command holds the lock.
type Logins = Arc<tokio::sync::Mutex<BTreeMap<String, Printed>>>;

pub(crate) struct SharedContext {
    pub host: Host,
    pub secrets: Secrets,
    /// The stack file's folder.
    pub root: PathBuf,
    pub work: WorkDir,
    pub memory: Memory,
    cache: OnceLock<CacheDir>,
    /// Shows a warning that is about no one tool call.
    pub(super) warn: Box<dyn Fn(String) + Send + Sync>,
    logs: Mutex<BTreeMap<String, Arc<Log>>>,
    answers: Mutex<BTreeMap<Vec<String>, Arc<OnceCell<String>>>>,
    logins: Mutex<BTreeMap<Vec<String>, Logins>>,
    dead_runs_ended: OnceCell<()>,
}

impl SharedContext {
    pub(crate) fn new(
        host: Host,
        secrets: Secrets,
        work: WorkDir,
        warn: impl Fn(String) + Send + Sync + 'static,
    ) -> Self {
        Self {
            host,
            secrets,
            root: work.root().to_owned(),
            work,
            memory: Memory::of_this_machine(),
            cache: OnceLock::new(),
            warn: Box::new(warn),
            logs: Mutex::default(),
            answers: Mutex::default(),
            logins: Mutex::default(),
            dead_runs_ended: OnceCell::new(),
        }
    }

    /// Where downloads are kept. It is made when it is first asked for.
    pub(crate) fn cache(&self) -> &CacheDir {
        (self.cache).get_or_init(|| CacheDir::open(&self.host, self.work.path(), &*self.warn))
    }

    /// Waits for the tools that a killed `stack` left running in this environment, then removes its
    /// temporary files. Every command and file lock waits for this first.
    pub(crate) async fn wait_for_dead_runs(&self) -> Result<(), Failure> {
        let wait = async || {
            let mut announced = Vec::new();
            while let Some(tool) = self.work.clean_up_dead_runs()? {
                if !announced.contains(&tool) {
                    (self.warn)(format!(
                        "waiting for {tool}, which a killed run left running"
                    ));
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

    pub(super) fn warn(&self, message: String) {
        (self.warn)(message);
    }

    /// Awaits `answer` only the first time that `question` is asked. A failure is not cached.
    pub(crate) async fn once(
        &self,
        question: Vec<String>,
        answer: impl Future<Output = Result<String, Failure>>,
    ) -> Result<String, Failure> {
        let cell = Arc::clone(locked(&self.answers).entry(question).or_default());
        cell.get_or_try_init(|| answer).await.cloned()
    }

    pub(crate) fn logins(&self, command: Vec<String>) -> Logins {
        Arc::clone(locked(&self.logins).entry(command).or_default())
    }

    /// Contexts of the same name write to the same log.
    pub(super) fn log(&self, name: &str) -> Arc<Log> {
        let new = || Arc::new(Log::new(self.work.log_path(name)));
        Arc::clone(
            locked(&self.logs)
                .entry(name.to_owned())
                .or_insert_with(new),
        )
    }
}

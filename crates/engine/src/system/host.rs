//! What the engine is told about the machine: its environment and its signals.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tokio::sync::watch;

#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Host {
    pub env: BTreeMap<OsString, OsString>,
    pub interrupts: Interrupts,
}

impl Host {
    pub fn new(env: BTreeMap<OsString, OsString>, interrupts: Interrupts) -> Self {
        Self { env, interrupts }
    }

    /// An environment variable. An empty one counts as unset, as it does for the tools.
    pub fn var(&self, name: &str) -> Option<&str> {
        let value = self.env.get(OsStr::new(name))?.to_str()?;
        (!value.is_empty()).then_some(value)
    }

    /// The variables that `STACK_SECRET_ENV` lists, with their values.
    pub(crate) fn secret_variables(&self) -> impl Iterator<Item = (&str, &str)> {
        let names = self.var("STACK_SECRET_ENV").unwrap_or_default().split(',');
        names.filter_map(|name| Some((name.trim(), self.var(name.trim())?)))
    }

    /// Where `program` is on the `PATH`.
    pub fn which(&self, program: impl AsRef<OsStr>) -> Option<PathBuf> {
        find_program(&self.env, program.as_ref())
    }
}

// The environment holds secrets.
impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Host").finish_non_exhaustive()
    }
}

pub(crate) fn find_program(env: &BTreeMap<OsString, OsString>, program: &OsStr) -> Option<PathBuf> {
    let path = env
        .get(OsStr::new("PATH"))
        .map_or(OsStr::new("/usr/bin:/bin"), OsString::as_os_str);
    std::env::split_paths(path)
        .map(|dir| dir.join(program))
        .find(|candidate| is_executable(candidate))
        .and_then(|found| std::path::absolute(found).ok())
}

fn is_executable(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// Counts the SIGINTs and SIGTERMs that the process has had. Clones share the count.
#[derive(Clone, Debug, Default)]
pub struct Interrupts(watch::Sender<usize>);

impl Interrupts {
    /// Counts one more signal and returns the count. After the first nothing new starts. The first
    /// and the second each send one SIGINT to every running tool, and the third kills them.
    pub fn raise(&self) -> usize {
        let mut raised = 0;
        self.0.send_modify(|count| {
            *count += 1;
            raised = *count;
        });
        raised
    }

    pub fn count(&self) -> usize {
        *self.0.borrow()
    }

    /// Ends once there has been a signal.
    pub(crate) async fn raised(&self) {
        self.exceeds(0).await;
    }

    pub(crate) async fn exceeds(&self, seen: usize) {
        // The channel cannot close, as `self` is a sender.
        let _ = self.0.subscribe().wait_for(|count| *count > seen).await;
    }
}

//! Lets a later run see that a killed run's tool is still going.
//!
//! A tool is identified by its process id and start time, so nobody waits for a daemon that it
//! leaves behind. Until the id is on disk, the tool is recognised by a lock on its stderr file,
//! which it inherits.

use std::fs::File;
use std::io;
use std::path::Path;

use rustix::process::Pid;
use serde::{Deserialize, Serialize};
use tempfile::{NamedTempFile, TempPath};

const STARTING: &str = "starting";
const RUNNING: &str = "running";

/// A process, told apart from a later one with the same number where the system allows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ProcessId {
    pub pid: i32,
    started: Option<u64>,
}

impl ProcessId {
    pub(crate) fn of(pid: Pid) -> Self {
        let pid = pid.as_raw_nonzero().get();
        Self {
            pid,
            started: state_and_start(pid).map(|(_, started)| started),
        }
    }

    pub(crate) fn is_alive(&self) -> bool {
        match self.started.zip(state_and_start(self.pid)) {
            // In a container, a process that has ended may never be reaped.
            Some((expected, (state, started))) => {
                started == expected && !matches!(state, 'Z' | 'X')
            }
            None => Pid::from_raw(self.pid.max(0)).is_some_and(|pid| {
                rustix::process::test_kill_process(pid) != Err(rustix::io::Errno::SRCH)
            }),
        }
    }
}

fn state_and_start(pid: i32) -> Option<(char, u64)> {
    let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
    Some((
        fields.next()?.chars().next()?,
        fields.nth(18)?.parse().ok()?,
    ))
}

#[derive(Serialize, Deserialize)]
struct Running {
    version: u32,
    process: ProcessId,
    description: String,
}

/// The file in a run's folder that says that one tool is running. It is removed on drop.
pub(crate) struct RunningMarker {
    stderr: File,
    path: TempPath,
}

impl RunningMarker {
    pub(crate) fn begin(run_dir: &Path) -> io::Result<Self> {
        let (stderr, path) = new_file(run_dir, STARTING)?.into_parts();
        stderr.lock()?;
        Ok(Self { stderr, path })
    }

    /// The file that the tool must have as its stderr.
    pub(crate) fn file(&self) -> io::Result<File> {
        self.stderr.try_clone()
    }

    /// If this cannot be written, as on a full disk, the lock on stderr remains in use.
    pub(crate) fn started(&mut self, pid: Pid, program: &str, owner: &str) {
        let process = ProcessId::of(pid);
        let description = format!("{program} (pid {}) of {owner}", process.pid);
        let write = || {
            let file = new_file(self.path.parent()?, RUNNING).ok()?;
            let content = serde_json::to_vec(&Running {
                version: 1,
                process,
                description,
            })
            .ok()?;
            io::Write::write_all(&mut file.as_file(), &content).ok()?;
            Some(file.into_temp_path())
        };
        if let Some(path) = write() {
            self.path = path;
        }
    }

    pub(crate) fn keep(self) {
        let _ = self.path.keep();
    }
}

fn new_file(dir: &Path, extension: &str) -> io::Result<NamedTempFile> {
    tempfile::Builder::new()
        .prefix("tool")
        .suffix(&format!(".{extension}"))
        .tempfile_in(dir)
}

/// Describes a tool that was started from `run_dir` and has not ended.
pub(crate) fn surviving_tool(run_dir: &Path) -> Option<String> {
    let mut entries = std::fs::read_dir(run_dir).ok()?.flatten();
    entries.find_map(|entry| {
        let path = entry.path();
        match path.extension()?.to_str()? {
            STARTING => {
                let is_locked = File::open(&path).ok()?.try_lock_shared().is_err();
                is_locked.then(|| "a tool".to_owned())
            }
            RUNNING => {
                let running: Running = serde_json::from_slice(&std::fs::read(&path).ok()?).ok()?;
                running.process.is_alive().then_some(running.description)
            }
            _ => None,
        }
    })
}

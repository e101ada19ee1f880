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
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};
use tempfile::{NamedTempFile, TempPath};

const STARTING: &str = "starting";
const RUNNING: &str = "running";
/// Linux reports times in these, however its kernel was built.
const TICKS_PER_SECOND: u64 = 100;

/// A process, told apart from a later one with the same number where the system allows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ProcessId {
    pub pid: i32,
    /// Only earlier releases write it, in ticks since the boot. They compare it exactly, so a
    /// rounded value would make them take a live process for dead.
    started: Option<u64>,
    /// By a clock that cannot be set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    start_second: Option<u64>,
}

impl ProcessId {
    pub(crate) fn of(pid: Pid) -> Self {
        let pid = pid.as_raw_nonzero().get();
        Self {
            pid,
            started: None,
            start_second: status_and_start(pid).map(|(_, second)| second),
        }
    }

    pub(crate) fn is_alive(&self) -> bool {
        let expected = (self.start_second).or(self.started.map(|ticks| ticks / TICKS_PER_SECOND));
        match status_and_start(self.pid) {
            // In a container, a process that has ended may never be reaped.
            Some((ProcessStatus::Zombie, _)) => false,
            Some((_, second)) => expected.is_none_or(|expected| expected == second),
            None => Pid::from_raw(self.pid.max(0)).is_some_and(|pid| {
                rustix::process::test_kill_process(pid) != Err(rustix::io::Errno::SRCH)
            }),
        }
    }
}

/// `None` if the process is gone or hidden, or the clock was set meanwhile.
fn status_and_start(pid: i32) -> Option<(ProcessStatus, u64)> {
    // On Linux the start is counted from the time of the boot, which moves when the clock is set.
    let origin = || match cfg!(target_os = "linux") {
        true => System::boot_time().ok(),
        false => Some(0),
    };
    let (before, pid) = (origin()?, sysinfo::Pid::from_u32(pid.try_into().ok()?));
    let (mut system, nothing) = (System::new().ok()?, ProcessRefreshKind::nothing());
    let only = ProcessesToUpdate::Some(&[pid]);
    let _ = system.refresh_processes_specifics(only, false, nothing.without_tasks());
    let process = system.process(pid).filter(|it| it.start_time() > 0)?;
    let second = process.start_time().checked_sub(before)?;
    (origin()? == before).then(|| (process.status(), second))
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

#[test]
fn a_process_is_known_by_its_start_also_as_an_earlier_release_wrote_it() {
    let own = ProcessId::of(rustix::process::getpid());
    let (pid, second) = (own.pid, own.start_second.unwrap());
    let is_alive = |fields: String| {
        let text = format!(r#"{{"pid": {pid}, {fields}}}"#);
        serde_json::from_str::<ProcessId>(&text).unwrap().is_alive()
    };
    assert!(own.is_alive() && is_alive(r#""started": null"#.into()));
    assert!(!is_alive(format!(r#""start_second": {}"#, second + 1)));
    assert!(!is_alive(format!(r#""started": {}"#, second * 100 + 100)));
    if cfg!(target_os = "linux") {
        let stat = std::fs::read_to_string("/proc/self/stat").unwrap();
        let ticks = stat
            .rsplit_once(") ")
            .unwrap()
            .1
            .split(' ')
            .nth(19)
            .unwrap();
        assert!(is_alive(format!(r#""started": {ticks}"#)));
    }
}

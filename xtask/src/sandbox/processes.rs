//! Finds and ends the processes that a sandbox has started.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::Result;
use rustix::process::{Pid, Signal, kill_process};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use super::wait::wait_until;

/// Holds the sandbox's folder. Every process inherits it, which finds even those that detach.
pub(super) const OWNER_VARIABLE: &str = "SANDBOX_OWNER";

/// Each process with its command line.
pub(super) fn processes_under(dir: &Path) -> Result<Vec<(Pid, String)>> {
    let marker = format!("{OWNER_VARIABLE}=");
    let names_dir = |variable: &OsString| {
        let owner = variable.as_bytes().strip_prefix(marker.as_bytes());
        owner.is_some_and(|owner| Path::new(OsStr::from_bytes(owner)).starts_with(dir))
    };
    let details = ProcessRefreshKind::nothing()
        .without_tasks()
        .with_environ(UpdateKind::Always)
        .with_cmd(UpdateKind::Always);
    let mut system = System::new()?;
    system.refresh_processes_specifics(ProcessesToUpdate::All, false, details);
    let owned = (system.processes().values()).filter(|it| it.environ().iter().any(names_dir));
    let described = owned.filter_map(|process| {
        let pid = Pid::from_raw(process.pid().as_u32().try_into().ok()?)?;
        let words = process
            .cmd()
            .iter()
            .map(|word| format!("{} ", word.display()));
        Some((pid, words.collect()))
    });
    Ok(described.collect())
}

pub(super) fn end_processes_under(dir: &Path) {
    // Repeated, because one may have forked between the listing and the signal.
    let ended = wait_until("the sandbox's processes to end", || {
        let left = processes_under(dir)?;
        for (pid, _) in &left {
            let _ = kill_process(*pid, Signal::KILL);
        }
        Ok(left.is_empty())
    });
    if let Err(error) = ended {
        eprintln!("warning: {error}");
    }
}

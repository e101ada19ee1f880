//! Finds and ends the processes that a sandbox has started.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::process::{Pid, Signal, kill_process};

use super::wait::wait_until;

/// Holds the sandbox's folder. Every process inherits it, which finds even those that detach.
pub(super) const OWNER_VARIABLE: &str = "SANDBOX_OWNER";

pub(super) fn processes_under(dir: &Path) -> Vec<Pid> {
    let marker = format!("{OWNER_VARIABLE}=");
    let names_dir = |variable: &[u8]| {
        let owner = variable.strip_prefix(marker.as_bytes());
        owner.is_some_and(|owner| Path::new(OsStr::from_bytes(owner)).starts_with(dir))
    };
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| {
            let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
            let environment = fs::read(entry.path().join("environ")).ok()?;
            let mut variables = environment.split(|byte| *byte == 0);
            variables.any(names_dir).then_some(pid)
        })
        .collect()
}

pub(super) fn end_processes_under(dir: &Path) {
    // Repeated, because one may have forked between the listing and the signal.
    let ended = wait_until("the sandbox's processes to end", || {
        let left = processes_under(dir);
        for pid in &left {
            let _ = kill_process(*pid, Signal::KILL);
        }
        Ok(left.is_empty())
    });
    if let Err(error) = ended {
        eprintln!("warning: {error}");
    }
}

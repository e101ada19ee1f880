//! Runs a program so that nothing of it outlives the run: no process, folder or cgroup.
//!
//! The program gets network and process namespaces of its own. When their first process, [`init`],
//! exits, the kernel ends every other. It exits with the program, or when its standard input
//! closes, which happens however the process outside ends.

use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::path::{self, Path, PathBuf};
use std::process::{self, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, fs, io, thread};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, WaitOptions, geteuid, wait};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use tempfile::TempDir;

use super::processes::{OWNER_VARIABLE, end_processes_under};
use crate::tools::{self, Tools, capture};

const DIR_VARIABLE: &str = "STACK_SANDBOX_DIR";

/// Set in an enclosure that has no namespaces.
const EXPOSED_VARIABLE: &str = "STACK_SANDBOX_EXPOSED";

/// Links to the machine's programs, less its own copies of the pinned tools.
pub(super) const HOST_PROGRAMS: &str = "host-bin";

/// Lists the cgroups to remove afterwards, one a line.
pub(crate) const CGROUP_LIST: &str = "cgroups";

/// The folder of the enclosure that this process runs in.
pub fn current_dir() -> Result<PathBuf> {
    let dir = env::var_os(DIR_VARIABLE).map(PathBuf::from);
    dir.context("this needs the tools and a sandbox: run `cargo xtask test [FILTER]`")
}

/// Whether the enclosure that this process runs in has namespaces of its own.
pub fn has_namespaces() -> bool {
    env::var_os(EXPOSED_VARIABLE).is_none()
}

/// Fails, with the reason, where this user cannot make namespaces.
pub fn check_namespaces() -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "only Linux has them");
    capture(unshare().arg("true")).map(drop)
}

fn unshare() -> Command {
    let mut command = Command::new("unshare");
    if !geteuid().is_root() {
        // Not --map-root-user: Nomad would then try, and fail, to give files to other users.
        command.args(["--user", "--map-current-user", "--keep-caps"]);
    }
    command.args(["--net", "--pid", "--fork", "--kill-child", "--mount-proc"]);
    command
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Isolation {
    Namespaces,
    /// The machine's own loopback. Processes are found by their environment instead.
    None,
}

pub struct Enclosure {
    dir: TempDir,
    tools: Tools,
    isolation: Isolation,
    interrupted: Arc<AtomicBool>,
}

impl Enclosure {
    pub fn new(tools: &Tools, isolation: Isolation) -> Result<Self> {
        let interrupted = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM, SIGHUP] {
            signal_hook::flag::register(signal, Arc::clone(&interrupted))?;
        }
        // The paths of Unix sockets under it must stay within 108 bytes.
        let base = Some(path::absolute(env::temp_dir())?).filter(|d| d.as_os_str().len() <= 20);
        let dir = tempfile::Builder::new()
            .prefix("stack-")
            // On macOS `/tmp` is a link, and the tools print real paths.
            .tempdir_in(base.unwrap_or_else(|| "/tmp".into()).canonicalize()?)?;
        link_host_programs(&dir.path().join(HOST_PROGRAMS))?;
        Ok(Self {
            dir,
            tools: tools.clone(),
            isolation,
            interrupted,
        })
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// Leaves the folder for inspection.
    pub fn keep_files(&mut self) {
        self.dir.disable_cleanup(true);
    }

    /// Runs `program` under `xtask init`, and says whether it succeeded. A signal is an error.
    pub fn run(&self, xtask: &Path, program: &Command) -> Result<bool> {
        let mut command = match self.isolation {
            Isolation::Namespaces => {
                let mut command = unshare();
                command.arg(xtask);
                command
            }
            Isolation::None => Command::new(xtask),
        };
        if let Some(dir) = program.get_current_dir() {
            command.current_dir(dir);
        }
        let mut child = command
            .args(["init", "--"])
            .arg(program.get_program())
            .args(program.get_args())
            .envs(program.get_envs().filter_map(|(k, v)| Some((k, v?))))
            .env(DIR_VARIABLE, self.dir())
            .env(tools::DIR_VARIABLE, self.tools.cache())
            .env(OWNER_VARIABLE, self.dir())
            .envs((self.isolation == Isolation::None).then_some((EXPOSED_VARIABLE, "1")))
            .stdin(Stdio::piped())
            .spawn()
            .context("cannot start the sandbox")?;

        let is_interrupted = || self.interrupted.load(Ordering::SeqCst);
        while child.try_wait()?.is_none() && !is_interrupted() {
            thread::sleep(Duration::from_millis(50));
        }
        // Waiting closes the standard input first.
        let status = child.wait()?;
        if is_interrupted() {
            bail!("interrupted");
        }
        Ok(status.success())
    }
}

impl Drop for Enclosure {
    fn drop(&mut self) {
        if self.isolation == Isolation::None {
            end_processes_under(self.dir());
        }
        let cgroups = fs::read_to_string(self.dir().join(CGROUP_LIST)).unwrap_or_default();
        for cgroup in cgroups.lines().map(Path::new).filter(|path| path.exists()) {
            if let Err(error) = remove_cgroup(cgroup) {
                eprintln!("warning: cannot remove {}: {error}", cgroup.display());
            }
        }
    }
}

fn remove_cgroup(cgroup: &Path) -> io::Result<()> {
    for entry in fs::read_dir(cgroup)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            remove_cgroup(&entry.path())?;
        }
    }
    fs::remove_dir(cgroup)
}

fn link_host_programs(links: &Path) -> Result<()> {
    fs::create_dir(links)?;
    let pinned = tools::CURRENT.map(tools::Group::programs).concat();
    for dir in env::split_paths(&env::var_os("PATH").unwrap_or_default()) {
        for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
            if !pinned.iter().any(|name| entry.file_name() == *name) {
                // It fails when an earlier folder had the name, and that one wins, as on PATH.
                let _ = symlink(path::absolute(entry.path())?, links.join(entry.file_name()));
            }
        }
    }
    Ok(())
}

/// The first process of an enclosure: runs a program, reaps orphans, and says how it ended.
pub fn init(program: &OsString, args: &[OsString]) -> Result<bool> {
    let child = Command::new(program)
        .args(args)
        .stdin(Stdio::null())
        .spawn()
        .with_context(|| format!("cannot run {}", program.display()))?;
    thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        process::exit(1);
    });
    loop {
        match wait(WaitOptions::empty())? {
            Some((pid, status)) if pid == Pid::from_child(&child) => {
                return Ok(status.exit_status() == Some(0));
            }
            _ => {}
        }
    }
}

//! A private folder and environment to run the tools in. Dropping it ends what was started there.

mod daemon;
pub mod enclosure;
pub mod files;
pub mod http;
#[cfg(target_os = "linux")]
mod namespace;
#[cfg(not(target_os = "linux"))]
#[path = "no_namespace.rs"]
mod namespace;
pub mod network;
mod processes;
mod wait;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use rustix::process::geteuid;

pub use daemon::Daemon;
pub use wait::{PATIENCE, wait_until};

use self::processes::{OWNER_VARIABLE, end_processes_under, processes_under};
use crate::tools::{Tools, capture};

pub struct Sandbox {
    dir: PathBuf,
    tools: Tools,
    env: BTreeMap<String, OsString>,
}

impl Sandbox {
    /// Makes a sandbox in the folder of the enclosure that this process runs in.
    pub fn new(name: &str) -> Result<Self> {
        let root = enclosure::current_dir()?;
        let dir = root.join(name);
        let tools = Tools::locate()?;
        for folder in ["bin", "home", "tmp"] {
            fs::create_dir_all(dir.join(folder))?;
        }
        for (program, path) in tools.programs() {
            symlink(path, dir.join("bin").join(program))?;
        }
        fs::write(dir.join("terraformrc"), tools.terraform_config())?;

        let path = env::join_paths([dir.join("bin"), root.join(enclosure::HOST_PROGRAMS)])?;
        let env = [
            (OWNER_VARIABLE, dir.clone().into()),
            ("PATH", path),
            ("HOME", dir.join("home").into()),
            ("TMPDIR", dir.join("tmp").into()),
            ("LANG", "C.UTF-8".into()),
            ("TF_CLI_CONFIG_FILE", dir.join("terraformrc").into()),
            ("CHECKPOINT_DISABLE", "1".into()),
            ("AWS_EC2_METADATA_DISABLED", "true".into()),
            ("NO_GCE_CHECK", "true".into()),
            ("ARM_USE_MSI", "false".into()),
        ];
        let env = env.into_iter().map(|(k, v)| (k.to_owned(), v)).collect();
        Ok(Self { dir, tools, env })
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The folder that comes first on `PATH`.
    pub fn bin(&self) -> PathBuf {
        self.dir.join("bin")
    }

    pub fn tools(&self) -> &Tools {
        &self.tools
    }

    /// A pinned tool itself, whatever stands in for it in [`Self::bin`]; any other name as it is.
    pub fn resolve(&self, program: impl AsRef<OsStr>) -> PathBuf {
        let program = program.as_ref();
        let pinned = self.tools.programs().find(|(name, _)| *name == program);
        pinned.map_or_else(|| program.into(), |(_, path)| path)
    }

    /// A command that sees none of the user's environment, so none of their servers or credentials.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(self.resolve(program));
        command.env_clear().envs(&self.env).current_dir(&self.dir);
        command
    }

    /// A command that does not take itself for root, yet can use root's files.
    ///
    /// PostgreSQL refuses root, and Nomad as root takes over cgroups of the whole machine.
    pub fn unprivileged_command(&self, program: &str) -> Command {
        let remapped = |program: PathBuf| {
            let mut command = self.command("unshare");
            command.args(["--user", "--map-user=1000", "--map-group=1000"]);
            command.arg(program);
            command
        };
        if geteuid().is_root() && capture(&mut remapped("true".into())).is_ok() {
            remapped(self.resolve(program))
        } else {
            self.command(program)
        }
    }

    /// A new, empty folder.
    pub fn subdir(&self, name: &str) -> Result<PathBuf> {
        let dir = tempfile::Builder::new()
            .prefix(&format!("{name}-"))
            .rand_bytes(3)
            .tempdir_in(&self.dir)
            .with_context(|| format!("cannot make a folder in {}", self.dir.display()))?;
        Ok(dir.keep())
    }

    /// The command lines of the live processes that were started from this sandbox, directly or not.
    pub fn processes(&self) -> Result<Vec<String>> {
        let processes = processes_under(&self.dir)?.into_iter();
        Ok(processes.map(|(_, line)| line).collect())
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        end_processes_under(&self.dir);
    }
}

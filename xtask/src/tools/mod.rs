//! The cache of pinned tools.

mod conda;
mod crates;
mod debian;
mod lock;
mod pins;
mod programs;

use std::env;
use std::fs::{self, File, TryLockError};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

use crate::{progress, workspace_root};

pub use pins::Group;
pub use programs::{capture, cargo_program, in_workspace, on_path};

/// Overrides the cache's folder.
pub const DIR_VARIABLE: &str = "STACK_TOOLS_DIR";

/// The groups whose programs are on a sandbox's `PATH`. No two have a program in common.
pub const CURRENT: [Group; 4] = [Group::Core, Group::Test, Group::Aws, Group::Pods];

/// Written last, so that an interrupted installation is started again.
const COMPLETE: &str = ".complete";

#[derive(Clone, Debug)]
pub struct Tools {
    cache: PathBuf,
}

impl Tools {
    pub fn locate() -> Result<Self> {
        let folder = |name| {
            env::var_os(name)
                .filter(|v| !v.is_empty())
                .map(PathBuf::from)
        };
        let cache = match folder(DIR_VARIABLE) {
            Some(cache) => cache,
            None => folder("XDG_CACHE_HOME")
                .or_else(|| Some(folder("HOME")?.join(".cache")))
                .with_context(|| format!("HOME is not set: set {DIR_VARIABLE} to a folder"))?
                .join("stack-cli/tools"),
        };
        Ok(Self {
            cache: path::absolute(cache)?,
        })
    }

    pub fn cache(&self) -> &Path {
        &self.cache
    }

    /// Named after its contents, so that checkouts with different pins can share the cache.
    pub fn prefix(&self, group: Group) -> PathBuf {
        let digest = Sha256::digest(group.packages().join(" "));
        let name = format!("{}-{}", group.name(), hex::encode(&digest[..4]));
        self.cache.join(name)
    }

    pub fn has(&self, group: Group) -> bool {
        self.prefix(group).join(COMPLETE).exists()
    }

    pub fn bin(&self, group: Group) -> PathBuf {
        self.prefix(group).join("bin")
    }

    pub fn path(&self, group: Group, program: &str) -> PathBuf {
        self.bin(group).join(program)
    }

    /// The current version of every installed program.
    pub fn programs(&self) -> impl Iterator<Item = (&'static str, PathBuf)> {
        let installed = CURRENT.into_iter().filter(|group| self.has(*group));
        installed.flat_map(move |group| {
            let programs = group.programs().iter();
            programs.map(move |program| (*program, self.path(group, program)))
        })
    }

    /// A CLI configuration that has Terraform and OpenTofu take every provider from the cache.
    pub fn terraform_config(&self) -> String {
        let mirrors: String = CURRENT
            .into_iter()
            .filter(|group| self.has(*group))
            .map(|group| self.prefix(group).join(conda::MIRROR))
            .filter(|mirror| mirror.exists())
            .map(|mirror| serde_json::Value::from(mirror.to_string_lossy()))
            .map(|path| format!("  filesystem_mirror {{ path = {path} }}\n"))
            .collect();
        format!("disable_checkpoint = true\nprovider_installation {{\n{mirrors}}}\n")
    }

    /// Does the part of installing a group that would wait for another build of the workspace.
    pub fn prepare_for(&self, group: Group) -> Result<()> {
        if !self.has(group) && conda::files_to_unpack(group).is_some() {
            conda::unpacker()?;
        }
        Ok(())
    }

    /// Installs a group unless it is there. Any number of processes may call this at once.
    pub fn install(&self, group: Group) -> Result<()> {
        if self.has(group) {
            return Ok(());
        }
        let _lock = self.lock().with_context(|| {
            let cache = self.cache.display();
            format!("cannot write to {cache}: set {DIR_VARIABLE} to another folder")
        })?;
        if self.has(group) {
            return Ok(());
        }
        let prefix = self.prefix(group);
        eprintln!("Getting {}", group.packages().join(" "));
        if prefix.exists() {
            fs::remove_dir_all(&prefix)?;
        }
        progress::during(
            &format!("getting the tools \"{}\"", group.name()),
            || match group {
                Group::Pods | Group::Registry => debian::unpack(group.packages(), &prefix),
                Group::Semver | Group::Dist => {
                    crates::install(group.packages(), &prefix, &self.cache)
                }
                _ => conda::install(group, &prefix, &self.cache),
            },
        )
        .with_context(|| format!("cannot install the tools into {}", prefix.display()))?;
        for program in group.programs() {
            let path = self.path(group, program);
            ensure!(path.exists(), "no package provided {}", path.display());
        }
        Ok(fs::write(prefix.join(COMPLETE), "")?)
    }

    /// Records the files that the usual groups consist of, for machines without micromamba.
    pub fn write_lock(&self) -> Result<()> {
        ensure!(lock::IS_OWN_PLATFORM, "the lock is for Linux on x86-64");
        let mut lines = Vec::new();
        for group in lock::GROUPS {
            self.install(group)?;
            lines.extend(lock::lines(group, &self.prefix(group))?);
        }
        Ok(fs::write(
            workspace_root().join(lock::FILE),
            lines.concat(),
        )?)
    }

    fn lock(&self) -> Result<File> {
        fs::create_dir_all(&self.cache)?;
        let lock = File::create(self.cache.join(".lock"))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                eprintln!("Waiting for another process that is getting the tools");
                progress::during("waiting", || lock.lock())?;
            }
            other => other?,
        }
        Ok(lock)
    }
}

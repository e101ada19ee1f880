//! Calls to cargo.
//!
//! Each selects the whole workspace, as plain `cargo test` does. Selecting one package would
//! resolve other features, and the dependencies would be built a second time.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, iter};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use xtask::tools::{Group, Tools, capture, cargo_program, on_path};
use xtask::workspace_root;

/// What `cargo run` sets for xtask itself. Some build scripts watch these, and would run again.
const RUN_VARIABLES: [&str; 2] = ["CARGO_MANIFEST_", "CARGO_PKG_"];

pub(super) struct Cargo {
    path: OsString,
}

impl Cargo {
    /// Gets Perl and make first if the machine lacks them, as the vendored OpenSSL needs both.
    pub(super) fn prepare(tools: &Tools) -> Result<Self> {
        let path = env::var_os("PATH").unwrap_or_default();
        // Minimal systems have a Perl without these modules.
        let modules = [
            "-MFindBin",
            "-MIPC::Cmd",
            "-MFile::Compare",
            "-MTime::Piece",
            "-e1",
        ];
        if on_path("make").is_some() && capture(Command::new("perl").args(modules)).is_ok() {
            return Ok(Self { path });
        }
        tools.install(Group::Build)?;
        let folders = iter::once(tools.bin(Group::Build)).chain(env::split_paths(&path));
        Ok(Self {
            path: env::join_paths(folders)?,
        })
    }

    /// Cargo with no argument yet.
    pub(super) fn bare(&self) -> Command {
        self.plugin(&cargo_program())
    }

    /// A program that runs cargo, in the folder and with the variables that cargo itself would get.
    pub(super) fn plugin(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        for (name, _) in env::vars_os() {
            let text = name.to_string_lossy();
            if RUN_VARIABLES.iter().any(|prefix| text.starts_with(prefix)) {
                command.env_remove(&name);
            }
        }
        command
            .current_dir(workspace_root())
            .env("PATH", &self.path);
        command
    }

    pub(super) fn command(&self, subcommand: &str) -> Command {
        let mut command = self.bare();
        command.args([subcommand, "--workspace"]);
        command
    }

    /// An optimised `stack`, with the features that `cargo install` gives it.
    pub(super) fn release(&self) -> Result<PathBuf> {
        let mut build = self.bare();
        build.args(["build", "--release", "--locked", "--package=stack-cli"]);
        Built::by(&mut build)?.executable("stack")
    }

    pub(super) fn build(&self, targets: &[&str]) -> Result<Built> {
        Built::by(self.command("build").args(targets))
    }
}

/// Cargo's messages about what it built.
pub(super) struct Built(Vec<Value>);

impl Built {
    fn by(build: &mut Command) -> Result<Self> {
        let output = build
            .arg("--message-format=json-render-diagnostics")
            .stderr(Stdio::inherit())
            .output()
            .context("cannot run cargo")?;
        ensure!(output.status.success(), "the build failed");
        let messages = String::from_utf8_lossy(&output.stdout);
        Ok(Self(
            messages.lines().flat_map(serde_json::from_str).collect(),
        ))
    }

    pub(super) fn executable(&self, target: &str) -> Result<PathBuf> {
        self.0
            .iter()
            .filter(|message| message["target"]["name"] == target)
            .find_map(|message| message["executable"].as_str())
            .map(PathBuf::from)
            .with_context(|| format!("cargo built no executable named {target}"))
    }
}

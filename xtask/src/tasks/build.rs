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
use xtask::progress;
use xtask::tools::{Group, Tools, capture, cargo_program, in_workspace, on_path};

/// With one of these, the user has chosen the OpenSSL.
const OPENSSL_VARIABLES: [&str; 2] = ["OPENSSL_NO_VENDOR", "OPENSSL_DIR"];

pub(super) struct Cargo {
    env: Vec<(&'static str, OsString)>,
}

impl Cargo {
    /// For a build that stays on this machine. It spares five minutes by linking the system's
    /// OpenSSL, or else conda-forge's.
    pub(super) fn prepare(tools: &Tools) -> Result<Self> {
        if OPENSSL_VARIABLES.iter().any(|it| env::var_os(it).is_some()) {
            return Ok(Self { env: Vec::new() });
        }
        let mut env = vec![("OPENSSL_NO_VENDOR", "1".into())];
        if capture(Command::new("pkg-config").args(["--exists", "openssl"])).is_err() {
            tools.install(Group::OpenSsl)?;
            env.push(("OPENSSL_DIR", tools.prefix(Group::OpenSsl).into()));
            env.push(("OPENSSL_STATIC", "1".into()));
        }
        Ok(Self { env })
    }

    /// For a build that others will run, with the vendored OpenSSL. Gets Perl and make first if the
    /// machine lacks them, as that needs both.
    pub(super) fn prepare_vendored(tools: &Tools) -> Result<Self> {
        let mut env = vec![("OPENSSL_NO_VENDOR", "0".into())];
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
            return Ok(Self { env });
        }
        tools.install(Group::Build)?;
        let folders = iter::once(tools.bin(Group::Build)).chain(env::split_paths(&path));
        env.push(("PATH", env::join_paths(folders)?));
        Ok(Self { env })
    }

    /// Cargo with no argument yet.
    pub(super) fn bare(&self) -> Command {
        self.plugin(&cargo_program())
    }

    /// A program that runs cargo, in the folder and with the variables that cargo itself would get.
    pub(super) fn plugin(&self, program: &Path) -> Command {
        let mut command = in_workspace(program);
        command.envs(self.env.clone());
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
    pub(super) fn by(build: &mut Command) -> Result<Self> {
        build.arg("--message-format=json-render-diagnostics");
        let output = progress::during("building", || build.stderr(Stdio::inherit()).output());
        let output = output.context("cannot run cargo")?;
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

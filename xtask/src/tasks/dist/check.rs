//! Installs `stack` in each of the three ways, and runs the flagship with it outside the checkout.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use xtask::tools::{Group, Tools, capture};
use xtask::workspace_root;

use super::archive::{BINARY, VERSION, shared_paths};
use crate::tasks::build::Cargo;
use crate::tasks::demo;

const PACKAGE: &str = "stack-cli";
const LIBRARIES: [&str; 2] = ["stack-engine", "stack-hcl-parse"];

pub(super) fn the_archive(tools: &Tools, archive: &Path) -> Result<()> {
    check(tools, "the archive", |dir| from_archive(archive, dir))
}

/// These build as `cargo install` does, with the vendored OpenSSL.
pub(super) fn the_sources(tools: &Tools) -> Result<()> {
    let installer = Installer {
        cargo: &Cargo::prepare_vendored(tools)?,
        target: workspace_root().join("target/dist/check"),
    };
    check(tools, "git", |dir| installer.build_from_git(dir))?;
    check(tools, "the packages", |dir| {
        installer.build_from_packages(dir)
    })
}

/// `install` is given an empty folder, and returns the path of the `stack` that it installed.
fn check(tools: &Tools, way: &str, install: impl FnOnce(&Path) -> Result<PathBuf>) -> Result<()> {
    println!("\n# Installing from {way}");
    let dir = tempfile::tempdir()?;
    let stack = install(dir.path()).with_context(|| format!("cannot install from {way}"))?;
    tools.install(Group::Core)?;
    let succeeded = demo::run_with(tools, &stack, false)?;
    ensure!(succeeded, "the flagship fails with stack from {way}");
    Ok(())
}

fn from_archive(archive: &Path, dir: &Path) -> Result<PathBuf> {
    unpack(archive, dir)?;
    for path in shared_paths() {
        let text = fs::read_to_string(dir.join(path)).unwrap_or_default();
        ensure!(text.contains("stack"), "the archive lacks {path}");
    }
    Ok(dir.join(BINARY))
}

fn unpack(archive: &Path, dir: &Path) -> Result<()> {
    fs::create_dir_all(dir)?;
    let mut tar = Command::new("tar");
    tar.args(["--extract", "--strip-components=1", "--file"]);
    capture(tar.arg(archive).current_dir(dir)).map(drop)
}

/// Both ways build without optimisation and in one folder, so that they share the dependencies.
struct Installer<'a> {
    cargo: &'a Cargo,
    target: PathBuf,
}

impl Installer<'_> {
    /// This installs the last commit, without uncommitted changes.
    fn build_from_git(&self, dir: &Path) -> Result<PathBuf> {
        let url = format!("file://{}", workspace_root().display());
        let install = ["install", "--locked", "--debug", "--root=.", "--git", &url];
        self.run(dir, &[&install[..], &[PACKAGE]].concat())?;
        Ok(dir.join(BINARY))
    }

    fn build_from_packages(&self, dir: &Path) -> Result<PathBuf> {
        // Cargo's own verification would only repeat the build below.
        let package = [
            "package",
            "--workspace",
            "--locked",
            "--allow-dirty",
            "--no-verify",
        ];
        self.run(workspace_root(), &package)?;
        for name in LIBRARIES.into_iter().chain([PACKAGE]) {
            let file = self.target.join(format!("package/{name}-{VERSION}.crate"));
            unpack(&file, &dir.join(name))?;
        }
        // The libraries come from their packages, as they would from a registry.
        let [engine, parser] =
            LIBRARIES.map(|name| format!("--config=patch.crates-io.{name}.path='../{name}'"));
        self.run(&dir.join(PACKAGE), &["build", &engine, &parser])?;
        let stack = dir.join("stack");
        fs::copy(self.target.join("debug/stack"), &stack)?;
        Ok(stack)
    }

    fn run(&self, dir: &Path, args: &[&str]) -> Result<()> {
        let mut cargo = self.cargo.bare();
        cargo
            .args(args)
            .current_dir(dir)
            .env("CARGO_TARGET_DIR", &self.target)
            .env("CARGO_BUILD_BUILD_DIR", &self.target)
            .env("CARGO_INCREMENTAL", "0")
            // A package does not include the workspace's profiles.
            .env("CARGO_PROFILE_DEV_DEBUG", "false");
        let status = cargo.status().context("cannot run cargo")?;
        ensure!(status.success(), "`cargo {}` failed", args.join(" "));
        Ok(())
    }
}

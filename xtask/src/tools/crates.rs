//! Builds programs from their published crates.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::programs::cargo_program;

/// Optimising would cost far more time than the program ever runs.
const QUICK_BUILD: [&str; 4] = [
    "--debug",
    "--config=profile.dev.package.\"*\".opt-level=0",
    "--config=profile.dev.debug=false",
    "--config=profile.dev.incremental=false",
];

pub(super) fn install(packages: &[&str], prefix: &Path, cache: &Path) -> Result<()> {
    // The folder stays until the build has succeeded, so an interrupted one is taken up again.
    let build_dir = cache.join("cargo-install");
    let status = Command::new(cargo_program())
        .args(["install", "--locked", "--root"])
        .arg(prefix)
        .args(QUICK_BUILD)
        .args(packages)
        .env("CARGO_TARGET_DIR", &build_dir)
        .env("CARGO_BUILD_BUILD_DIR", &build_dir)
        .env("CARGO_TERM_PROGRESS_WHEN", "never")
        .status()
        .context("cannot run cargo")?;
    ensure!(status.success(), "`cargo install` failed ({status})");
    Ok(fs::remove_dir_all(build_dir)?)
}

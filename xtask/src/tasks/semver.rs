//! `cargo xtask semver`: compares what the library crates export with the last release.

use anyhow::Result;
use xtask::tools::{Group, Tools};

use super::build::Cargo;

/// The commit of the last release.
const RELEASED: &str = "fa6cafa70cb93bacc9fc8f909e8e6678c83a75f6";

const LIBRARIES: [&str; 2] = ["stack-hcl-parse", "stack-engine"];

pub(crate) fn run() -> Result<bool> {
    let tools = Tools::locate()?;
    tools.install(Group::Semver)?;
    // Both crates and both versions share one folder, so each dependency is checked only once.
    let build_dir = tools.cache().join("semver-build");
    let status = Cargo::prepare(&tools)?
        .plugin(&tools.path(Group::Semver, "cargo-semver-checks"))
        .args(["semver-checks", "--baseline-rev", RELEASED])
        // A minor release may add, but not break, whatever the version numbers say.
        .args(["--release-type", "minor"])
        .args(LIBRARIES.map(|name| format!("--package={name}")))
        .env("CARGO_TARGET_DIR", &build_dir)
        .env("CARGO_BUILD_BUILD_DIR", &build_dir)
        .status()?;
    Ok(status.success())
}

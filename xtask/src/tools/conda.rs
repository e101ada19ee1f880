//! Installs packages from conda-forge.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use super::programs::{capture, cargo_program, on_path};
use crate::workspace_root;

/// The folder of a prefix that holds its providers, laid out as a filesystem mirror.
pub(super) const MIRROR: &str = "mirror";

/// What `hashicorp/NAME` is short for, in Terraform and in OpenTofu.
const PROVIDER_HOSTS: [&str; 2] = ["registry.terraform.io", "registry.opentofu.org"];

pub(super) fn install(packages: &[&str], prefix: &Path, cache: &Path) -> Result<()> {
    match on_path("micromamba") {
        Some(micromamba) => {
            capture(
                Command::new(micromamba)
                    .args(["create", "--yes", "--quiet", "--override-channels"])
                    .args(["--channel", "conda-forge", "--prefix"])
                    .arg(prefix)
                    .args(packages),
            )?;
        }
        None => install_with_getter(packages, prefix, cache)?,
    }
    mirror_providers(prefix)
}

fn install_with_getter(packages: &[&str], prefix: &Path, cache: &Path) -> Result<()> {
    let build_dir = cache.join("getter");
    if !build_dir.join("debug/conda-getter").exists() {
        eprintln!(
            "micromamba is not on PATH, so a getter is built first. That takes minutes, once."
        );
    }
    let status = Command::new(cargo_program())
        .args(["run", "--quiet", "--locked", "--manifest-path"])
        .arg(workspace_root().join("xtask/getter/Cargo.toml"))
        // Its own folders, so that it neither waits for nor blocks the workspace's build.
        .env("CARGO_TARGET_DIR", &build_dir)
        .env("CARGO_BUILD_BUILD_DIR", &build_dir)
        .arg("--")
        .arg(cache.join("downloads"))
        .arg(prefix)
        .args(packages)
        .status()
        .context("cannot run cargo")?;
    ensure!(status.success(), "the getter failed ({status})");
    Ok(())
}

/// Hard links, because the engines do not follow symbolic links inside a mirror.
fn mirror_providers(prefix: &Path) -> Result<()> {
    let packaged = prefix.join("plugins").join(PROVIDER_HOSTS[0]);
    if !packaged.exists() {
        return Ok(());
    }
    for entry in WalkDir::new(&packaged) {
        let entry = entry?;
        let relative = entry.path().strip_prefix(&packaged)?;
        for host in PROVIDER_HOSTS {
            let link = prefix.join(MIRROR).join(host).join(relative);
            if entry.path().is_dir() {
                fs::create_dir_all(link)?;
            } else if fs::hard_link(entry.path(), &link).is_err() {
                fs::copy(entry.path(), link)?;
            }
        }
    }
    Ok(())
}

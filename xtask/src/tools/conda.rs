//! Installs packages from conda-forge.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use super::lock;
use super::pins::Group;
use super::programs::{capture, cargo_program, on_path};
use crate::workspace_root;

/// The folder of a prefix that holds its providers, laid out as a filesystem mirror.
pub(super) const MIRROR: &str = "mirror";

/// What `hashicorp/NAME` is short for, in Terraform and in OpenTofu.
const PROVIDER_HOSTS: [&str; 2] = ["registry.terraform.io", "registry.opentofu.org"];

pub(super) fn install(group: Group, prefix: &Path, cache: &Path) -> Result<()> {
    let locked = lock::files(group).filter(|_| lock::IS_OWN_PLATFORM);
    if let Some(micromamba) = on_path("micromamba") {
        capture(
            Command::new(micromamba)
                .args(["create", "--yes", "--quiet", "--override-channels"])
                .args(["--channel", "conda-forge", "--prefix"])
                .arg(prefix)
                .args(wanted(group)),
        )?;
    } else if let Some(files) = locked {
        let mut unpack = getter(cache, &["--bin=conda-unpack"]);
        run(unpack.arg(prefix).args(files))?;
    } else {
        eprintln!("These need a solver. With micromamba on PATH, none would have to be built.");
        let mut solve = getter(cache, &["--bin=conda-solve", "--features=solve"]);
        run(solve
            .arg(cache.join("downloads"))
            .arg(prefix)
            .args(wanted(group)))?;
    }
    mirror_providers(prefix)
}

/// conda-forge builds only some versions for the other platforms, so a later one will do there.
fn wanted(group: Group) -> impl Iterator<Item = String> {
    let may_be_later = !lock::IS_OWN_PLATFORM && lock::GROUPS.contains(&group);
    let operator = if may_be_later { ">=" } else { "==" };
    (group.packages().iter()).map(move |package| package.replace("==", operator))
}

fn getter(cache: &Path, program: &[&str]) -> Command {
    let (mut cargo, build_dir) = (Command::new(cargo_program()), cache.join("getter"));
    cargo
        .args(["run", "--locked", "--manifest-path"])
        .arg(workspace_root().join("xtask/getter/Cargo.toml"))
        .args(program)
        .arg("--")
        // Its own folders, so that it neither waits for nor blocks the workspace's build.
        .env("CARGO_TARGET_DIR", &build_dir)
        .env("CARGO_BUILD_BUILD_DIR", &build_dir)
        .env("CARGO_TERM_PROGRESS_WHEN", "never");
    cargo
}

fn run(getter: &mut Command) -> Result<()> {
    let status = getter.status().context("cannot run cargo")?;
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

//! Installs packages from conda-forge.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use super::lock;
use super::pins::Group;
use super::programs::{capture, cargo_program, in_workspace, on_path};
use crate::progress;

/// The folder of a prefix that holds its providers, laid out as a filesystem mirror.
pub(super) const MIRROR: &str = "mirror";

/// What `hashicorp/NAME` is short for, in Terraform and in OpenTofu.
const PROVIDER_HOSTS: [&str; 2] = ["registry.terraform.io", "registry.opentofu.org"];

pub(super) fn install(group: Group, prefix: &Path, cache: &Path) -> Result<()> {
    if let Some(files) = files_to_unpack(group) {
        run(Command::new(unpacker()?).arg(prefix).args(files))?;
    } else if let Some(micromamba) = on_path("micromamba") {
        capture(
            Command::new(micromamba)
                .args(["create", "--yes", "--quiet", "--override-channels"])
                .args(["--channel", "conda-forge", "--prefix"])
                .arg(prefix)
                .args(wanted(group)),
        )?;
    } else {
        eprintln!("These need a solver. With micromamba on PATH, none would have to be built.");
        run(solver(cache)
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

/// The group's locked files, if this machine gets them with `conda-unpack`.
pub(super) fn files_to_unpack(group: Group) -> Option<Vec<&'static str>> {
    lock::files(group).filter(|_| lock::IS_OWN_PLATFORM && on_path("micromamba").is_none())
}

/// Builds `conda-unpack`, once. It is in the workspace, as `stack` needs most of its dependencies too.
pub(super) fn unpacker() -> Result<PathBuf> {
    const PROGRAM: &str = "conda-unpack";
    static BUILT: OnceLock<()> = OnceLock::new();
    if BUILT.get().is_none() {
        let mut build = in_workspace(&cargo_program());
        build.args(["build", "--workspace", "--bin", PROGRAM]);
        progress::during("building the getter", || run(&mut build))?;
        BUILT.get_or_init(|| ());
    }
    Ok(env::current_exe()?.with_file_name(PROGRAM))
}

fn solver(cache: &Path) -> Command {
    let (mut cargo, build_dir) = (in_workspace(&cargo_program()), cache.join("getter"));
    cargo
        .args(["run", "--locked", "--manifest-path"])
        .args(["xtask/getter/solve/Cargo.toml", "--"])
        // Its own folders, so that it neither waits for nor blocks the workspace's build.
        .env("CARGO_TARGET_DIR", &build_dir)
        .env("CARGO_BUILD_BUILD_DIR", &build_dir);
    cargo
}

fn run(getter: &mut Command) -> Result<()> {
    let status = getter.status().context("cannot run the getter")?;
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

//! The release workflow, which dist writes from `dist-workspace.toml`.
//!
//! dist needs the repository's address, which the workflow does not hold. So it runs on a copy of
//! the configuration, with a placeholder if there is no address yet.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use xtask::sandbox::files;
use xtask::tools::{Group, Tools, capture};
use xtask::{progress, workspace_root};

use super::archive::{self, VERSION};
use super::installer;

const WORKFLOW: &str = ".github/workflows/release.yml";
const PACKAGE: &str = "dist.toml";
const CONFIGURATION: [&str; 2] = ["dist-workspace.toml", ".github/release-setup.yml"];
const PLACEHOLDER: &str = "repository = \"https://github.com/OWNER/REPOSITORY\"\n";

/// Lays out the binary and `share` under `root`, where the configuration says that they are.
pub(super) fn stage(stack: &Path, root: &Path) -> Result<()> {
    let dir = root.join("target/dist/stage");
    archive::write_share(stack, &dir)?;
    fs::copy(stack, dir.join("stack"))?;
    Ok(())
}

pub(super) fn write(tools: &Tools) -> Result<()> {
    let generated = fs::read(Copy::generate(tools)?.dir.path().join(WORKFLOW))?;
    println!("Wrote {WORKFLOW}");
    files::write(&workspace_root().join(WORKFLOW), generated)
}

/// Checks the file, then does what its jobs do for this machine, and tries the installer.
pub(super) fn check(tools: &Tools, stack: &Path) -> Result<()> {
    println!("\n# The release workflow");
    let copy = Copy::generate(tools)?;
    let dir = copy.dir.path();
    ensure!(
        fs::read(dir.join(WORKFLOW))? == fs::read(workspace_root().join(WORKFLOW))?,
        "{WORKFLOW} is out of date: run `cargo xtask dist --workflow`"
    );
    tools.install(Group::Test)?;
    let mut actionlint = Command::new(tools.path(Group::Test, "actionlint"));
    // The scripts in it are dist's own.
    capture(actionlint.args(["-shellcheck=", WORKFLOW]).current_dir(dir))?;
    println!("It is current, and actionlint passes it.");

    stage(stack, dir)?;
    let target = capture(Command::new("rustc").args(["--print", "host-tuple"]))?;
    let target = target.trim();
    let local = [
        "build",
        "--artifacts=local",
        "--output-format=json",
        "--target",
        target,
    ];
    let manifest = progress::during("packing", || copy.dist(&local))?;
    let artifacts = dir.join("target/distrib");
    fs::write(artifacts.join("local-dist-manifest.json"), manifest)?;
    // The tag fails if dist.toml has another version than the crates.
    copy.dist(&["build", "--artifacts=global", &format!("--tag=v{VERSION}")])?;

    let packed = artifacts.join(format!("stack-{target}.tar.gz"));
    let listed = capture(Command::new("tar").arg("-tf").arg(&packed))?;
    for path in archive::shared_paths() {
        ensure!(listed.contains(path), "the workflow's archive lacks {path}");
    }
    installer::check(&artifacts.join("stack-installer.sh"), &packed, stack)
}

struct Copy<'a> {
    tools: &'a Tools,
    dir: TempDir,
}

impl<'a> Copy<'a> {
    fn generate(tools: &'a Tools) -> Result<Self> {
        tools.install(Group::Dist)?;
        let dir = tempfile::tempdir()?;
        for file in CONFIGURATION {
            files::write(
                &dir.path().join(file),
                fs::read(workspace_root().join(file))?,
            )?;
        }
        fs::create_dir(dir.path().join(".github/workflows"))?;
        let package = fs::read_to_string(workspace_root().join(PACKAGE))?;
        // The binary is built already.
        let command = package.lines().find(|it| it.starts_with("build-command"));
        let command = command.with_context(|| format!("{PACKAGE} has no build-command"))?;
        let mut package = package.replace(command, "build-command = [\"true\"]");
        if !package.lines().any(|line| line.starts_with("repository")) {
            package += PLACEHOLDER;
        }
        fs::write(dir.path().join(PACKAGE), package)?;
        let copy = Self { tools, dir };
        copy.dist(&["generate"])?;
        Ok(copy)
    }

    fn dist(&self, args: &[&str]) -> Result<String> {
        let mut dist = Command::new(self.tools.path(Group::Dist, "dist"));
        capture(dist.args(args).current_dir(self.dir.path()))
    }
}

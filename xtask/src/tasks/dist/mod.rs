//! `cargo xtask dist`: the release archive, and the checks of the release workflow.

mod archive;
mod check;
mod glibc;
mod installer;
mod workflow;

use std::path::{self, PathBuf};

use anyhow::Result;
use xtask::tools::Tools;
use xtask::workspace_root;

use super::build::Cargo;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Also check the release workflow and its installer, and run the flagship from the archive
    #[arg(long)]
    check: bool,
    /// With --check, also build from git and from the packages, and run the flagship with each
    #[arg(long, requires = "check")]
    from_source: bool,
    /// Pack this binary, and build none
    #[arg(long, value_name = "FILE")]
    stack: Option<PathBuf>,
    /// Only lay out what the release workflow packs, and fail if it needs too new a glibc
    #[arg(long, conflicts_with = "check")]
    stage: bool,
    /// Only write the release workflow again, from dist-workspace.toml
    #[arg(long, exclusive = true)]
    workflow: bool,
}

pub(crate) fn run(options: Options) -> Result<bool> {
    let tools = Tools::locate()?;
    if options.workflow {
        workflow::write(&tools)?;
        return Ok(true);
    }
    let stack = match options.stack {
        Some(stack) => path::absolute(stack)?,
        None => Cargo::prepare_vendored(&tools)?.release()?,
    };
    if options.stage {
        glibc::ensure_old_enough(&stack)?;
        workflow::stage(&stack, workspace_root())?;
        return Ok(true);
    }
    let archive = archive::write(&stack, &workspace_root().join("target/dist"))?;
    println!("{}", archive.display());
    if options.check {
        workflow::check(&tools, &stack)?;
        check::the_archive(&tools, &archive)?;
        if options.from_source {
            check::the_sources(&tools)?;
        }
        glibc::report(&stack)?;
    }
    Ok(true)
}

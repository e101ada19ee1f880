//! `cargo xtask lint`.

use anyhow::Result;
use xtask::tools::Tools;

use super::build::Cargo;

pub(crate) fn run() -> Result<bool> {
    let mut clippy = Cargo::prepare(&Tools::locate()?)?.command("clippy");
    clippy.args(["--all-targets", "--features=stack-fuzz/targets"]);
    Ok(clippy.args(["--", "-D", "warnings"]).status()?.success())
}

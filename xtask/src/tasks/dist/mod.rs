//! `cargo xtask dist`: the release archive.

mod archive;
mod check;

use anyhow::Result;
use xtask::tools::Tools;
use xtask::workspace_root;

use super::build::Cargo;

pub(crate) fn run(is_checked: bool) -> Result<bool> {
    let tools = Tools::locate()?;
    let cargo = Cargo::prepare(&tools)?;
    let archive = archive::write(&cargo.release()?, &workspace_root().join("target/dist"))?;
    println!("{}", archive.display());
    if is_checked {
        check::every_way(&cargo, &tools, &archive)?;
    }
    Ok(true)
}

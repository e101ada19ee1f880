//! The oldest glibc that a binary runs on.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use xtask::tools::capture;

/// That of the images that the release workflow builds in, and its installer's lower limit.
pub(super) const PROMISED: (u32, u32) = (2, 28);

/// `None` on a system without glibc.
fn needed(binary: &Path) -> Result<Option<(u32, u32)>> {
    if !cfg!(all(target_os = "linux", target_env = "gnu")) {
        return Ok(None);
    }
    let listing = capture(Command::new("readelf").arg("--version-info").arg(binary))?;
    let newest = newest_in(&listing);
    newest.context("the binary names no glibc").map(Some)
}

fn newest_in(listing: &str) -> Option<(u32, u32)> {
    let versions = listing.split_whitespace().filter_map(|word| {
        let mut numbers = word.strip_prefix("GLIBC_")?.split('.').map(str::parse);
        Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
    });
    versions.max()
}

pub(super) fn ensure_old_enough(binary: &Path) -> Result<()> {
    let (major, minor) = needed(binary)?.unwrap_or_default();
    ensure!(
        (major, minor) <= PROMISED,
        "the binary needs glibc {major}.{minor}, and the installer promises {}.{}: \
         build it in the image that dist-workspace.toml names",
        PROMISED.0,
        PROMISED.1
    );
    Ok(())
}

pub(super) fn report(binary: &Path) -> Result<()> {
    if let Some((major, minor)) = needed(binary)? {
        println!("\nThis binary needs glibc {major}.{minor}.");
        if (major, minor) > PROMISED {
            println!("The release workflow builds on an older one, and would refuse this binary.");
        }
    }
    Ok(())
}

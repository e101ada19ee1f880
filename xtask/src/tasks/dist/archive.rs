//! Packs the binary, its man page, its completions and the documents into the release archive.

use std::env::consts::{ARCH, OS};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use sha2::{Digest, Sha256};
use xtask::sandbox::files;
use xtask::tools::capture;
use xtask::{progress, workspace_root};

/// Every crate in the workspace has this version.
pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");

pub(super) const BINARY: &str = "bin/stack";
const MANUAL: &str = "share/man/man1/stack.1";
const DOCUMENTS: [&str; 3] = ["README.md", "LICENSE-APACHE", "LICENSE-MIT"];

/// Where each shell looks for completions under an installation prefix.
const COMPLETIONS: [(&str, &str); 4] = [
    ("bash", "share/bash-completion/completions/stack"),
    ("elvish", "share/elvish/lib/stack.elv"),
    ("fish", "share/fish/vendor_completions.d/stack.fish"),
    ("zsh", "share/zsh/site-functions/_stack"),
];

/// The man page and the completions.
pub(super) fn shared_paths() -> impl Iterator<Item = &'static str> {
    COMPLETIONS
        .into_iter()
        .map(|(_, path)| path)
        .chain([MANUAL])
}

/// Writes those and the documents into `prefix/share`.
pub(super) fn write_share(stack: &Path, prefix: &Path) -> Result<()> {
    let output_of = |args: &[&str]| capture(Command::new(stack).args(args).env_clear());
    files::write(&prefix.join(MANUAL), output_of(&["--generate-man-page"])?)?;
    for (shell, path) in COMPLETIONS {
        files::write(&prefix.join(path), output_of(&["completions", shell])?)?;
    }
    for document in DOCUMENTS {
        let text = fs::read(workspace_root().join(document))?;
        files::write(&prefix.join("share/doc/stack").join(document), text)?;
    }
    Ok(())
}

/// Writes the archive and its checksum. Its one folder is laid out as a prefix such as `~/.local`.
pub(super) fn write(stack: &Path, into: &Path) -> Result<PathBuf> {
    let name = format!("stack-{VERSION}-{ARCH}-{OS}");
    let work = tempfile::tempdir()?;
    let prefix = work.path().join(&name);
    write_share(stack, &prefix)?;
    fs::create_dir(prefix.join("bin"))?;
    fs::copy(stack, prefix.join(BINARY))?;

    let file = format!("{name}.tar.gz");
    let archive = into.join(&file);
    fs::create_dir_all(into)?;
    // The tar of macOS lacks these options.
    let gnu = [
        "--sort=name",
        "--mode=u=rwX,go=rX",
        "--owner=0",
        "--group=0",
    ];
    let mut tar = Command::new("tar");
    tar.args(["--create", "--gzip", "--numeric-owner"])
        .args(gnu.iter().filter(|_| cfg!(target_os = "linux")))
        .arg("--file")
        .arg(&archive)
        .arg(&name)
        .current_dir(work.path());
    progress::during("packing", || capture(&mut tar))?;
    let digest = hex::encode(Sha256::digest(fs::read(&archive)?));
    let checksum = into.join(format!("{file}.sha256"));
    fs::write(checksum, format!("{digest}  {file}\n"))?;
    Ok(archive)
}

//! Takes programs out of Debian packages. Nothing is installed on the machine, so no service starts.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::programs::capture;

pub(super) fn unpack(packages: &[&str], prefix: &Path) -> Result<()> {
    let bin = prefix.join("bin");
    fs::create_dir_all(&bin)?;
    let work = tempfile::tempdir_in(prefix)?;
    let work = work.path();
    for folder in ["lists/partial", "cache/archives/partial", "debs"] {
        fs::create_dir_all(work.join(folder))?;
    }
    let apt_get = || {
        let mut command = Command::new("apt-get");
        command
            .current_dir(work.join("debs"))
            .args(["-qq", "-o", "APT::Sandbox::User=root", "-o"])
            .arg(format!("Dir::State::Lists={}/lists", work.display()))
            .arg("-o")
            .arg(format!("Dir::Cache={}/cache", work.display()));
        command
    };
    capture(apt_get().arg("update"))?;
    capture(apt_get().arg("download").args(packages))?;

    let files = work.join("files");
    for deb in fs::read_dir(work.join("debs"))? {
        capture(Command::new("dpkg").arg("-x").arg(deb?.path()).arg(&files))?;
    }
    for folder in ["bin", "usr/bin", "usr/sbin"] {
        for entry in fs::read_dir(files.join(folder)).into_iter().flatten() {
            let entry = entry?;
            if entry.file_type()?.is_file() {
                fs::rename(entry.path(), bin.join(entry.file_name()))?;
            }
        }
    }
    Ok(())
}

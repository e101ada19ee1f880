//! The plugin cache that the user has set up. No `init` writes to it, as that would rewrite a
//! provider which another stage is running: packages are lent from it, and added to it whole.

use std::io;
use std::path::{Path, PathBuf};

use super::package::copy_tree;

use crate::kinds::terraform::instance::request::Request;

pub(crate) fn find(request: &Request) -> Option<PathBuf> {
    let var = |name: &str| {
        let own = request.common.env.known().and_then(|env| env.get(name));
        own.map(String::as_str).or(request.step.host().var(name))
    };
    let home = var("HOME").map(PathBuf::from).unwrap_or_default();
    let from_file = |file: PathBuf| {
        let text = std::fs::read_to_string(file).ok()?;
        let line = text
            .lines()
            .find(|line| line.trim_start().starts_with("plugin_cache_dir"))?;
        let folder = line.split('"').nth(1)?;
        Some(PathBuf::from(
            folder.replace("$HOME", &home.to_string_lossy()),
        ))
    };
    let files = var("TF_CLI_CONFIG_FILE").map(PathBuf::from).into_iter();
    let mut files = files.chain([home.join(".terraformrc"), home.join(".tofurc")]);
    let cache =
        (var("TF_PLUGIN_CACHE_DIR").map(PathBuf::from)).or_else(|| files.find_map(from_file));
    cache?.canonicalize().ok()
}

/// Adds a package that the cache lacks, all at once. It is copied, as the engine overwrites in place.
pub(crate) fn add(cache: &Path, package: &Path, unpacked: &Path) -> io::Result<()> {
    let target = cache.join(package);
    if target.exists() {
        return Ok(());
    }
    let staging = tempfile::tempdir_in(cache)?;
    let copy = staging.path().join("package");
    copy_tree(unpacked, &copy, |from, to| fs_err::copy(from, to).map(drop))?;
    fs_err::create_dir_all(target.parent().unwrap_or(cache))?;
    fs_err::rename(copy, target)
}

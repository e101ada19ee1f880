//! `.stack/`, private folders, and names that are safe in them.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use stack_hcl_parse::syntax::Diagnostic;
use walkdir::{DirEntry, WalkDir};

use crate::failure::Failure;

/// Makes sure that `.stack/` exists in `root`, is private, and ignores itself in git.
pub(crate) fn open_dot_stack(root: &Path) -> Result<PathBuf, Failure> {
    let open = || {
        let dir = std::path::absolute(root)?.join(".stack");
        create_private_dir(&dir)?;
        if fs_err::metadata(&dir)?.permissions().mode() & 0o077 != 0 {
            fs_err::set_permissions(&dir, Permissions::from_mode(0o700))?;
        }
        let ignore = dir.join(".gitignore");
        if !ignore.metadata().is_ok_and(|file| file.len() > 0) {
            fs_err::write(ignore, "*\n")?;
        }
        Ok(dir)
    };
    open().map_err(|error: io::Error| {
        Diagnostic::error(error.to_string())
            .with_help("`stack` keeps its working files in `.stack/` beside the stack file: make that folder writable, or a link to one that is")
            .into()
    })
}

pub(crate) fn create_private_dir(dir: &Path) -> io::Result<()> {
    let mut builder = std::fs::DirBuilder::new();
    let created = builder.recursive(true).mode(0o700).create(dir);
    created.map_err(|error| {
        let message = format!("cannot create {}: {error}", dir.display());
        io::Error::new(error.kind(), message)
    })
}

/// One path component for `name`, which no other name shares even where case is ignored.
pub(crate) fn file_name(name: &str) -> String {
    let is_plain =
        |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || matches!(c, '_' | '-' | '.');
    let readable: String = name
        .chars()
        .take(80)
        .map(|c| c.to_ascii_lowercase())
        .map(|c| if is_plain(c) { c } else { '_' })
        .collect();
    let readable = readable.trim_start_matches(['.', '-']);
    if readable == name && !name.is_empty() {
        return name.to_owned();
    }
    let digest = hex::encode(Sha256::digest(name));
    format!("{}+{digest:.12}", readable.trim_end_matches('_'))
}

/// The paths in a folder, sorted; none if it cannot be read.
pub(crate) fn entries(dir: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(dir).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// `top`, and the folders below it that may have a stack file. A nested git checkout is left out, as
/// its stacks are copies of ours and not other stacks.
pub(crate) fn project_folders(top: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    const DEEPEST: usize = 6;
    const MOST_FOLDERS: usize = 50_000;
    let is_searched = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0
            || entry.file_type().is_dir()
                && !name.starts_with('.')
                && name != "node_modules"
                && !entry.path().join(".git").exists()
    };
    let folders = WalkDir::new(top).max_depth(DEEPEST).into_iter();
    let folders = folders.filter_entry(is_searched).take(MOST_FOLDERS);
    folders.flatten().map(DirEntry::into_path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn file_names_stay_in_their_folder_and_apart() {
        assert_eq!(file_name("terraform.infra"), "terraform.infra");
        let long = "x".repeat(999);
        let names = [
            "",
            ".",
            "..",
            "../a",
            "-rf",
            "a/b",
            "a_b",
            "A_b",
            "t.a[\"é\"]",
            &long,
        ];
        let files: std::collections::BTreeSet<_> =
            names.iter().map(|name| file_name(name)).collect();
        assert_eq!(files.len(), names.len());
        for file in files {
            assert!(
                !file.contains('/') && !file.starts_with(['.', '-']) && file.len() < 100,
                "{file}"
            );
        }
    }
}

//! Updates a permanent folder to a commit's files. Only what a commit put there is ever removed, and
//! no commit writes over a state or into `.stack/`.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use stack_hcl_parse::syntax::Diagnostic;
use stack_hcl_parse::terraform::LOCK_FILE;
use walkdir::WalkDir;

use crate::failure::Failure;
use crate::kinds::terraform::project::module_folders;
use crate::sources::is_working_file;

/// The paths that commits have put in the folder, each followed by a zero byte.
pub(super) const FILE_LIST: &str = "files";

/// `home` holds the list of files, and is on the same file system as `tree`.
pub(super) fn update(commit: &Path, tree: &Path, home: &Path) -> Result<(), Failure> {
    let listed = match fs_err::read(home.join(FILE_LIST)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        listed => listed?,
    };
    let old: BTreeSet<PathBuf> = (listed.split(|byte| *byte == 0))
        .filter(|path| !path.is_empty())
        .map(|path| OsStr::from_bytes(path).into())
        .collect();
    let (working_files, new): (BTreeSet<_>, BTreeSet<_>) =
        (files_in(commit)?.into_iter()).partition(|path| is_working_file(path));

    // After a crash, the next update still knows all that may be there.
    write_file_list(home, old.union(&new))?;
    fs_err::create_dir_all(tree)?;
    let mut changed: Vec<&PathBuf> = old.difference(&new).collect();
    for path in changed
        .iter()
        .filter(|path| !holds_a_state(&tree.join(path)))
    {
        remove(tree, path)?;
    }
    for path in &new {
        if !is_same(&commit.join(path), &tree.join(path)) && !holds_a_state(&tree.join(path)) {
            copy(commit, tree, path, home)?;
            changed.push(path);
        }
    }
    // A committed state is copied only if the folder has none yet.
    let is_state = |path: &&PathBuf| path.extension().is_some_and(|end| end == "tfstate");
    for path in working_files.iter().filter(is_state) {
        if tree.join(path).symlink_metadata().is_err() {
            copy(commit, tree, path, home)?;
        }
    }
    // A lock file that `init` wrote would refuse the provider versions that a commit asks for.
    let is_module = |path: &&PathBuf| {
        let name = path.to_string_lossy();
        let name = name.trim_end_matches(".json");
        name.ends_with(".tf") || name.ends_with(".tofu")
    };
    let edited: BTreeSet<PathBuf> = (changed.into_iter().filter(is_module))
        .filter_map(|file| Some(tree.join(file.parent()?)))
        .collect();
    let locks: BTreeSet<PathBuf> = new
        .iter()
        .filter(is_module)
        .map(|file| file.with_file_name(LOCK_FILE))
        .collect();
    for lock in locks.difference(&new).map(|lock| tree.join(lock)) {
        let is_edited = |dir| !module_folders(dir).is_disjoint(&edited);
        if lock.exists() && lock.parent().is_some_and(is_edited) {
            fs_err::remove_file(&lock)?;
        }
    }
    Ok(write_file_list(home, &new)?)
}

/// A `local` backend may give its file any name.
fn holds_a_state(file: &Path) -> bool {
    let mut head = Vec::new();
    if file.symlink_metadata().is_ok_and(|found| found.is_file()) {
        let _ = std::fs::File::open(file).and_then(|file| file.take(256).read_to_end(&mut head));
    }
    let head = String::from_utf8_lossy(&head);
    head.starts_with('{') && head.contains("\"serial\"") && head.contains("\"lineage\"")
}

/// Links count as files.
fn files_in(dir: &Path) -> io::Result<BTreeSet<PathBuf>> {
    let mut files = BTreeSet::new();
    for entry in WalkDir::new(dir) {
        let entry = entry?;
        if !entry.file_type().is_dir() {
            files.extend(entry.path().strip_prefix(dir).map(Path::to_owned));
        }
    }
    Ok(files)
}

fn write_file_list<'a>(
    home: &Path,
    paths: impl IntoIterator<Item = &'a PathBuf>,
) -> io::Result<()> {
    let entries = paths.into_iter().map(|path| path.as_os_str().as_bytes());
    let bytes: Vec<u8> = entries.flat_map(|path| [path, b"\0"].concat()).collect();
    fs_err::write(home.join("partial"), bytes)?;
    fs_err::rename(home.join("partial"), home.join(FILE_LIST))
}

fn is_same(one: &Path, other: &Path) -> bool {
    let read = |path: &Path| {
        let file = path.symlink_metadata().ok()?;
        let content = match std::fs::read_link(path) {
            Ok(target) => target.as_os_str().as_bytes().to_vec(),
            Err(_) => std::fs::read(path).ok()?,
        };
        Some((file.is_symlink(), file.permissions(), content))
    };
    read(other).is_some_and(|other| read(one) == Some(other))
}

/// Whether each folder on the way is a real one, or missing. A link could lead anywhere.
fn has_no_link_above(tree: &Path, path: &Path) -> bool {
    let mut folders = path.ancestors().skip(1);
    !folders.any(|folder| {
        let found = tree.join(folder).symlink_metadata();
        found.is_ok_and(|found| !found.is_dir())
    })
}

/// Removes a file, and the folders that this leaves empty.
fn remove(tree: &Path, path: &Path) -> io::Result<()> {
    let found = tree.join(path).symlink_metadata();
    if has_no_link_above(tree, path) && found.is_ok_and(|found| !found.is_dir()) {
        fs_err::remove_file(tree.join(path))?;
        let folders = path.ancestors().skip(1);
        for folder in folders.filter(|folder| !folder.as_os_str().is_empty()) {
            let _ = std::fs::remove_dir(tree.join(folder));
        }
    }
    Ok(())
}

fn copy(commit: &Path, tree: &Path, path: &Path, home: &Path) -> Result<(), Failure> {
    let (from, to, partial) = (commit.join(path), tree.join(path), home.join("partial"));
    if !has_no_link_above(tree, path) || to.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        let message = format!(
            "cannot write {}: something that no commit holds is in its way",
            to.display()
        );
        return Err(Diagnostic::error(message)
            .with_help("it may be a state: move it to where it belongs, or remove it")
            .into());
    }
    fs_err::create_dir_all(to.parent().unwrap_or(tree))?;
    let _ = std::fs::remove_file(&partial);
    match std::fs::read_link(&from) {
        Ok(target) => fs_err::os::unix::fs::symlink(target, &partial)?,
        Err(_) => drop(fs_err::copy(&from, &partial)?),
    }
    Ok(fs_err::rename(partial, to)?)
}

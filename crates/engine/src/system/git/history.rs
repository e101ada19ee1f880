//! What has changed in the stack's repository since a commit.
//!
//! The `git` program answers where there is one: libgit2 cannot read every format of refs and
//! index, and runs no filter such as git-crypt's.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use git2::{DiffOptions, ErrorCode, Repository, Tree};
use stack_hcl_parse::syntax::Diagnostic;

use super::program;
use super::work_tree::{WorkTree, listed_paths, unreadable};

/// The files that differ between `reference` and the work tree, committed or not, as absolute
/// paths without links. Untracked files count and ignored ones do not; a rename gives both names.
/// A changed submodule is given as its folder.
pub(crate) fn changed_since(dir: &Path, reference: &str) -> Result<Vec<PathBuf>, Diagnostic> {
    let work_tree = WorkTree::find(dir)?;
    let top = work_tree.top();
    let paths: BTreeSet<_> = match tree_id(top, reference)? {
        Some(tree) => {
            let diff = "-c diff.autoRefreshIndex=true diff --name-only -z --no-renames --ignore-submodules=none";
            let mut listed = answer(top, diff.split(' ').chain([&*tree, "--"]))?;
            let untracked = ["ls-files", "-z", "--others", "--exclude-standard"];
            listed.extend(answer(top, untracked)?);
            listed_paths(top, &listed).collect()
        }
        None => {
            let repository = work_tree.repository()?;
            let tree = tree_at(repository, reference)?;
            let mut options = DiffOptions::new();
            options
                .include_untracked(true)
                .recurse_untracked_dirs(true)
                .include_typechange(true);
            let diff = repository
                .diff_tree_to_workdir_with_index(Some(&tree), Some(&mut options))
                .map_err(|error| unreadable(error.message()))?;
            let paths = diff
                .deltas()
                .flat_map(|delta| [delta.old_file().path(), delta.new_file().path()]);
            paths.flatten().map(|path| top.join(path)).collect()
        }
    };
    Ok(paths.into_iter().collect())
}

/// The text that the file at `path` had at `reference`; `None` if it did not exist.
pub(crate) fn file_at(path: &Path, reference: &str) -> Result<Option<String>, Diagnostic> {
    // The file, and its folders, may have been deleted since.
    let existing = path
        .ancestors()
        .find(|ancestor| ancestor.exists())
        .unwrap_or(path);
    let real = existing
        .canonicalize()
        .map_err(|error| Diagnostic::error(format!("cannot read {}: {error}", path.display())))?;
    let work_tree = WorkTree::find(real.ancestors().find(|dir| dir.is_dir()).unwrap_or(&real))?;
    let top = work_tree.top();
    let (Ok(inside), Ok(missing)) = (real.strip_prefix(top), path.strip_prefix(existing)) else {
        return Ok(None);
    };
    let in_tree: PathBuf = inside.components().chain(missing.components()).collect();
    let content = match tree_id(top, reference)? {
        Some(tree) => content_from_program(top, &tree, &in_tree)?,
        None => content_from_library(work_tree.repository()?, reference, &in_tree)?,
    };
    Ok(content.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
}

/// The file as a checkout would write it, so after its smudge filter.
fn content_from_program(
    top: &Path,
    tree: &str,
    path: &Path,
) -> Result<Option<Vec<u8>>, Diagnostic> {
    let list = ["--literal-pathspecs", "ls-tree", tree, "--"].map(OsStr::new);
    let entry = answer(top, list.into_iter().chain([path.as_os_str()]))?;
    if entry.split(|byte| *byte == b' ').nth(1) != Some(b"blob".as_slice()) {
        return Ok(None);
    }
    let mut object = OsString::from(format!("{tree}:"));
    object.push(path);
    answer(top, ["cat-file".into(), "--filters".into(), object]).map(Some)
}

fn content_from_library(
    repository: &Repository,
    reference: &str,
    path: &Path,
) -> Result<Option<Vec<u8>>, Diagnostic> {
    let object = match tree_at(repository, reference)?.get_path(path) {
        Err(error) if error.code() == ErrorCode::NotFound => return Ok(None),
        entry => entry.and_then(|entry| entry.to_object(repository)),
    };
    let object = object.map_err(|error| unreadable(error.message()))?;
    Ok(object.as_blob().map(|blob| blob.content().to_vec()))
}

fn answer(
    top: &Path,
    arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
) -> Result<Vec<u8>, Diagnostic> {
    let answer = program::ask(top, arguments).ok_or_else(|| unreadable("git does not start"))?;
    answer.map_err(|complaint| unreadable(&complaint))
}

/// `None` if git is not installed.
fn tree_id(top: &Path, reference: &str) -> Result<Option<String>, Diagnostic> {
    let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).trim().to_owned();
    if reference.starts_with('-') {
        return Err(unknown(reference, false, Vec::new()));
    }
    let tree = format!("{reference}^{{tree}}");
    match program::ask(top, ["rev-parse", "--verify", "--quiet", &tree]).transpose() {
        Ok(id) => Ok(id.map(text)),
        Err(_) => {
            let is_shallow = text(answer(top, ["rev-parse", "--is-shallow-repository"])?);
            let names = text(answer(top, ["for-each-ref", "--format=%(refname:short)"])?);
            let names = names.lines().map(str::to_owned).collect();
            Err(unknown(reference, is_shallow == "true", names))
        }
    }
}

fn tree_at<'a>(repository: &'a Repository, reference: &str) -> Result<Tree<'a>, Diagnostic> {
    repository
        .revparse_single(reference)
        .and_then(|object| object.peel_to_tree())
        .map_err(|_| {
            let references = repository.references().into_iter().flatten().flatten();
            let names = references.filter_map(|known| Some(known.shorthand().ok()?.to_owned()));
            unknown(reference, repository.is_shallow(), names.collect())
        })
}

fn unknown(reference: &str, is_shallow: bool, names: Vec<String>) -> Diagnostic {
    let problem = Diagnostic::error(format!("git knows no branch, tag or commit `{reference}`"));
    match is_shallow {
        true => problem
            .with_help("this clone is shallow: fetch more of it, as with `git fetch --unshallow`"),
        false => problem.suggest(reference, names),
    }
}

//! Questions about the repository that the stack itself is in.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use git2::{BranchType, DiffOptions, ErrorCode, Repository, Tree};
use stack_hcl_parse::syntax::Diagnostic;

/// The commit that `dir` has checked out, if it is in a repository that has one.
pub(crate) fn head_commit(dir: &Path) -> Option<String> {
    let repository = Repository::discover(dir).ok()?;
    Some(repository.head().ok()?.target()?.to_string())
}

/// The files that differ between `reference` and the work tree, committed or not, as absolute
/// paths without links. Untracked files count and ignored ones do not; a rename gives both names.
/// A changed submodule is given as its folder.
pub(crate) fn changed_since(dir: &Path, reference: &str) -> Result<Vec<PathBuf>, Diagnostic> {
    let (repository, top) = discover(dir)?;
    let tree = tree_at(&repository, reference)?;
    let mut options = DiffOptions::new();
    options
        .include_untracked(true)
        .recurse_untracked_dirs(true)
        .include_typechange(true);
    let diff = repository
        .diff_tree_to_workdir_with_index(Some(&tree), Some(&mut options))
        .map_err(unreadable)?;
    let paths = diff
        .deltas()
        .flat_map(|delta| [delta.old_file().path(), delta.new_file().path()]);
    let paths: BTreeSet<_> = paths.flatten().map(|path| top.join(path)).collect();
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
    let (repository, top) = discover(real.ancestors().find(|dir| dir.is_dir()).unwrap_or(&real))?;
    let tree = tree_at(&repository, reference)?;
    let (Ok(inside), Ok(missing)) = (real.strip_prefix(top), path.strip_prefix(existing)) else {
        return Ok(None);
    };
    let in_tree: PathBuf = inside.components().chain(missing.components()).collect();
    let entry = match tree.get_path(&in_tree) {
        Err(error) if error.code() == ErrorCode::NotFound => return Ok(None),
        entry => entry.map_err(unreadable)?,
    };
    let object = entry.to_object(&repository).map_err(unreadable)?;
    Ok(object
        .as_blob()
        .map(|blob| String::from_utf8_lossy(blob.content()).into_owned()))
}

fn discover(dir: &Path) -> Result<(Repository, PathBuf), Diagnostic> {
    let outside = || Diagnostic::error(format!("{} is not in a git work tree", dir.display()));
    let repository = Repository::discover(dir).map_err(|error| match error.code() {
        ErrorCode::NotFound => outside(),
        _ => unreadable(error),
    })?;
    let top = repository
        .workdir()
        .and_then(|top| top.canonicalize().ok())
        .ok_or_else(outside)?;
    Ok((repository, top))
}

fn tree_at<'a>(repository: &'a Repository, reference: &str) -> Result<Tree<'a>, Diagnostic> {
    repository
        .revparse_single(reference)
        .and_then(|object| object.peel_to_tree())
        .map_err(|_| {
            let problem =
                Diagnostic::error(format!("git knows no branch, tag or commit `{reference}`"));
            if repository.is_shallow() {
                return problem.with_help(
                    "this clone is shallow: fetch more of it, as with `git fetch --unshallow`",
                );
            }
            let references = repository.references().into_iter().flatten().flatten();
            let names: Vec<_> = references
                .filter_map(|known| Some(known.shorthand().ok()?.to_owned()))
                .collect();
            problem.suggest(reference, names)
        })
}

fn unreadable(error: git2::Error) -> Diagnostic {
    Diagnostic::error(format!(
        "cannot read the git repository: {}",
        error.message()
    ))
}

/// The repository that a folder is in.
pub(crate) struct WorkTree {
    repository: Repository,
    top: PathBuf,
}

impl WorkTree {
    pub(crate) fn around(dir: &Path) -> Option<Self> {
        discover(dir)
            .ok()
            .map(|(repository, top)| Self { repository, top })
    }

    pub(crate) fn top(&self) -> &Path {
        &self.top
    }

    /// The branch that changes are merged into.
    pub(crate) fn default_branch(&self) -> Option<String> {
        let target = |name: &str, prefix: &str| {
            let reference = self.repository.find_reference(name).ok()?;
            let target = String::from_utf8_lossy(reference.symbolic_target_bytes()?).into_owned();
            target.strip_prefix(prefix).map(str::to_owned)
        };
        let exists = |name: &&str| self.repository.find_branch(name, BranchType::Local).is_ok();
        target("refs/remotes/origin/HEAD", "refs/remotes/origin/")
            .or_else(|| Some(["main", "master"].into_iter().find(exists)?.to_owned()))
            .or_else(|| target("HEAD", "refs/heads/"))
    }

    pub(crate) fn tracked(&self) -> Vec<PathBuf> {
        let Ok(index) = self.repository.index() else {
            return Vec::new();
        };
        index
            .iter()
            .map(|entry| self.top.join(&*String::from_utf8_lossy(&entry.path)))
            .collect()
    }

    pub(crate) fn ignores(&self, file: &Path) -> bool {
        file.strip_prefix(&self.top)
            .is_ok_and(|inside| self.repository.is_path_ignored(inside).unwrap_or(false))
    }
}

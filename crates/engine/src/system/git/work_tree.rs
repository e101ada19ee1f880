//! Questions about the repository that the stack itself is in. libgit2 answers them, and the `git`
//! program where that cannot read the repository's refs or index.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use git2::{BranchType, ErrorCode, Repository};
use stack_hcl_parse::syntax::Diagnostic;

use super::program;

/// The commit that `dir` has checked out, if it is in a repository that has one.
pub(crate) fn head_commit(dir: &Path) -> Option<String> {
    match Repository::discover(dir) {
        Ok(repository) => Some(repository.head().ok()?.target()?.to_string()),
        Err(error) if error.code() == ErrorCode::NotFound => None,
        Err(_) => {
            let id = program::ask(dir, ["rev-parse", "--verify", "HEAD"])?.ok()?;
            String::from_utf8(id.trim_ascii().to_vec()).ok()
        }
    }
}

pub(super) fn unreadable(why: &str) -> Diagnostic {
    Diagnostic::error(format!("cannot read the git repository: {why}"))
}

/// The paths in what git prints with `-z`.
pub(super) fn listed_paths(top: &Path, listed: &[u8]) -> impl Iterator<Item = PathBuf> {
    let names = listed.split(|byte| *byte == 0).filter(|it| !it.is_empty());
    names.map(move |name| top.join(OsStr::from_bytes(name)))
}

/// The repository that a folder is in.
pub(crate) struct WorkTree {
    repository: Result<Repository, git2::Error>,
    top: PathBuf,
}

impl WorkTree {
    pub(crate) fn around(dir: &Path) -> Option<Self> {
        Self::find(dir).ok()
    }

    pub(super) fn find(dir: &Path) -> Result<Self, Diagnostic> {
        let repository = Repository::discover(dir);
        let top = match &repository {
            Ok(repository) => repository.workdir().map(Path::to_owned),
            Err(error) if error.code() == ErrorCode::NotFound => None,
            Err(error) => {
                let top = program::ask(dir, ["rev-parse", "--show-toplevel"]).and_then(Result::ok);
                let top = top.ok_or_else(|| unreadable(error.message()))?;
                Some(OsStr::from_bytes(top.strip_suffix(b"\n").unwrap_or(&top)).into())
            }
        };
        let outside = || Diagnostic::error(format!("{} is not in a git work tree", dir.display()));
        let top = top.and_then(|top| top.canonicalize().ok());
        let top = top.ok_or_else(outside)?;
        Ok(Self { repository, top })
    }

    pub(super) fn repository(&self) -> Result<&Repository, Diagnostic> {
        (self.repository.as_ref()).map_err(|error| unreadable(error.message()))
    }

    pub(crate) fn top(&self) -> &Path {
        &self.top
    }

    /// The branch that changes are merged into.
    pub(crate) fn default_branch(&self) -> Option<String> {
        let repository = self.repository().ok()?;
        let target = |name: &str, prefix: &str| {
            let reference = repository.find_reference(name).ok()?;
            let target = String::from_utf8_lossy(reference.symbolic_target_bytes()?).into_owned();
            target.strip_prefix(prefix).map(str::to_owned)
        };
        let exists = |name: &&str| repository.find_branch(name, BranchType::Local).is_ok();
        target("refs/remotes/origin/HEAD", "refs/remotes/origin/")
            .or_else(|| Some(["main", "master"].into_iter().find(exists)?.to_owned()))
            .or_else(|| target("HEAD", "refs/heads/"))
    }

    pub(crate) fn tracked(&self) -> Vec<PathBuf> {
        let Some(index) = self.repository().ok().and_then(|it| it.index().ok()) else {
            let listed = program::ask(&self.top, ["ls-files", "-z"]).and_then(Result::ok);
            return listed_paths(&self.top, &listed.unwrap_or_default()).collect();
        };
        index
            .iter()
            .map(|entry| self.top.join(OsStr::from_bytes(&entry.path)))
            .collect()
    }

    pub(crate) fn ignores(&self, file: &Path) -> bool {
        let Ok(inside) = file.strip_prefix(&self.top) else {
            return false;
        };
        let Ok(repository) = &self.repository else {
            let check = ["check-ignore", "--no-index", "--"].map(OsStr::new);
            let check = check.into_iter().chain([inside.as_os_str()]);
            return program::ask(&self.top, check).is_some_and(|it| it.is_ok());
        };
        repository.is_path_ignored(inside).unwrap_or(false)
    }
}

//! Which files git ignores below a folder, whether or not that is in a repository.

use std::path::Path;

use git2::Repository;
use tempfile::TempDir;

pub(crate) struct Ignores {
    repository: Repository,
    /// Holds an empty repository, where the folder is in no real one.
    _temporary: Option<TempDir>,
}

impl Ignores {
    /// Where `root` is in no repository, or in one that ignores it, only its own rules count.
    pub(crate) fn of(root: &Path) -> Option<Self> {
        let around = Repository::discover(root).ok().map(|repository| Self {
            repository,
            _temporary: None,
        });
        around
            .filter(|it| it.repository.workdir().is_some() && !it.covers(root))
            .or_else(|| {
                let dir = TempDir::new().ok()?;
                let repository = Repository::init_bare(dir.path()).ok()?;
                repository.set_workdir(root, false).ok()?;
                Some(Self {
                    repository,
                    _temporary: Some(dir),
                })
            })
    }

    /// The top of the repository, if it is a real one.
    pub(crate) fn top(&self) -> Option<&Path> {
        self.repository
            .workdir()
            .filter(|_| self._temporary.is_none())
    }

    /// As in git, what is tracked is not ignored.
    pub(crate) fn covers(&self, path: &Path) -> bool {
        let top = self.repository.workdir();
        let inner = top.and_then(|top| path.strip_prefix(top).ok()?.to_str());
        let Some(inner) = inner.filter(|inner| !inner.is_empty()) else {
            return false;
        };
        let is_tracked = |index: git2::Index| {
            index.get_path(Path::new(inner), 0).is_some()
                || index.find_prefix(format!("{inner}/")).is_ok()
        };
        self.repository.is_path_ignored(inner).unwrap_or(false)
            && !self.repository.index().is_ok_and(is_tracked)
    }
}

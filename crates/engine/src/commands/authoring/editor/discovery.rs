//! Finds the stacks that a file may belong to.

use std::path::{Path, PathBuf};

use stack_hcl_parse::stack::{Assignments, STACK_FILE, Stack};
use stack_hcl_parse::syntax::drafts::Drafts;
use walkdir::{DirEntry, WalkDir};

use crate::system::host::Host;

/// An editor may have been opened on a home folder.
const MOST_ENTRIES: usize = 100_000;

#[non_exhaustive]
pub struct EditorSettings {
    /// The folders that the editor has open.
    pub folders: Vec<PathBuf>,
    /// A stack file that has another name than the usual one.
    pub(super) file: Option<PathBuf>,
    pub(super) assignments: Assignments,
    pub(super) host: Host,
}

/// The name by which a stack knows a file: its folder has no links, but it may itself be one.
pub fn in_real_folder(path: &Path) -> PathBuf {
    let dir = path.parent().and_then(|dir| dir.canonicalize().ok());
    dir.zip(path.file_name())
        .map_or_else(|| path.to_owned(), |(dir, name)| dir.join(name))
}

/// The files below `dir`, but not those in hidden folders or in what package managers make.
pub(super) fn files_below(dir: &Path) -> impl Iterator<Item = PathBuf> {
    let is_wanted = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(name.starts_with('.') || name == "node_modules")
    };
    let entries = WalkDir::new(dir)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_wanted);
    let entries = entries.flatten().take(MOST_ENTRIES);
    entries
        .filter(|it| !it.file_type().is_dir())
        .map(DirEntry::into_path)
}

impl EditorSettings {
    /// An editor's environment variables are not a run's, and may hold secrets. So only those are
    /// kept that say where things are.
    pub fn new(
        dir: &Path,
        file: Option<&Path>,
        mut assignments: Assignments,
        mut host: Host,
    ) -> Self {
        assignments.process_env.retain(|name, _| name == "HOME");
        host.env.retain(|name, _| name == "HOME" || name == "PATH");
        for path in &mut assignments.var_files {
            *path = in_real_folder(&dir.join(path.as_path()));
        }
        Self {
            folders: Vec::new(),
            file: file.map(|file| in_real_folder(&dir.join(file))),
            assignments,
            host,
        }
    }

    fn is_stack_file(&self, path: &Path) -> bool {
        path.ends_with(STACK_FILE) || self.file.as_deref() == Some(path)
    }

    /// The file itself if it is a stack file, and otherwise those in its folder and above.
    pub(super) fn stacks_above(&self, path: &Path) -> Vec<PathBuf> {
        if self.is_stack_file(path) {
            return vec![path.to_owned()];
        }
        let usual = path.ancestors().skip(1).map(|dir| dir.join(STACK_FILE));
        usual
            .chain(self.file.clone())
            .filter(|it| it.is_file())
            .collect()
    }

    /// The stack files in the editor's folders that read any of `paths` as a part of the stack.
    pub(super) fn stacks_including(&self, paths: &[&Path], drafts: &Drafts) -> Vec<PathBuf> {
        let includes = |file: &PathBuf| {
            let stack = Stack::load(file.parent().unwrap_or(file), Some(file)).0;
            stack.is_some_and(|it| it.files().iter().any(|it| paths.contains(&it.path())))
        };
        let files = self.folders.iter().flat_map(|dir| files_below(dir));
        let stacks = files.filter(|it| self.is_stack_file(it) && it.is_file());
        drafts.during(|| stacks.filter(includes).collect()).0
    }
}

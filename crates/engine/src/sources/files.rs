//! A set of files, with the folders in which a new or deleted one would count too.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use stack_hcl_parse::stack::Setting;
use walkdir::{DirEntry, WalkDir};

use super::paths::{is_working_file, real};
use crate::system::paths::normalize;

/// Past this, listing a folder would cost more than planning the stage.
const MOST_FILES: usize = 20_000;

/// How sure it is that a file decides what a stage does. Weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Use {
    /// It is in a module's folder.
    Nearby,
    /// A data source's command names it. Its value is checked, and may be a secret that rotates.
    Input,
    /// An argument or a command names it, perhaps only to write it.
    Named,
    /// A module, a jobspec or a script reads it.
    Read,
    /// The stack file reads it, or it is part of a chart.
    Given,
    /// The tool runs it.
    Code,
}

/// How much of a folder counts.
#[derive(Clone, Copy)]
enum Extent {
    Everything,
    /// All but the subfolders that pass this test.
    Except(fn(&Path) -> bool),
}

/// All paths are absolute.
#[derive(Clone, Default)]
pub(crate) struct Sources {
    pub root: PathBuf,
    /// Some may not exist. A link is listed, and so is its target.
    pub files: BTreeMap<PathBuf, Use>,
    /// Paths that lead through a link, as they are written.
    link_paths: BTreeSet<PathBuf>,
    folders: BTreeMap<PathBuf, Extent>,
    /// By the folder that each starts from, and its text.
    patterns: BTreeMap<(PathBuf, String), GlobMatcher>,
    /// The folders of its modules and charts.
    pub own_folders: BTreeSet<PathBuf>,
    /// Any file at all may count, so the stage counts as changed.
    pub is_unsure: bool,
    /// The variables of root modules, by whether they are sensitive.
    pub plain_variables: BTreeSet<String>,
    pub secret_variables: BTreeSet<String>,
}

impl Sources {
    pub(crate) fn new(root: &Path) -> Self {
        Self {
            root: root.to_owned(),
            ..Self::default()
        }
    }

    /// Whether an edit to `changed` may matter. It may be a file that is gone, or a submodule's folder.
    pub(crate) fn includes(&self, changed: &Path) -> bool {
        let is_in = |folder: &Path| {
            let Ok(inside) = changed.strip_prefix(folder) else {
                return false;
            };
            let mut between = changed.ancestors().skip(1).take_while(|dir| *dir != folder);
            !is_working_file(inside)
                && match self.folders.get(folder) {
                    Some(Extent::Everything) => true,
                    Some(Extent::Except(is_foreign)) => !between.any(is_foreign),
                    None => self.files.contains_key(folder),
                }
        };
        let matches = |((folder, _), glob): (&(PathBuf, String), &GlobMatcher)| {
            changed
                .strip_prefix(folder)
                .is_ok_and(|inside| glob.is_match(inside))
        };
        let below = [
            self.files.range(changed.to_owned()..).next().map(|it| it.0),
            self.link_paths.range(changed.to_owned()..).next(),
        ];
        changed.ancestors().any(is_in)
            || self.patterns.iter().any(matches)
            || below.iter().flatten().any(|path| path.starts_with(changed))
    }

    /// Where a new file may matter.
    pub(crate) fn folders(&self) -> impl Iterator<Item = &Path> {
        let starts = self.patterns.keys().map(|(folder, _)| folder);
        let parents = self.files.keys().filter_map(|file| file.parent());
        (self.folders.keys().chain(starts).map(PathBuf::as_path)).chain(parents)
    }

    pub(crate) fn is_in_own_folder(&self, file: &Path) -> bool {
        file.ancestors().any(|dir| self.own_folders.contains(dir))
    }

    pub(crate) fn merge(&mut self, other: Self) {
        for (file, usage) in other.files {
            self.insert(file, usage);
        }
        for (folder, extent) in other.folders {
            let known = self.folders.entry(folder).or_insert(extent);
            if matches!(extent, Extent::Everything) {
                *known = extent;
            }
        }
        self.link_paths.extend(other.link_paths);
        self.patterns.extend(other.patterns);
        self.own_folders.extend(other.own_folders);
        self.is_unsure |= other.is_unsure;
        self.plain_variables.extend(other.plain_variables);
        self.secret_variables.extend(other.secret_variables);
    }

    /// A file, or a folder with all that is below it.
    pub(crate) fn add(&mut self, path: &Path, usage: Use) {
        let real = self.follow(path);
        if !real.is_dir() {
            self.insert(real, usage);
        } else if self.is_too_wide(&real) {
            self.is_unsure = true;
        } else if self
            .folders
            .insert(real.clone(), Extent::Everything)
            .is_none()
            || usage > Use::Nearby
        {
            self.add_below(&real, usize::MAX, &|_| true, &|_| Some(usage));
        }
    }

    /// Adds a path that a function such as `file` or `fileset` was given. It may end in a glob.
    pub(crate) fn add_looked_at(&mut self, path: &Path, usage: Use) {
        let is_glob = |part: &Path| part.to_string_lossy().contains(['*', '?', '[', '{']);
        let start = path
            .ancestors()
            .find(|part| !is_glob(part) || part.exists())
            .unwrap_or(path);
        let pattern = path.strip_prefix(start).unwrap_or(path);
        let pattern = pattern.to_string_lossy().into_owned();
        let glob = GlobBuilder::new(&pattern)
            .literal_separator(true)
            .empty_alternates(true)
            .build();
        let start = self.follow(start);
        match glob.ok().filter(|_| !pattern.is_empty()) {
            None => self.add(path, usage),
            Some(_) if pattern == "**" => self.add(&start, usage),
            Some(glob) => {
                let glob = glob.compile_matcher();
                let depth = if pattern.contains("**") {
                    usize::MAX
                } else {
                    pattern.split('/').count()
                };
                let matches = |file: &Path| {
                    glob.is_match(file.strip_prefix(&start).ok()?)
                        .then_some(usage)
                };
                self.add_below(&start, depth, &|_| true, &matches);
                self.patterns.insert((start, pattern), glob);
            }
        }
    }

    /// A stage's var files or values files.
    pub(crate) fn add_var_files(&mut self, files: &Setting<Vec<PathBuf>>) {
        self.is_unsure |= files.known().is_none();
        for file in files.known().into_iter().flatten() {
            self.add(file, Use::Code);
        }
    }

    /// A folder of the stage's own code, without its foreign subfolders. `use_of` rates each file.
    pub(crate) fn add_own_folder(
        &mut self,
        dir: &Path,
        is_foreign: fn(&Path) -> bool,
        use_of: &dyn Fn(&Path) -> Use,
    ) {
        let dir = self.follow(dir);
        self.add_below(&dir, usize::MAX, &|below| !is_foreign(below), &|file| {
            Some(use_of(file))
        });
        self.folders
            .entry(dir.clone())
            .or_insert(Extent::Except(is_foreign));
        self.own_folders.insert(dir);
    }

    /// Whether `folder` holds the whole stack, so that to name it says nothing.
    pub(super) fn is_too_wide(&self, folder: &Path) -> bool {
        self.root.starts_with(folder) && !self.own_folders.contains(folder)
    }

    /// Gives the real path, and records the links on the way, as an edit to one of them counts too.
    pub(crate) fn follow(&mut self, path: &Path) -> PathBuf {
        const MOST_LINKS: usize = 40;
        let next = |link: &PathBuf| {
            let target = real(link.parent()?).join(link.read_link().ok()?);
            Some(normalize(&target))
        };
        let real = real(path);
        let hops = std::iter::successors(Some(normalize(path)), next).take(MOST_LINKS);
        self.link_paths.extend(hops.filter(|hop| *hop != real));
        real
    }

    fn add_below(
        &mut self,
        folder: &Path,
        depth: usize,
        enters: &dyn Fn(&Path) -> bool,
        use_of: &dyn Fn(&Path) -> Option<Use>,
    ) {
        let counts = |entry: &DirEntry| {
            entry.depth() == 0
                || !(is_working_file(Path::new(entry.file_name()))
                    || (entry.file_type().is_dir() && !enters(entry.path())))
        };
        let entries = WalkDir::new(folder)
            .follow_links(true)
            .max_depth(depth)
            .into_iter();
        for (count, entry) in entries.filter_entry(counts).enumerate() {
            if count > MOST_FILES {
                self.is_unsure = true;
                return;
            }
            let (path, is_dir, is_link) = match &entry {
                Ok(entry) => (
                    entry.path(),
                    entry.file_type().is_dir(),
                    entry.path_is_symlink(),
                ),
                // A broken link, whose target may just have been deleted.
                Err(error) => (error.path().unwrap_or(folder), false, true),
            };
            match (is_dir, use_of(path)) {
                (true, _) if is_link => {
                    let target = self.follow(path);
                    self.folders.entry(target).or_insert(Extent::Everything);
                }
                (false, Some(usage)) if path != folder => {
                    if is_link {
                        let target = self.follow(path);
                        self.insert(target, usage.min(Use::Read));
                    }
                    self.insert(path.to_owned(), usage);
                }
                _ => {}
            }
        }
    }

    fn insert(&mut self, file: PathBuf, usage: Use) {
        let known = self.files.entry(file).or_insert(usage);
        *known = usage.max(*known);
    }
}

//! A set of files, with the folders in which a new or deleted one would count too.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use walkdir::{DirEntry, WalkDir};

use super::{has_extension, is_working_file, real};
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Extent {
    Everything,
    /// But for the folders of other Terraform modules.
    Module,
}

/// All paths are absolute.
#[derive(Clone)]
pub(crate) struct Sources {
    pub(super) root: PathBuf,
    /// Some may not exist. A link stands here with its target.
    pub files: BTreeMap<PathBuf, Use>,
    /// Paths as they are written, of which a part may be a link.
    spellings: BTreeSet<PathBuf>,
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
    pub(super) fn new(root: &Path) -> Self {
        let (files, spellings, folders, patterns, own_folders, plain_variables, secret_variables) =
            Default::default();
        Self {
            root: root.to_owned(),
            files,
            spellings,
            folders,
            patterns,
            own_folders,
            is_unsure: false,
            plain_variables,
            secret_variables,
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
                    Some(Extent::Module) => !between.any(is_a_module),
                    None => self.files.contains_key(folder),
                }
        };
        let matches = |((folder, _), glob): (&(PathBuf, String), &GlobMatcher)| {
            changed
                .strip_prefix(folder)
                .is_ok_and(|inside| glob.is_match(inside))
        };
        let below = [
            self.files
                .range(changed.to_owned()..)
                .next()
                .map(|(file, _)| file),
            self.spellings.range(changed.to_owned()..).next(),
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

    pub(super) fn merge(&mut self, other: Self) {
        other
            .files
            .into_iter()
            .for_each(|(file, usage)| self.note(file, usage));
        for (folder, extent) in other.folders {
            let known = self.folders.entry(folder).or_insert(extent);
            if extent == Extent::Everything {
                *known = extent;
            }
        }
        self.spellings.extend(other.spellings);
        self.patterns.extend(other.patterns);
        self.own_folders.extend(other.own_folders);
        self.is_unsure |= other.is_unsure;
        self.plain_variables.extend(other.plain_variables);
        self.secret_variables.extend(other.secret_variables);
    }

    /// A file, or a folder with all that is below it.
    pub(super) fn add(&mut self, path: &Path, usage: Use) {
        let real = self.follow(path);
        if !real.is_dir() {
            self.note(real, usage);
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

    /// What a file function has looked at: a path, or one that ends in a glob.
    pub(super) fn add_looked_at(&mut self, path: &Path, usage: Use) {
        let is_glob = |part: &Path| part.to_string_lossy().contains(['*', '?', '[', '{']);
        let start = path
            .ancestors()
            .find(|part| !is_glob(part) || part.exists())
            .unwrap_or(path);
        let pattern = path
            .strip_prefix(start)
            .unwrap_or(path)
            .to_string_lossy()
            .into_owned();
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

    /// `use_of` says how each file in it counts.
    pub(super) fn add_module_folder(&mut self, dir: &Path, use_of: &dyn Fn(&Path) -> Use) {
        let dir = self.follow(dir);
        self.add_below(&dir, usize::MAX, &|below| !is_a_module(below), &|file| {
            Some(use_of(file))
        });
        self.folders.entry(dir.clone()).or_insert(Extent::Module);
        self.own_folders.insert(dir);
    }

    /// That could be any file of the repository.
    pub(super) fn is_too_wide(&self, folder: &Path) -> bool {
        self.root.starts_with(folder) && !self.own_folders.contains(folder)
    }

    /// The real path. An edit to a link on the way counts too.
    pub(super) fn follow(&mut self, path: &Path) -> PathBuf {
        const MOST_LINKS: usize = 40;
        let next = |link: &PathBuf| {
            Some(normalize(
                &real(link.parent()?).join(link.read_link().ok()?),
            ))
        };
        let real = real(path);
        let hops = std::iter::successors(Some(normalize(path)), next).take(MOST_LINKS);
        self.spellings.extend(hops.filter(|hop| *hop != real));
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
                    let target = is_link.then(|| self.follow(path));
                    target
                        .into_iter()
                        .for_each(|target| self.note(target, usage.min(Use::Read)));
                    self.note(path.to_owned(), usage);
                }
                _ => {}
            }
        }
    }

    fn note(&mut self, file: PathBuf, usage: Use) {
        let known = self.files.entry(file).or_insert(usage);
        *known = usage.max(*known);
    }
}

fn is_a_module(dir: &Path) -> bool {
    let mut entries = std::fs::read_dir(dir).into_iter().flatten().flatten();
    entries.any(|entry| has_extension(&entry.path(), &["tf", "tofu"]))
}

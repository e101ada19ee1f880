//! Whether a pending stage is expected to write a file.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use walkdir::WalkDir;

use crate::plan::Effects;
use crate::sources::{is_working_file, real};

/// How many entries of a folder are asked for their age.
const MOST_ENTRIES: usize = 20_000;

/// A file, or those below a folder: all of them, or the ones that match a pattern.
pub(super) struct Files {
    start: PathBuf,
    pattern: Option<GlobMatcher>,
}

impl Files {
    pub(super) fn at(start: PathBuf) -> Self {
        Self {
            start,
            pattern: None,
        }
    }

    /// `path` may end in a glob. `None` if it stands for any file at all.
    pub(super) fn matching(path: &Path) -> Option<Self> {
        let is_glob = |part: &Path| part.to_string_lossy().contains(['*', '?', '[', '{']);
        let start = path.ancestors().find(|it| !is_glob(it) || it.exists())?;
        let pattern = path.strip_prefix(start).ok()?.to_string_lossy();
        let glob = GlobBuilder::new(&pattern).literal_separator(true).build();
        let glob = glob.ok().filter(|_| !pattern.is_empty());
        start.parent().map(|_| Self {
            start: real(start),
            pattern: glob.map(|glob| glob.compile_matcher()),
        })
    }

    pub(super) fn are_missing(&self) -> bool {
        !self.start.exists()
    }

    pub(super) fn are_written_by(&self, stage: &Effects) -> bool {
        let has_one_from_its_last_run = || {
            let Some(ran) = &stage.last_run else {
                return false;
            };
            let entries = WalkDir::new(&self.start).into_iter();
            let entries = entries.filter_entry(|it| !is_working_file(Path::new(it.file_name())));
            (entries.take(MOST_ENTRIES).flatten())
                .filter(|entry| entry.file_type().is_file() && self.include(entry.path()))
                .filter_map(|file| file.metadata().ok()?.modified().ok())
                .any(|modified| ran.contains(&modified))
        };
        stage.files.iter().any(|file| self.include(file)) || has_one_from_its_last_run()
    }

    fn include(&self, file: &Path) -> bool {
        let inside = file.strip_prefix(&self.start);
        inside.is_ok_and(|inside| self.pattern.as_ref().is_none_or(|it| it.is_match(inside)))
    }
}

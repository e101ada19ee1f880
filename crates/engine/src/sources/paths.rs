//! What a path alone says about a file.

use std::path::{Path, PathBuf};

use stack_hcl_parse::terraform::OVERRIDE_FILE;
use walkdir::WalkDir;

use crate::system::paths::normalize;

/// `path` with its links resolved, if it exists.
pub(crate) fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| normalize(path))
}

/// The files that a stack in `dir` might be made of, by their names alone.
pub(crate) fn likely_below(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    const ENDINGS: [&str; 7] = ["hcl", "tf", "tofu", "tfvars", "nomad", "yaml", "yml"];
    let entries = WalkDir::new(dir).max_depth(4).into_iter();
    let entries =
        entries.filter_entry(|it| it.depth() == 0 || !is_working_file(Path::new(it.file_name())));
    (entries.flatten().map(walkdir::DirEntry::into_path))
        .filter(|file| has_extension(file, &ENDINGS) && file.is_file())
}

/// Whether it is among the files that the tools and `stack` itself leave in a folder.
pub(crate) fn is_working_file(path: &Path) -> bool {
    path.iter().map(|part| part.to_string_lossy()).any(|name| {
        matches!(&*name, ".terraform" | ".stack" | ".git" | OVERRIDE_FILE)
            || name.contains(".tfstate")
    })
}

pub(crate) fn has_extension(file: &Path, extensions: &[&str]) -> bool {
    (file.extension()).is_some_and(|found| extensions.iter().any(|wanted| found == *wanted))
}

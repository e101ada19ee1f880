//! The files of a unit's folder that Terragrunt copies over the module.

use std::path::Path;

use globset::{GlobBuilder, GlobMatcher};
use stack_hcl_parse::terraform::LOCK_FILE;
use walkdir::{DirEntry, WalkDir};

use super::source::Source;
use crate::commands::import::terragrunt::config::{Block, Reader, UNIT_FILE};
use crate::commands::import::terragrunt::term::Problem;
use crate::system::paths::relative;

/// What tools keep for themselves. A wide pattern matches these, but no module reads them.
const OF_TOOLS: [&str; 5] = [
    ".git",
    ".stack",
    ".terraform",
    ".terragrunt-cache",
    ".terragrunt-stack",
];

/// Their paths from `dir`. There are none if the unit's folder is the module.
pub(super) fn files(
    reader: &mut Reader,
    config: &Block,
    dir: &Path,
    source: &Source,
    problems: &mut Vec<Problem>,
) -> Vec<String> {
    if source.dir.as_deref() == Some(dir) {
        return Vec::new();
    }
    let globs = included(reader, config).unwrap_or_else(|problem| {
        problems.push(problem);
        Vec::new()
    });
    let is_entered = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_own =
            entry.path().join(UNIT_FILE).exists() || Some(entry.path()) == source.dir.as_deref();
        let is_shut = OF_TOOLS.contains(&&*name) || globs.is_empty() && is_hidden(&name);
        entry.depth() == 0 || !(is_own || is_shut)
    };
    // A pattern that matches a folder takes all that is in it.
    let is_included = |name: &str| {
        let mut paths = Path::new(name).ancestors();
        paths.any(|path| path != Path::new("") && globs.iter().any(|it| it.is_match(path)))
    };
    WalkDir::new(dir)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_entered)
        .flatten()
        .filter(|it| it.path().is_file() && it.file_name() != UNIT_FILE)
        .map(|it| relative(it.path(), dir))
        .filter(|name| !is_hidden(name) || is_included(name.as_str()))
        .collect()
}

/// Whether Terragrunt copies the file only if `include_in_copy` asks for it.
pub(super) fn is_hidden(path: &str) -> bool {
    path.split('/')
        .any(|name| name.starts_with('.') && name != LOCK_FILE)
}

fn included(reader: &mut Reader, config: &Block) -> Result<Vec<GlobMatcher>, Problem> {
    let mut globs = Vec::new();
    for block in config.all("terraform") {
        for pattern in reader.texts_of(block, "include_in_copy")? {
            let glob = GlobBuilder::new(pattern.trim_start_matches("./").trim_matches('/'))
                .literal_separator(true)
                .build()
                .map_err(|error| {
                    let message = format!("`include_in_copy` is not carried over: {error}");
                    Problem::new(&block.span, message)
                })?;
            globs.push(glob.compile_matcher());
        }
    }
    Ok(globs)
}

//! `stack fmt`: rewrites files in place, each whole or not at all.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use stack_hcl_parse::stack::{STACK_FILE, Stack};
use stack_hcl_parse::syntax::{self, Diagnostic, Diagnostics, read_bytes};

use crate::system::folders::project_folders;

#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Formatting {
    /// The files that were not in the standard layout.
    pub changed: Vec<PathBuf>,
    pub diagnostics: Diagnostics,
}

impl Formatting {
    /// Formats the stack file and those that it includes. Only their syntax has to be right.
    pub fn of_stack(dir: &Path, file: Option<&Path>, write: bool) -> Result<Self, Diagnostics> {
        let stack = match Stack::load(dir, file) {
            (Some(stack), _) if !stack.is_implicit() => stack,
            (Some(_), _) => {
                let folder = file.map_or("here".into(), |it| format!("in {}", it.display()));
                let error =
                    Diagnostic::error(format!("there is no {STACK_FILE} {folder} to format"));
                return Err(error.with_help("`terraform fmt` formats a module").into());
            }
            (None, problems) => return Err(problems),
        };
        let mut all = Self::default();
        all.diagnostics.extend(stack.unread().iter().cloned());
        for file in stack.files() {
            let outcome = all.add(file.path(), file.name(), write);
            all.diagnostics.keep(outcome);
        }
        Ok(all)
    }

    /// Formats any HCL files. They may be var files, so an error shows none of their text.
    pub fn of_files(paths: &[PathBuf], write: bool) -> Self {
        let mut all = Self::default();
        for path in paths {
            let outcome = all.add(path, &path.display().to_string(), write);
            all.diagnostics
                .keep(outcome.map_err(Diagnostic::without_text));
        }
        all
    }

    /// As [`Self::of_files`], but a folder stands for its stack, and if `recursive` for those below
    /// it too.
    #[doc(hidden)]
    pub fn of_paths(paths: &[PathBuf], recursive: bool, write: bool) -> Self {
        let (folders, files): (Vec<_>, Vec<_>) = paths.iter().cloned().partition(|it| it.is_dir());
        let mut all = Self::of_files(&files, write);
        for folder in folders {
            let below = recursive.then(|| project_folders(&folder)).into_iter();
            let mut stacks =
                Vec::from_iter(below.flatten().filter(|it| it.join(STACK_FILE).exists()));
            stacks.sort();
            if stacks.is_empty() {
                stacks.push(folder);
            }
            for stack in &stacks {
                let found = Self::of_stack(Path::new("."), Some(stack), write);
                let Some(done) = all.diagnostics.keep(found) else {
                    continue;
                };
                all.diagnostics.extend(done.diagnostics);
                for file in done.changed {
                    if !all.changed.contains(&file) {
                        all.changed.push(file);
                    }
                }
            }
        }
        all
    }

    fn add(&mut self, path: &Path, name: &str, write: bool) -> Result<(), Diagnostic> {
        let before = read_bytes(path, name)?;
        let after = syntax::format(&before, name)?;
        if after == before {
            return Ok(());
        }
        if write {
            replace(path, &after)
                .map_err(|error| Diagnostic::error(format!("cannot write {name}: {error}")))?;
        }
        self.changed.push(path.to_owned());
        Ok(())
    }
}

/// A link stays a link, and the file keeps its mode and, as far as we may set it, its owner.
fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let path = path.canonicalize()?;
    let old = fs::metadata(&path)?;
    if !old.is_file() || old.permissions().readonly() {
        return Err(io::Error::other("it is read-only, or no plain file"));
    }
    let mut new = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    new.write_all(content)?;
    let _ = fchown(&new, Some(old.uid()), Some(old.gid()));
    new.as_file().set_permissions(old.permissions())?;
    new.as_file().sync_all()?;
    new.persist(&path)?;
    Ok(())
}

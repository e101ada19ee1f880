//! Checks that the files which a stage names exist.

use std::path::{Path, PathBuf};

use crate::stack::config::Setting;
use crate::stack::disk::paths;
use crate::syntax::{Diagnostic, Diagnostics, did_you_mean};

pub struct Files<'a> {
    pub root: &'a Path,
    /// The stage waits for one that may write the file.
    pub may_appear: bool,
    pub problems: &'a mut Diagnostics,
}

impl Files<'_> {
    pub fn each(&mut self, what: &str, paths: &Setting<Vec<PathBuf>>) {
        for path in paths.known().into_iter().flatten() {
            self.file(what, path, paths);
        }
    }

    pub fn file<T>(&mut self, what: &str, path: &Path, setting: &Setting<T>) {
        if path.is_dir() || !path.exists() {
            self.report(what, path, setting, "is a folder, not a file", None);
        }
    }

    /// `flaw` is what is wrong if the path exists.
    pub fn report<T>(
        &mut self,
        what: &str,
        path: &Path,
        setting: &Setting<T>,
        flaw: &str,
        help: Option<&str>,
    ) {
        let shown = if setting.is_sensitive() {
            "(sensitive)".to_owned()
        } else {
            paths::shown(self.root, path)
        };
        let (message, close) = match path.metadata() {
            Ok(_) => (format!("the {what} {shown} {flaw}"), None),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => (
                format!("the {what} {shown} does not exist"),
                neighbour(path).filter(|_| !setting.is_sensitive()),
            ),
            Err(error) => (format!("cannot read the {what} {shown}: {error}"), None),
        };
        let problem = match self.may_appear {
            true => {
                Diagnostic::warning(message).at(setting.span(), "fine if an earlier task writes it")
            }
            false => Diagnostic::error(message).at(setting.span(), ""),
        };
        let close = close.map(|it| format!("did you mean `{}`?", paths::shown(self.root, &it)));
        self.problems.push(match close.as_deref().or(help) {
            Some(help) => problem.with_help(help),
            None => problem,
        });
    }
}

/// The existing path that differs from `path` by a typo in one of its names.
fn neighbour(path: &Path) -> Option<PathBuf> {
    let dir = path.ancestors().find(|dir| dir.exists())?;
    let mut rest = path.strip_prefix(dir).ok()?.iter();
    let close = did_you_mean(rest.next()?.to_str()?, paths::names_in(dir))?;
    Some(rest.fold(dir.join(close), |path, name| path.join(name))).filter(|path| path.exists())
}

//! Which files may hold secrets because they are not in git, and how Helmfile may read them.

use std::path::{Path, PathBuf};

use super::calls::actions;
use crate::commands::import::helmfile::files::{Files, is_template};
use crate::sources::has_extension;
use crate::system::git::Ignores;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reading {
    /// `readFile` names it.
    Named {
        is_parsed: bool,
    },
    /// It is YAML or a template, or a helmfile names it.
    Values,
    /// A template works out the path of some file.
    Possible {
        is_parsed: bool,
    },
    Never,
}

pub(super) struct Private<'a> {
    files: &'a Files,
    ignores: Option<Ignores>,
    /// The repositories, or else the folders, of the stack file and of the helmfile.
    homes: [PathBuf; 2],
    is_in_git: bool,
    /// The lines of the used files that may name a file.
    lines: Vec<&'a str>,
    unnamed: Reading,
}

impl<'a> Private<'a> {
    pub fn new(files: &'a Files, allows_exec: bool) -> Self {
        let all = files.used.iter().flat_map(|it| files.text(it).lines());
        let names_file = |it: &&str| it.contains("readFile") || it.contains(".json");
        let works_out_path = |line: &&str| {
            let mut calls = actions(line)
                .into_iter()
                .flat_map(|it| it.calls(&["readFile"]));
            calls.any(|it| it.argument.is_none())
        };
        let lines = Vec::from_iter(all.filter(names_file));
        let worked_out = Vec::from_iter(lines.iter().copied().filter(works_out_path));
        // A command may need any file as it is.
        let unnamed = match allows_exec || worked_out.is_empty() {
            true => Reading::Never,
            false => Reading::Possible {
                is_parsed: worked_out.into_iter().any(parses),
            },
        };
        let entry: &Path = match files.entry.parent() {
            Some(dir) if !files.entry.is_dir() => dir,
            _ => &files.entry,
        };
        Self {
            files,
            ignores: Ignores::of(&files.root),
            homes: [files.root.as_path(), entry]
                .map(|it| repository(it).unwrap_or_else(|| it.to_owned())),
            is_in_git: repository(&files.root).is_some(),
            lines,
            unnamed,
        }
    }

    pub fn covers(&self, path: &Path) -> bool {
        if self.homes.iter().any(|it| path.starts_with(it)) {
            return self.ignores.as_ref().is_some_and(|it| it.covers(path));
        }
        // Without git nothing says where the repository ends, so `../` does not leave it.
        let (files, whole) = (self.files, path.to_string_lossy());
        self.is_in_git || files.used.iter().any(|it| files.text(it).contains(&*whole))
    }

    pub fn reading(&self, path: &Path) -> Reading {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let end = format!("{name}\"");
        let lines = || self.lines.iter().copied();
        let reads =
            Vec::from_iter(lines().filter(|it| it.contains("readFile") && it.contains(&end)));
        let names_json = |line: &str| {
            !["readFile", "exec"].iter().any(|it| line.contains(it))
                && [&*name, "}}.json", "*.json"]
                    .iter()
                    .any(|it| line.contains(it))
        };
        if !reads.is_empty() {
            let is_parsed = reads.into_iter().all(parses);
            Reading::Named { is_parsed }
        } else if has_extension(path, &["yaml", "yml"])
            || is_template(path)
            || self.files.used.contains(path)
            || (has_extension(path, &["json"]) && lines().any(names_json))
        {
            Reading::Values
        } else if has_extension(path, &["lock"]) {
            // Helmfile takes the charts' versions from it.
            Reading::Never
        } else {
            self.unnamed
        }
    }
}

fn parses(line: &str) -> bool {
    line.contains("fromYaml") || line.contains("fromJson")
}

fn repository(dir: &Path) -> Option<PathBuf> {
    Ignores::of(dir)?.top().map(Path::to_path_buf)
}

//! What an importer is given, and what it gives back.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;
use stack_hcl_parse::stack::{Assignments, StageAddress};
use stack_hcl_parse::syntax::Diagnostic;

use crate::commands::authoring::new_file;

/// All paths are absolute.
pub(super) struct Request<'a> {
    /// The folder to import.
    pub root: &'a Path,
    /// The stack file to write, and its folder.
    pub file: &'a Path,
    pub base: &'a Path,
    /// No value of the environment may be copied into a file, as it may be a secret.
    pub assignments: &'a Assignments,
    pub options: &'a ImportOptions,
}

/// Only Helmfile has these.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct ImportOptions {
    /// The helmfile or the folder of them, where it has no usual name.
    pub from: Option<PathBuf>,
    /// Lets templates run commands, and Helmfile fetch remote files.
    pub allow_exec: bool,
}

#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Import {
    /// The stack file comes first.
    pub files: Vec<ImportedFile>,
    /// Those that the stack file declares.
    pub environments: Vec<String>,
    pub stages: Vec<ImportedStage>,
    /// What has to be carried over by hand.
    pub left_over: Vec<LeftOver>,
    /// What works differently now, but needs no edit.
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct ImportedFile {
    pub path: PathBuf,
    pub text: String,
}

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct ImportedStage {
    pub address: StageAddress,
    /// The folder or file that it was made from.
    pub origin: String,
    /// Where the old tool keeps it, by the keys of a plan's `resolved`. It may hold a secret.
    #[serde(skip)]
    pub(crate) place: BTreeMap<String, String>,
    /// For a Helm stage: the release's place in each environment that installs it.
    #[serde(skip)]
    pub(crate) releases: Option<BTreeMap<String, BTreeMap<String, String>>>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct LeftOver {
    pub file: String,
    pub line: usize,
    /// What was not carried over, and what to do about it.
    pub message: String,
    /// The stages that lack it.
    pub stages: Vec<StageAddress>,
}

impl Import {
    /// Writes the files, or none if one of them exists.
    pub fn write(&self) -> Result<(), Diagnostic> {
        let help = "`--stdout` prints what the import would write, and `--verify` checks the stack \
                    file that is there";
        let mut paths = self.files.iter().map(|file| &file.path);
        if let Some(path) = paths.find(|path| path.symlink_metadata().is_ok()) {
            return Err(new_file::exists(path).with_help(help));
        }
        // The stack file goes last, so that it is never there without the others.
        self.files.iter().rev().try_for_each(|file| {
            std::fs::create_dir_all(file.path.parent().unwrap_or(&file.path))
                .map_err(|error| new_file::cannot_write(&file.path, &error))?;
            new_file::write(&file.path, &file.text, help)
        })
    }

    /// Lists each thing once, with all the stages that lack it.
    pub(super) fn sort_left_over(&mut self) {
        self.left_over.sort();
        self.left_over.dedup();
        self.left_over.dedup_by(|next, first| {
            let is_same =
                (&next.file, next.line, &next.message) == (&first.file, first.line, &first.message);
            if is_same {
                first.stages.append(&mut next.stages);
            }
            is_same
        });
    }
}

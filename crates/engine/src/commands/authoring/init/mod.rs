//! `stack init`: a first stack file for the modules, charts and jobspecs in a folder.

mod choose;
mod names;
mod text;
mod walk;
mod wiring;

use std::collections::BTreeSet;
use std::path::Path;

use serde::Serialize;
use stack_hcl_parse::stack::StageAddress;
use stack_hcl_parse::syntax::Diagnostic;

pub use self::choose::LeftOut;
use super::new_file::{self, cannot_write};
use super::tool::ImportedTool;
use crate::kinds::starter::Candidate;
use crate::system::paths::relative;

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Starter {
    pub stages: Vec<StarterStage>,
    pub left_out: Vec<LeftOut>,
    /// Those that the file declares. None has a default.
    pub variables: Vec<String>,
    pub text: String,
    /// The tools that have files in the folder, for which `stack import` writes a better file.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub importers: BTreeSet<ImportedTool>,
}

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct StarterStage {
    pub address: StageAddress,
    pub path: String,
}

impl Starter {
    /// Looks through `root`, which must hold no links, for a stack file that is to be `file`.
    pub fn scan(root: &Path, file: &Path) -> Result<Self, Diagnostic> {
        let base = file.parent().unwrap_or(root);
        let base = base
            .canonicalize()
            .map_err(|error| cannot_write(file, &error))?;
        let mut left_out = Vec::new();
        let mut leave = |path: &Path, reason: &str| {
            let (path, reason) = (relative(path, &base), reason.to_owned());
            left_out.push(LeftOut { path, reason });
        };
        let (found, importers) = walk::candidates(root, &mut leave);
        let mut found = choose::stages(found, root, &mut leave);
        names::assign(&mut found, root);
        left_out.sort_by(|a, b| a.path.cmp(&b.path));
        let (text, variables) = text::stack_file(&found, &left_out, &base)?;
        let stage = |found: &Candidate| StarterStage {
            address: found.address(),
            path: relative(&found.path, &base),
        };
        Ok(Self {
            stages: found.iter().map(stage).collect(),
            left_out,
            variables,
            text,
            importers,
        })
    }

    /// Fails if anything has that name, even a broken link.
    pub fn write(&self, file: &Path) -> Result<(), Diagnostic> {
        let help = "`stack init --stdout` prints what it would write; modules need no init of \
                    their own, as `stack plan` sees to that";
        new_file::write(file, &self.text, help)
    }
}

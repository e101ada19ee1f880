//! `stack import`: a stack file that takes over from another tool.

mod helmfile;
mod result;
mod terragrunt;
mod verify;
mod writer;

use std::path::Path;

use stack_hcl_parse::stack::Assignments;
use stack_hcl_parse::syntax::Diagnostics;

use self::result::Request;
pub use self::result::{Import, ImportOptions, ImportedFile, ImportedStage, LeftOver};
pub(crate) use self::verify::verify;
pub use self::verify::{Verdict, Verification};
use super::authoring::new_file::cannot_write;
use super::authoring::tool::ImportedTool;

impl Import {
    /// Reads `tool`'s files in `root`, which must hold no links, for a stack file that is to be
    /// `file`. It writes nothing there.
    pub fn read(
        tool: ImportedTool,
        root: &Path,
        file: &Path,
        assignments: &Assignments,
        options: &ImportOptions,
    ) -> Result<Self, Diagnostics> {
        let base = file.parent().unwrap_or(root).canonicalize();
        let base = base.map_err(|error| cannot_write(file, &error))?;
        let request = Request {
            root,
            file: &base.join(file.file_name().unwrap_or_default()),
            base: &base,
            assignments,
            options,
        };
        let mut import = match tool {
            ImportedTool::Terragrunt => terragrunt::import(&request)?,
            ImportedTool::Helmfile => helmfile::import(&request)?,
        };
        import.sort_left_over();
        Ok(import)
    }
}

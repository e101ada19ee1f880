//! `stack import`: a stack file that takes over from another tool.

mod result;
mod terragrunt;
mod verify;
mod writer;

use std::path::Path;

use stack_hcl_parse::stack::Assignments;
use stack_hcl_parse::syntax::{Diagnostic, Diagnostics};

use self::result::Request;
pub use self::result::{Import, ImportedFile, ImportedStage, LeftOver};
pub(crate) use self::verify::verify;
pub use self::verify::{Verdict, Verification};
use super::authoring::new_file::cannot_write;
use super::authoring::tool::ImportedTool;

impl Import {
    /// Reads `tool`'s files in `root`, which must hold no links, for a stack file that is to be
    /// `file`. It writes nothing and runs nothing.
    pub fn read(
        tool: ImportedTool,
        root: &Path,
        file: &Path,
        assignments: &Assignments,
    ) -> Result<Self, Diagnostics> {
        let base = file.parent().unwrap_or(root).canonicalize();
        let base = base.map_err(|error| cannot_write(file, &error))?;
        let request = Request {
            root,
            file: &base.join(file.file_name().unwrap_or_default()),
            base: &base,
            assignments,
        };
        let mut import = match tool {
            ImportedTool::Terragrunt => terragrunt::import(&request)?,
            ImportedTool::Helmfile => Err(Diagnostic::error("Helmfile cannot be imported yet"))?,
        };
        import.sort_left_over();
        Ok(import)
    }
}

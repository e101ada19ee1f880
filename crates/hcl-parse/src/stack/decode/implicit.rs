//! A folder of Terraform files with no stack file: one stage, whose variables are the stack's.

use std::path::Path;

use super::decoder::Decoder;
use crate::stack::disk::paths::{self, STACK_FILE};
use crate::stack::model::stack::Stack;
use crate::syntax::{Diagnostic, Diagnostics, SourceFile};

const TEXT: &str = "terraform \"main\" {\n  source = \".\"\n  passthrough = true\n}\n";

/// `above` is the nearest stack file in a parent folder.
pub(super) fn load(dir: &Path, above: Option<&Path>) -> (Option<Stack>, Diagnostics) {
    let mut decoder = Decoder::new(dir);
    let file = SourceFile::new(dir.join(STACK_FILE), "(implicit stack)", TEXT);
    if let Err(problem) = decoder.file(&file) {
        return (None, problem.into());
    }
    let (mut stack, mut problems) = decoder.finish();
    stack.implicit = true;
    problems.extend(above.and_then(|above| part_of_another(dir, above)));
    problems.extend(dir.join("terragrunt.hcl").is_file().then(|| {
        Diagnostic::warning(
            "this module runs alone, without the inputs and the backend of terragrunt.hcl, which stack does not read",
        )
        .with_help("to carry them over, run `stack import terragrunt` first")
    }));
    (Some(stack), problems)
}

/// Warns if the stack above seems to use this folder. Run alone, the module would miss the inputs
/// and the backend that its stack gives it.
fn part_of_another(dir: &Path, stack_file: &Path) -> Option<Diagnostic> {
    let relative = dir.strip_prefix(stack_file.parent()?).ok()?.to_str()?;
    let name = paths::shown(dir, stack_file);
    let file = SourceFile::read(stack_file, &name).ok()?;
    let named = ["\"", "/\""]
        .iter()
        .any(|end| file.text().contains(&format!("{relative}{end}")));
    named.then(|| {
        Diagnostic::warning(format!(
            "this module runs alone, without the inputs and the backend of {name}, which seems to use it"
        ))
        .with_help(format!("to work on that stack, pass `-f {name}`"))
    })
}

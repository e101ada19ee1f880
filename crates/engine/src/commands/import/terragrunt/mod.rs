//! `stack import terragrunt`.

use stack_hcl_parse::syntax::{Diagnostic, Diagnostics};

use super::result::{Import, Request};

pub(super) fn import(_request: &Request) -> Result<Import, Diagnostics> {
    Err(Diagnostic::error("Terragrunt cannot be imported yet").into())
}

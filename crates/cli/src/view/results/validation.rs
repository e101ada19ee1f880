//! The last line of `stack validate`.

use stack_hcl_parse::syntax::Diagnostic;

use crate::view::text::words::counted;
use crate::view::text::{Line, Tone};

pub(crate) fn verdict(found: &[Diagnostic]) -> Line {
    let errors = found.iter().filter(|one| one.is_error()).count();
    match (errors, found.len() - errors) {
        (0, 0) => Line::of(Tone::Good, "The stack is valid."),
        (0, warnings) => Line::of(Tone::Good, "The stack is valid")
            .plain(format!(", with {}.", counted(warnings, "warning"))),
        (_, 0) => Line::of(Tone::Error, format!("Found {}.", counted(errors, "error"))),
        (_, warnings) => {
            let (errors, warnings) = (counted(errors, "error"), counted(warnings, "warning"));
            Line::of(Tone::Error, format!("Found {errors} and {warnings}."))
        }
    }
}

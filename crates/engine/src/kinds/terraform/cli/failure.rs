//! Tells a server that does not answer from other failures.

use stack_hcl_parse::terraform::Engine;

use crate::failure::{Failure, FailureKind};
use crate::kinds::terraform::formats::problem;
use crate::system::process::Output;

/// The failure of a command that has no `-json`.
pub(crate) fn tool_failure(output: &Output, message: String) -> Failure {
    let failure = output.failure(message);
    let unanswered = failure.kind == FailureKind::Error && problem::got_no_answer(&output.stderr);
    if unanswered {
        Failure::unreachable(failure.diagnostics)
    } else {
        failure
    }
}

/// As [`tool_failure`], for the engine's command `name`.
pub(crate) fn of_command(engine: Engine, name: &str, output: &Output) -> Failure {
    tool_failure(output, format!("`{} {name}` failed", engine.program()))
}

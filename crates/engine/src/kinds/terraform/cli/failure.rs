//! Tells a server that does not answer from other failures.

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

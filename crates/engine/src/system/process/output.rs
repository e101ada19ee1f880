//! How a tool ended, and what it printed.

use stack_hcl_parse::syntax::Diagnostic;

use crate::failure::{Failure, FailureKind};
use crate::system::context::ToolContext;

pub(crate) struct Output {
    /// `None` if a signal ended the tool.
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    /// The last lines, not masked.
    pub stderr: String,
    /// The tool was sent an interrupt that `stack` had got.
    pub interrupted: bool,
    pub(super) signal: Option<i32>,
    pub(super) context: ToolContext,
}

impl Output {
    pub(crate) fn success(&self) -> bool {
        self.code == Some(0)
    }

    /// Such as `exit code 2`.
    pub(crate) fn ending(&self) -> String {
        match (self.code, self.signal) {
            (Some(code), _) => format!("exit code {code}"),
            (None, Some(signal)) => format!("signal {signal}"),
            (None, None) => "no exit code".to_owned(),
        }
    }

    /// An error with the end of stderr as its detail.
    pub(crate) fn failure(&self, message: impl Into<String>) -> Failure {
        self.failure_from(Diagnostic::error(message))
    }

    pub(crate) fn failure_from(&self, diagnostic: Diagnostic) -> Failure {
        let detail = match self.stderr.trim() {
            "" => format!("it ended with {} and printed no error", self.ending()),
            _ => self.stderr.trim_matches('\n').to_owned(),
        };
        let diagnostic = diagnostic
            .with_detail(detail)
            .map_text(|text| self.context.secrets().mask(text));
        let kind = if self.interrupted {
            FailureKind::Interrupted
        } else {
            FailureKind::Error
        };
        Failure {
            diagnostics: diagnostic.into(),
            log: self.context.log_path(),
            kind,
        }
    }
}

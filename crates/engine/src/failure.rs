//! Why a step did not succeed.

use std::path::PathBuf;

use stack_hcl_parse::syntax::{Diagnostic, Diagnostics};

use crate::secrets::Secrets;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Failure {
    pub diagnostics: Diagnostics,
    /// The tools' full output, if any ran.
    pub log: Option<PathBuf>,
    pub(crate) kind: FailureKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FailureKind {
    Error,
    /// A server did not answer. A preview defers the stage if one before it has yet to change.
    Unreachable,
    /// A policy refused the plan, so there is no use in trying again.
    Refused,
    /// A signal stopped the step.
    Interrupted,
}

impl Failure {
    pub(crate) fn masked(self, secrets: &Secrets) -> Self {
        self.map(|problem| problem.map_text(|text| secrets.mask(text)))
    }

    /// Rewrites each diagnostic.
    #[must_use]
    pub(crate) fn map(mut self, rewrite: impl FnMut(Diagnostic) -> Diagnostic) -> Self {
        self.diagnostics = self.diagnostics.into_iter().map(rewrite).collect();
        self
    }

    /// Every message with its detail, to be searched.
    pub(crate) fn text(&self) -> String {
        let parts = self
            .diagnostics
            .iter()
            .flat_map(|one| [one.message(), one.detail().unwrap_or_default()]);
        parts.collect::<Vec<_>>().join("\n")
    }

    pub(crate) fn unreachable(diagnostics: impl Into<Diagnostics>) -> Self {
        Self {
            kind: FailureKind::Unreachable,
            ..Self::from(diagnostics.into())
        }
    }

    /// Points the problems that have no position of their own at `span`.
    #[must_use]
    pub(crate) fn or_at(self, span: &stack_hcl_parse::syntax::Span) -> Self {
        self.map(|problem| match problem.labels() {
            [] => problem.at(span, ""),
            _ => problem,
        })
    }

    pub(crate) fn interrupted() -> Self {
        Self {
            kind: FailureKind::Interrupted,
            ..Self::from(Diagnostic::error("interrupted"))
        }
    }
}

impl From<Diagnostics> for Failure {
    fn from(diagnostics: Diagnostics) -> Self {
        Self {
            diagnostics,
            log: None,
            kind: FailureKind::Error,
        }
    }
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Self {
        Diagnostics::from(diagnostic).into()
    }
}

/// This is meant for errors from `fs_err`, which name the path and the operation.
impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Diagnostic::error(error.to_string()).into()
    }
}

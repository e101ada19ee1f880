//! What a job does with a stage that the run acts on.

use std::sync::Arc;

use super::approver::Approver;

#[derive(Clone)]
pub(crate) enum Mode {
    /// Plans it, and hands on what its value would be.
    Preview,
    /// Plans it, and hands on its value as it stands, so that an edit to one stage neither passes
    /// for drift in the next nor hides it.
    Drift,
    /// Applies it. Nothing can be applied without an approver.
    Apply(Arc<Approver>),
}

impl Mode {
    /// Whether nothing is changed. A look for drift is a preview too.
    pub(crate) fn is_preview(&self) -> bool {
        !matches!(self, Self::Apply(_))
    }
}

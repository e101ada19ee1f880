//! What every command starts from.

use stack_hcl_parse::stack::{Checked, Context};
use stack_hcl_parse::syntax::Diagnostic;

use super::Graph;

/// A stack in one environment, with all that is known before anything runs.
pub(crate) struct Analysis {
    pub context: Context,
    pub checked: Checked,
    pub graph: Graph,
    pub outer_guards: OuterGuards,
}

/// For a folder with no stack file: the guards of the stacks that use it as a module.
#[derive(Clone, Default)]
pub(crate) struct OuterGuards {
    /// The error that a destroy gets.
    pub prevent_destroy: Option<Diagnostic>,
    pub protected_environment: Option<String>,
}

impl Analysis {
    pub(crate) fn protected_environment(&self) -> Option<&str> {
        let own = self
            .context
            .is_protected()
            .then(|| self.context.environment());
        own.or(self.outer_guards.protected_environment.as_deref())
    }
}

//! What every command starts from.

use std::collections::BTreeSet;

use stack_hcl_parse::stack::{Checked, Context, Stack, StageAddress, StageConfig};
use stack_hcl_parse::syntax::Diagnostic;

use super::dag::Graph;
use super::node::NodeId;

/// A stack in one environment, with all that is known before anything runs.
pub(crate) struct Analysis {
    pub context: Context,
    pub checked: Checked,
    pub graph: Graph,
    pub outer_guards: OuterGuards,
    /// The instances that the stack file declares, as far as it tells before anything runs.
    pub known_instances: BTreeSet<StageAddress>,
}

/// For a folder with no stack file: the guards of the stacks that use it as a module.
#[derive(Clone, Default)]
pub(crate) struct OuterGuards {
    /// The error that a destroy gets.
    pub prevent_destroy: Option<Diagnostic>,
    pub protected_environment: Option<String>,
}

impl Analysis {
    pub(crate) fn stack(&self) -> &Stack {
        self.context.stack()
    }

    /// The arguments of the stage at `node`, as far as they are known before anything runs.
    pub(crate) fn config(&self, node: NodeId) -> Option<&StageConfig> {
        self.checked.stage_of(self.graph.address(node))
    }

    /// Whether the stack file alone says that the stage at `node` has no instance.
    pub(crate) fn is_switched_off(&self, node: NodeId) -> bool {
        let has_no_instance = |stage: StageAddress| {
            let first = self.known_instances.range(&stage..).next();
            first.is_none_or(|instance| instance.block() != stage.block())
        };
        self.graph.declares_a_stage(node)
            && self.graph.stage(node).is_some_and(has_no_instance)
            && !self.graph.reads_keys_at_run_time(node)
    }
    pub(crate) fn protected_environment(&self) -> Option<&str> {
        let own = self
            .context
            .is_protected()
            .then(|| self.context.environment());
        own.or(self.outer_guards.protected_environment.as_deref())
    }
}

//! One stage instance, with its arguments evaluated and all that its job needs to know.

use std::sync::Arc;

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::{Block, BlockAddress, StageAddress, StageConfig};
use stack_hcl_parse::syntax::Diagnostic;

use crate::graph::NodeId;
use crate::kinds;
use crate::kinds::handle::Handle;
use crate::kinds::kind::Traits;
use crate::kinds::situation::Situation;
use crate::ledger::Record;
use crate::plan::Goal;
use crate::run::context::run::Run;
use crate::run::job::values::Upstream;
use crate::step::Step;

pub(crate) struct StageRun {
    pub run: Arc<Run>,
    pub node: NodeId,
    pub step: Step,
    pub config: StageConfig,
    pub goal: Goal,
    pub situation: Situation,
    pub upstream: Upstream,
    /// The outputs of the stages whose states it reads, or may: those in `depends_on`.
    pub earlier_outputs: Value,
    pub each: Option<Value>,
    /// How many of its rounds this run has begun.
    pub rounds: usize,
}

impl StageRun {
    pub(crate) fn address(&self) -> &StageAddress {
        &self.config.address
    }

    pub(crate) fn traits(&self) -> &'static Traits {
        kinds::traits(self.address().kind)
    }

    pub(crate) fn record(&self) -> Option<Record> {
        self.run.records.get(self.address())
    }

    pub(crate) fn driver(&self, step: Step) -> Handle {
        (self.run.drivers)(step, &self.config, self.situation.clone())
    }

    /// Its step, with its `timeout` counted from now.
    pub(crate) fn timed_step(&self) -> Step {
        self.step.with_deadline(self.config.timeout)
    }

    pub(crate) fn is_interleaved(&self) -> bool {
        self.run.graph()[self.node].is_interleaved()
    }

    /// Whether a plan that was made before its job began can stand in for its own.
    pub(crate) fn can_use_an_earlier_plan(&self) -> bool {
        self.config.timeout.is_none()
            && !self.is_interleaved()
            && self.run.records.stored_name(self.address()) == *self.address()
    }

    /// Whether a pending stage before it may yet write a file.
    pub(crate) fn awaits_files(&self) -> bool {
        let mut effects = self.situation.pending.iter().map(|it| &it.effects);
        effects.any(|it| it.runs_a_command || !it.files.is_empty())
    }

    /// An error that points at the stage's block.
    pub(crate) fn error(&self, message: String) -> Diagnostic {
        Diagnostic::error(message).at(&self.config.span, "")
    }

    /// The block that declares or removes `stage`.
    pub(crate) fn block_of(&self, stage: &StageAddress) -> Option<&Block> {
        let stack = self.run.analysis.stack();
        let removal = || stack.block(&BlockAddress::Removed(stage.kind, stage.name.clone()));
        stack.block(&stage.block()).or_else(removal)
    }
}

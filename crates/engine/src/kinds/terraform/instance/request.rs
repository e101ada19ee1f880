//! A stage instance, and what the run asks of it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use stack_hcl_parse::eval::{Value, View};
use stack_hcl_parse::stack::{StageConfig, TerraformConfig};

use crate::kinds::situation::Situation;
use crate::step::Step;
use crate::system::env_changes::EnvChanges;

pub(crate) struct Request {
    pub step: Step,
    pub common: StageConfig,
    pub config: TerraformConfig,
    pub situation: Situation,
    /// There is no stack file.
    pub implicit: bool,
    /// Terraform's own environment variables count as usual.
    pub passthrough: bool,
    pub stack_file: Option<PathBuf>,
    pub other_states: OtherStates,
    /// Set for a speculative plan: the inputs that may yet prove wrong.
    pub guessed_inputs: Option<BTreeSet<String>>,
}

/// The local state files of other stage names, from the module's folder.
#[derive(Clone, Debug, Default)]
pub(crate) struct OtherStates {
    /// The files of the names that `moved` blocks say it had.
    pub(crate) former: Vec<PathBuf>,
    /// The files that other stages with the same source use.
    pub(crate) taken: BTreeSet<PathBuf>,
}

impl Request {
    pub(super) fn gate_arguments(&self) -> Vec<Value> {
        let gates = self.common.arguments.get("gate");
        match gates.as_ref().map(Value::expose) {
            Some(View::Sequence(gates)) => gates.to_vec(),
            _ => Vec::new(),
        }
    }

    pub(crate) fn env_of_gate(&self, index: usize) -> EnvChanges {
        let gate = self.config.gates.get(index);
        let is_known = gate.is_some_and(|gate| gate.env.known().is_some());
        let arguments = self.gate_arguments();
        let arguments = arguments.get(index).filter(|_| is_known);
        arguments.map(EnvChanges::of).unwrap_or_default()
    }

    pub(crate) fn env_of_all_gates(&self) -> EnvChanges {
        let mut all = EnvChanges::default();
        (0..self.config.gates.len()).for_each(|index| all.extend(self.env_of_gate(index)));
        all
    }
}

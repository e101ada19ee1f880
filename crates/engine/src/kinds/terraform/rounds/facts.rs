//! All that a decision may depend on, apart from the last plan.

use std::collections::{BTreeMap, BTreeSet};

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::terraform::{GivenProvider, InstanceAddress, ModuleTree, NodeId, NodeSet};

use super::gates::gate::Gate;
use super::gates::links;
use crate::graph::{Export, LateLinks};
use crate::kinds::terraform::formats::moves;
use crate::kinds::terraform::formats::state::{self, Object, State, StoredBlock};
use crate::plan::Location;

#[derive(Clone, Copy)]
pub(crate) struct Facts<'a> {
    pub tree: &'a ModuleTree,
    pub gates: &'a [Gate],
    pub state: &'a State,
    pub scope: &'a Scope,
    pub history: &'a History,
}

/// What the run asks of the stage, and what it cannot tell the stage yet.
#[derive(Default)]
pub(crate) struct Scope {
    pub preview: bool,
    /// A stage is applied in parts when another stage both reads from it and is read by it. This is
    /// set for each part but the last: what other stages read from it.
    pub early: Option<Vec<Export>>,
    /// Set for a later part in a teardown: only what depends on these is destroyed.
    pub destroy_only: Option<LateLinks>,
    /// In a preview, the earlier stages whose changes are still to be applied.
    pub waits_for: Vec<String>,
    pub unknown_inputs: Vec<UnknownInput>,
    pub pending_reads: Vec<PendingRead>,
    /// Set for a speculative plan: the inputs that may yet prove wrong.
    pub guessed_inputs: Option<BTreeSet<String>>,
    /// The blocks of the stack that each `gate` block waits for, by its position.
    pub gate_waits: BTreeMap<usize, Vec<String>>,
    /// The positions of the `gate` blocks whose `env` is unknown.
    pub gates_without_env: BTreeSet<usize>,
}

/// An input that is unknown, wholly or in part.
pub(crate) struct UnknownInput {
    pub name: String,
    pub value: Value,
    pub location: Option<Location>,
    /// The blocks of the stack that it comes from.
    pub waits_for: Vec<String>,
}

/// What to call an input: `var.x`, or `provider.aws` for the one that configures that provider.
pub(crate) fn input_label(name: &str) -> String {
    GivenProvider::label_of_variable(name).unwrap_or_else(|| format!("var.{name}"))
}

/// A block that reads what earlier stages have yet to change. A scratch copy reads it as it will be.
#[derive(Clone)]
pub(crate) struct PendingRead {
    pub node: NodeId,
    pub source: Source,
    /// The blocks whose own expressions get no value from it, or an unknown one.
    pub unknown_in: NodeSet,
    pub waits_for: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Source {
    State,
    File,
}

/// What this run has done to the stage so far.
#[derive(Default)]
pub(crate) struct History {
    pub rounds: usize,
    pub applied: BTreeSet<InstanceAddress>,
    pub stale: Option<Stale>,
}

/// What the untargeted round may have got wrong, so that the module is planned once more.
pub(crate) struct Stale {
    /// The data sources that it read before it changed what they look at.
    pub data: NodeSet,
    /// The users of the gates under which it replaced something. Their server may be empty now.
    pub users: NodeSet,
    /// The state that it left.
    pub state: State,
}

impl Facts<'_> {
    /// `seeds` and all that depends on them, by reference or through a gate.
    pub(crate) fn behind(self, seeds: impl IntoIterator<Item = NodeId>) -> NodeSet {
        links::behind(self.tree, self.gates, seeds)
    }

    /// Whether the block that `address` belongs to after any moves is among `nodes`.
    pub(crate) fn is_among(self, address: &InstanceAddress, nodes: &NodeSet) -> bool {
        moves::block_of(self.tree, address).is_some_and(|node| nodes.contains(&node))
    }

    pub(crate) fn block_belongs_to(self, block: &StoredBlock<'_>, nodes: &NodeSet) -> bool {
        (block.objects.first()).is_some_and(|object| self.belongs_to(object, nodes))
    }

    /// Whether the object's block or its provider is among `nodes`.
    pub(crate) fn belongs_to(self, object: &Object, nodes: &NodeSet) -> bool {
        let provider = self.tree.provider_in_state(&object.provider);
        self.is_among(&object.address, nodes) || provider.is_some_and(|it| nodes.contains(&it))
    }
}

/// The providers of the undeclared resources. They can be gates though no block uses them.
pub(crate) fn providers_of_undeclared(tree: &ModuleTree, state: &State) -> NodeSet {
    let is_undeclared = |object: &&Object| moves::block_of(tree, &object.address).is_none();
    state::providers(tree, state.managed().filter(is_undeclared))
}

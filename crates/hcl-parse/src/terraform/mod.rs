//! A Terraform module tree as a graph of references.

mod address;
mod engine;
mod graph;
mod node;
mod rewrite;
mod scratch;
mod source;
mod unknowns;
mod values;

pub use address::{AddressError, InstanceAddress, InstanceKey, Mode, ModuleStep, ResourceStep};
pub use engine::Engine;
pub use graph::file_names::FileName;
pub use graph::interface::{ModuleBackend, Move, RootOutput, RootVariable};
#[doc(hidden)]
pub use graph::origins::Origins;
pub use graph::tree::ModuleTree;
pub use node::{Edge, Module, ModuleId, Node, NodeId, NodeKind, NodeSet, Role};
#[doc(hidden)]
pub use rewrite::{NextOutputs, Rewrite, STATE_ARGUMENTS, StateRead};
pub use scratch::scratch_root;
#[doc(hidden)]
pub use scratch::scratch_root_from;
pub(crate) use source::folder::is_configuration_file;
pub use source::folder::{LOCK_FILE, OVERRIDE_FILE};
pub use unknowns::analysis::{Foresight, RootValues};
pub use unknowns::shape::{Confidence, Unknown};
#[doc(hidden)]
pub use values::arguments::ArgumentReads;
#[doc(hidden)]
pub use values::evaluate::ModuleValues;
#[doc(hidden)]
pub use values::seen::Reads;

#[cfg(test)]
mod tests;

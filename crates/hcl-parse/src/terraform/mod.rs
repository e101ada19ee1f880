//! A Terraform module tree as a graph of references.

mod additions;
mod address;
mod engine;
mod graph;
mod node;
mod outline;
mod rewrite;
mod scratch;
mod source;
mod unknowns;
mod values;

#[doc(hidden)]
pub use additions::given::{Additions, GeneratedFile, GivenProvider};
pub(crate) use additions::matching::Need;
pub use address::{AddressError, InstanceAddress, InstanceKey, Mode, ModuleStep, ResourceStep};
pub use engine::Engine;
pub use graph::file_names::FileName;
pub(crate) use graph::interface::names_a_state;
pub use graph::interface::{ModuleBackend, Move, RootOutput, RootVariable};
#[doc(hidden)]
pub use graph::origins::Origins;
pub use graph::tree::ModuleTree;
pub use node::{Edge, Module, ModuleId, Node, NodeId, NodeKind, NodeSet, Role};
pub(crate) use outline::parts::Outline;
#[doc(hidden)]
pub use rewrite::{NextOutputs, Rewrite, STATE_ARGUMENTS, StateRead};
pub(crate) use scratch::SCRATCH_FILE;
pub use scratch::scratch_root;
#[doc(hidden)]
pub use scratch::scratch_root_from;
#[doc(hidden)]
pub use source::added::AddedFile;
pub(crate) use source::added::{PROVIDERS_FILE, PROVIDERS_OVERRIDE_FILE};
pub(crate) use source::folder::is_configuration_file;
pub use source::folder::{LOCK_FILE, OVERRIDE_FILE};
#[doc(hidden)]
pub use source::manifest::{DATA_DIR, real_path};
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

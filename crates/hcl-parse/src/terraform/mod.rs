//! A Terraform module tree as a graph of references.

mod address;
mod body;
mod build;
mod engine;
mod folder;
mod foresight;
mod interface;
mod json;
mod json_body;
mod link;
mod manifest;
mod node;
mod paths;
mod providers;
mod scratch;
mod tree;
mod uses;
mod values;

pub use address::{AddressError, InstanceAddress, InstanceKey, Mode, ModuleStep, ResourceStep};
pub use engine::Engine;
pub use folder::{LOCK_FILE, OVERRIDE_FILE};
pub use foresight::{Confidence, Foresight, RootValues, Unknown};
pub use interface::{ModuleBackend, Move, RootOutput, RootVariable};
pub use node::{Edge, Module, ModuleId, Node, NodeId, NodeKind, NodeSet, Role};
pub use paths::FileName;
pub use scratch::scratch_root;
pub use tree::ModuleTree;
#[doc(hidden)]
pub use values::{ModuleValues, Reads};

#[cfg(test)]
mod tests;

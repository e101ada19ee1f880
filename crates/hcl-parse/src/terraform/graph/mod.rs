//! Builds the graph of a module tree, and answers questions about it.

mod build;
pub(super) mod file_names;
pub(super) mod interface;
mod link;
pub(super) mod origins;
mod providers;
pub(super) mod root;
mod search;
pub(super) mod tree;

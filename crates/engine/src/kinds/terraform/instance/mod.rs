//! One stage instance: what the run asks of it, its module, its inputs and its engine.

pub(super) mod engine;
pub(super) mod given;
pub(super) mod inputs;
pub(super) mod install;
pub(super) mod loose_inputs;
pub(super) mod memory;
pub(super) mod module;
pub(super) mod pending_reads;
mod registry;
pub(super) mod request;
pub(super) mod source;
pub(super) mod var_files;

//! Where a stage instance keeps its state, and where it may have left one.

pub(crate) mod direct;
pub(super) mod env_vars;
pub(super) mod given_backend;
pub(super) mod identity;
pub(super) mod initialised;
pub(super) mod names;
pub(super) mod origin;
pub(super) mod storage;
mod workspace;

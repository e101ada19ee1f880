//! Where a stage instance keeps its state, and where it may have left one.

pub(crate) mod env_vars;
pub(crate) mod initialised;
pub(crate) mod origin;
pub(crate) mod storage;
pub(crate) mod workspace;

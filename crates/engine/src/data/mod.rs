//! Data sources: read afresh on each run, and never stored.

pub(crate) mod command;
pub(crate) mod kubernetes;
pub(crate) mod terraform_state;
pub(crate) mod tunnel;
pub(crate) mod vault;

//! Data sources and tunnels. Each run reads or opens them afresh, and stores nothing of them.

pub(crate) mod command;
pub(crate) mod kubernetes;
pub(crate) mod source;
pub(crate) mod terraform_state;
pub(crate) mod tunnel;
pub(crate) mod vault;

//! Keeps sensitive values out of plans, logs and the ledger.

pub(crate) mod backend;
pub(crate) mod redact;
pub(crate) mod sensitivity;

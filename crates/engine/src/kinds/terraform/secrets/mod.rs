//! Keeps sensitive values out of plans, logs and the ledger.

pub(super) mod backend;
pub(super) mod document;
pub(super) mod redact;
pub(super) mod sensitivity;

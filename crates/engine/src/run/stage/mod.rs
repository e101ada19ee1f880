//! The jobs of one stage instance: read it, plan it, look for drift, apply it, or forget it.

mod apply;
mod drift;
pub(super) mod expand;
mod fingerprint;
pub(super) mod instance;
pub(super) mod jobs;
mod place;
mod plan;
pub(super) mod policy;
mod record;
mod rival;
pub(super) mod speculative;

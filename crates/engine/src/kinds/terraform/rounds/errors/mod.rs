//! Tells an error that an earlier round may cure from a mistake in the module.

mod classify;
mod readings;

pub(super) use classify::{Verdict, classify};
pub(crate) use readings::PlanError;

//! Tells an error that an earlier round may cure from a mistake in the module.

mod classify;
mod old_files;
mod readings;

pub(super) use classify::{Verdict, classify};
pub(super) use old_files::old_files;
pub(crate) use readings::PlanError;

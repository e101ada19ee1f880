//! What the engine writes, as plain data: plans, states, diagnostics and addresses.

pub(super) mod json;
pub(super) mod moves;
pub(super) mod outcome;
pub(super) mod plan_archive;
pub(super) mod plan_file;
pub(super) mod problem;
pub(super) mod state;
pub(super) mod tfplan;

#[cfg(test)]
mod tests;

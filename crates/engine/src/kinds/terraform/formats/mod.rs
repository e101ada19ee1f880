//! What the engine writes, as plain data: plans, states, diagnostics and addresses.

pub(crate) mod moves;
pub(crate) mod plan_file;
pub(crate) mod problem;
pub(crate) mod state;

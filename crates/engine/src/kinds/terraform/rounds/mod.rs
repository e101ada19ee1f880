//! Decides what is applied before what, inside one Terraform root.
//!
//! Nothing here starts a process or waits. The caller gathers `Facts`, runs the plan that a
//! `TrialPlan` asks for, and does what `next::decide` or the functions of `destroy` answer.

mod contents;
pub(super) mod dependencies;
pub(super) mod destroy;
pub(super) mod errors;
pub(super) mod facts;
mod gates;
pub(super) mod next;
mod prediction;
pub(super) mod targets;
pub(super) mod trial;
pub(super) mod triggers;
pub(super) mod wait;

pub(crate) use gates::find::gates;
pub(crate) use gates::gate::Gate;
pub(crate) use gates::links::behind;
pub(crate) use gates::providers::provider_nodes;
pub use prediction::causes::{CauseReport, SharedReason};
pub(crate) use prediction::predict::predict;
pub(crate) use prediction::report::explain;
pub use prediction::report::{ChainStep, GateReport, StageRounds};

#[cfg(test)]
mod tests;

//! What has to be applied before what, inside one Terraform root, from its source alone.

pub(crate) mod contents;
pub(crate) mod errors;
pub(crate) mod gates;
pub(crate) mod prediction;
pub(crate) mod reads;
pub(crate) mod stale;
mod targets;
pub(crate) mod triggers;

pub(crate) use gates::gate::{Gate, gates, reason};
pub(crate) use gates::links::behind;
pub(crate) use prediction::predict::predict;
pub(crate) use prediction::report::explain;
pub use prediction::report::{ChainStep, GateReport, StageRounds};
pub(crate) use targets::frontier;

#[cfg(test)]
mod tests;

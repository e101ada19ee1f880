//! What has to be applied before what, inside one Terraform root, from its source alone.

mod declared;
mod forecast;
mod frontier;
mod gate;
mod implicit;
mod links;
mod predict;
mod providers;
mod report;
mod targets;

pub(crate) use frontier::frontier;
pub(crate) use gate::{Gate, gates, reason};
pub(crate) use links::behind;
pub(crate) use predict::predict;
pub(crate) use report::explain;
pub use report::{ChainStep, GateReport, StageRounds};

#[cfg(test)]
mod tests;

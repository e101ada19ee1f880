//! Plans, and what an approval of one covers.

mod approval;
pub(crate) mod comparable;
mod diff;
mod digest;
mod drift;
mod facts;
mod mask;
mod model;

pub(crate) use approval::{Approved, ApprovedStage};
pub(crate) use diff::diff;
pub(crate) use drift::DriftCheck;
pub use drift::StageDrift;
pub(crate) use facts::{Coverage, PlannedValue, SavedPlanProgress, StateVersion};
pub use model::*;

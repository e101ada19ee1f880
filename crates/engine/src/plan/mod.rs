//! Plans, and what an approval of one covers.

mod approval;
pub(crate) mod comparable;
mod diff;
mod digest;
mod document;
mod drift;
mod effects;
mod facts;
mod footprint;
mod mask;
mod model;

pub(crate) use approval::{Approved, ApprovedStage};
pub(crate) use diff::{diff, omitted};
pub(crate) use document::{Document, Format, Sends, masked_json};
pub(crate) use drift::DriftCheck;
pub use drift::StageDrift;
pub(crate) use effects::{Effects, NextState, PendingStage, StateName};
pub(crate) use facts::{Coverage, PlannedValue, SavedPlanProgress, StateVersion};
pub(crate) use footprint::{Definition, Footprint, ObjectId};
pub use model::*;

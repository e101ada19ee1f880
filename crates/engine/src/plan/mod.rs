//! Plans, and what an approval of one covers.

mod approval;
mod diff;
mod digest;
mod drift;
mod mask;
mod model;
pub(crate) mod portable;
mod terms;

pub(crate) use approval::{Bounds, StageBounds};
pub(crate) use diff::diff;
pub(crate) use drift::Findings;
pub use drift::StageDrift;
pub use model::*;
pub(crate) use terms::{PlannedValue, Progress, StateVersion};

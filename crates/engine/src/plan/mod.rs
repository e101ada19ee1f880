//! Plans, and what an approval of one covers.

mod bounds;
mod diff;
mod drift;
mod mask;
mod model;
pub(crate) mod portable;
mod shown;
mod terms;

pub(crate) use bounds::{Bounds, StageBounds};
pub(crate) use diff::diff;
pub(crate) use drift::Findings;
pub use drift::{Drift, DriftKind, StageDrift};
pub use model::*;
pub(crate) use terms::{PlannedValue, Progress, StateVersion, Terms};

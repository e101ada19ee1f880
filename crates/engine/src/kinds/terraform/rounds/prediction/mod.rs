//! Predicts the rounds of a first apply from the source, for `stack rounds` and for previews.

pub(super) mod causes;
mod definitions;
mod forecast;
pub(super) mod layers;
mod notes;
mod obstacle;
pub(super) mod predict;
pub(super) mod report;
mod spelling;
mod teardown;

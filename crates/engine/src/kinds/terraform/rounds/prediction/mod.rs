//! Predicts the rounds of a first apply from the source, for `stack rounds` and for previews.

mod forecast;
pub(super) mod layers;
pub(super) mod predict;
pub(super) mod report;
mod spelling;

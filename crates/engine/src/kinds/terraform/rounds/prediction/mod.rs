//! Predicts the rounds of a first apply from the source, for `stack rounds` and for previews.

pub(crate) mod forecast;
pub(crate) mod predict;
pub(crate) mod report;
pub(crate) mod spelling;

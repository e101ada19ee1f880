//! One piece of a run's work, what it is given, and what it gives back.

pub(super) mod approver;
pub(super) mod carryover;
pub(super) mod mode;
pub(super) mod removed_first;
pub(super) mod result;
pub(super) mod values;

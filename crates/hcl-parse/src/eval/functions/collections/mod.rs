//! The functions on lists, maps and sets.

pub(super) mod list;
pub(super) mod map;
pub(super) mod set;

//! The functions on strings.

pub(super) mod format;
pub(super) mod pattern;
pub(super) mod string;

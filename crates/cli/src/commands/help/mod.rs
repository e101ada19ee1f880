//! What `stack` prints about itself: help and usage errors, shell completions and the man page.

pub(crate) mod advice;
pub(crate) mod completions;
pub(crate) mod man_page;
pub(crate) mod usage;

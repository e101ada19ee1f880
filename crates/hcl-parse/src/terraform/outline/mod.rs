//! What a module's source alone says of its outputs' types, and of the values that it would refuse.
//!
//! It must hold in every run, so nothing is taken from a resource or a file. `values/` makes the
//! best guess for one run instead.

mod evaluation;
mod outputs;
pub(super) mod parts;
mod validation;

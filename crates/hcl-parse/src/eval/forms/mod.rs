//! How each form of expression is evaluated. Expressions nest, so these are methods of the one
//! `Evaluator`, and they call back into it for their parts.

pub(super) mod access;
mod call;
pub(super) mod iteration;
mod operators;
pub(super) mod template;
mod typing;
pub(crate) mod unknown_files;

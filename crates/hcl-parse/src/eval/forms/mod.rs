//! How each form of expression is evaluated. Expressions nest, so these are methods of the one
//! `Evaluator`, and they call back into it for their parts.

mod access;
mod call;
mod iteration;
mod operators;
mod template;
pub(crate) mod unknown_files;

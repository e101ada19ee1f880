//! Values that may be unknown or sensitive, and the evaluator.

mod budget;
mod constraint;
mod evaluator;
mod forms;
mod functions;
mod json;
mod limits;
mod references;
mod scope;
mod values;
mod yaml;

pub(crate) use budget::Budget;
pub use constraint::Constraint;
pub(crate) use constraint::Misfit;
pub use evaluator::{evaluate, evaluate_constant};
#[doc(hidden)]
pub use forms::iteration::Loop;
#[doc(hidden)]
pub use forms::template::pieces::{Piece, template_pieces};
pub(crate) use forms::unknown_files::ANY_FILE;
#[doc(hidden)]
pub use forms::unknown_files::may_read_files;
pub(crate) use functions::signatures;
pub(crate) use references::{
    Operators, as_variable, file_arguments, file_paths, parts_behind, template_references,
};
pub use references::{Step, Traversal, references};
pub use scope::Scope;
#[doc(hidden)]
pub use scope::Typing;
pub(crate) use values::merge::{Marks, deep_merge};
pub(crate) use values::quote::read_escape;
pub use values::quote::{object_key, quote};
pub use values::{Number, Type, Value, View};
pub use yaml::yaml_decode;

#[cfg(test)]
mod tests;

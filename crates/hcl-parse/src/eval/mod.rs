//! Values that may be unknown or sensitive, and the evaluator.

mod access;
mod allowance;
mod call;
mod constraint;
mod convert;
mod evaluator;
mod functions;
mod iteration;
mod json;
mod limits;
mod number;
mod operators;
mod references;
mod render;
mod set_order;
mod template;
mod types;
mod unify;
mod unknown_files;
mod value;
mod yaml;

pub(crate) use allowance::Allowance;
pub use constraint::Constraint;
pub use evaluator::{evaluate, evaluate_constant};
pub use number::Number;
pub(crate) use references::template_references;
pub use references::{Step, Traversal, references};
pub use render::{object_key, quote};
pub use types::Type;
pub(crate) use unknown_files::ANY_FILE;
#[doc(hidden)]
pub use unknown_files::may_read_files;
pub use value::{Value, View};
pub use yaml::yaml_decode;

use crate::syntax::Diagnostic;

/// What the names in an expression stand for.
pub trait Scope {
    /// Resolves a traversal's root and as many steps as it likes: the value, and the number of
    /// steps used.
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic>;

    /// A variable of the process's environment, for `env()`.
    fn env(&self, name: &str) -> Option<String>;

    /// Told of each path that a file function looks at. Where that is a choice of files, or is not
    /// known yet, the path ends in a glob: `/**` may be any file.
    fn note_file(&self, _path: &std::path::Path) {}

    /// Told of each template that is not wholly known, with NUL for each part that is not.
    #[doc(hidden)]
    fn note_partial_text(&self, _text: &str) {}

    /// For another tool's expressions: the folder in which that tool runs. Paths then start there,
    /// and a function that only that tool has gives an unknown value.
    #[doc(hidden)]
    fn tools_dir(&self) -> Option<&std::path::Path> {
        None
    }

    /// Whether `env()` is allowed. Where it is not, a call is an error and never gives its default.
    fn has_env(&self) -> bool {
        true
    }

    /// Whether `env()` gives this variable as a sensitive value.
    fn env_is_secret(&self, _name: &str) -> bool {
        false
    }

    /// Whether `env()` without a default gives an unknown string for a variable that is not set.
    /// A check that runs with no credentials wants this.
    fn unset_env_is_unknown(&self) -> bool {
        false
    }
}

#[cfg(test)]
mod tests;

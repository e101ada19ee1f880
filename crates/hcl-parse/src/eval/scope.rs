//! What the evaluator asks of its caller.

use super::references::Traversal;
use super::values::Value;
use crate::syntax::Diagnostic;

/// How much an unknown value says of its type.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Typing {
    /// As in a run.
    Plain,
    /// All that the source shows. What it shows may be null has no type, since null fits any.
    Sure,
    /// All that the source shows, as if nothing were null.
    UnlessNull,
}

/// What the names in an expression stand for.
pub trait Scope {
    /// Resolves a traversal's root and as many steps as it likes: the value, and the number of
    /// steps used.
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic>;

    /// The value of an environment variable, for `env()`.
    fn env(&self, name: &str) -> Option<String>;

    /// Called with each path that a file function looks at. If the function chooses among files, or
    /// the path is not known yet, the path ends in a glob. `/**` stands for any file.
    fn note_file(&self, _path: &std::path::Path) {}

    /// Called with the text of each template that is not wholly known. NUL stands for each unknown
    /// part.
    #[doc(hidden)]
    fn note_partial_text(&self, _text: &str) {}

    /// If the expressions belong to another tool, the folder in which that tool runs. Paths then
    /// start there, and a function that only that tool has gives an unknown value.
    #[doc(hidden)]
    fn tools_dir(&self) -> Option<&std::path::Path> {
        None
    }

    #[doc(hidden)]
    fn typing(&self) -> Typing {
        Typing::Plain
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

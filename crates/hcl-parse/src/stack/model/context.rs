//! A stack in one environment, with its variables resolved.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::stack::Stack;
use crate::eval::{Typing, Value};
use crate::stack::address::BlockAddress;
use crate::syntax::Diagnostics;

/// What the command line and the environment variables say.
#[derive(Clone, Default)]
pub struct Assignments {
    /// If `None`, `STACK_ENV` in `process_env` counts.
    pub environment: Option<String>,
    pub process_env: BTreeMap<String, String>,
    pub var_files: Vec<PathBuf>,
    /// Each is `NAME=VALUE`.
    pub vars: Vec<String>,
}

impl Assignments {
    pub(crate) fn chosen_environment(&self) -> Option<&str> {
        let inherited = self
            .process_env
            .get("STACK_ENV")
            .filter(|name| !name.is_empty());
        self.environment.as_ref().or(inherited).map(String::as_str)
    }
}

// Any value may be a secret.
impl fmt::Debug for Assignments {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Assignments")
            .field("environment", &self.environment)
            .finish_non_exhaustive()
    }
}

/// The values of the blocks that have been evaluated or run so far.
pub trait Results {
    /// For a stage with `for_each`, an object by key; for one with `enabled = false`, null.
    fn value(&self, block: &BlockAddress) -> Value;

    #[doc(hidden)]
    fn typing(&self) -> Typing {
        Typing::Plain
    }
}

/// A block that is not in the map is unknown.
impl Results for BTreeMap<BlockAddress, Value> {
    fn value(&self, block: &BlockAddress) -> Value {
        self.get(block).cloned().unwrap_or_else(Value::unknown)
    }
}

#[derive(Clone)]
pub struct Context {
    pub(crate) stack: Arc<Stack>,
    pub(crate) environment: String,
    /// This context stands for every environment that a glob matches, so the name is unknown.
    pub(crate) any_of_glob: bool,
    /// Nothing will be run, so a value that was not given is unknown.
    pub(crate) only_checking: bool,
    /// The variables that have no value, if that is left for the command to judge.
    pub(crate) missing: Option<BTreeSet<String>>,
    /// The variables that are left to their defaults, which a run may replace.
    pub(crate) defaulted: BTreeSet<String>,
    /// Those of the command line.
    pub(crate) var_files: Vec<PathBuf>,
    pub(crate) protected: bool,
    pub(crate) variables: BTreeMap<String, Value>,
    pub(crate) process_env: BTreeMap<String, String>,
    pub(crate) warnings: Diagnostics,
    pub(crate) given: BTreeSet<String>,
    pub(crate) files_read: Arc<Mutex<BTreeSet<PathBuf>>>,
}

impl Context {
    pub fn stack(&self) -> &Arc<Stack> {
        &self.stack
    }

    pub fn environment(&self) -> &str {
        &self.environment
    }

    pub fn is_protected(&self) -> bool {
        self.protected
    }

    /// The value of each variable. One that only a `passthrough` stage's module declares is here
    /// only if it was given.
    pub fn variables(&self) -> &BTreeMap<String, Value> {
        &self.variables
    }

    /// The variables whose values come from outside the stack file.
    pub fn given_variables(&self) -> &BTreeSet<String> {
        &self.given
    }

    /// The same context with a variable marked sensitive, for finding out where its value goes.
    #[doc(hidden)]
    pub fn with_sensitive(&self, name: &str) -> Self {
        let mut marked = self.clone();
        let variable = marked.variables.entry(name.to_owned());
        variable.and_modify(|value| *value = value.clone().sensitive());
        marked
    }

    /// The same context with no variable known, for finding out what any run of it might do.
    #[doc(hidden)]
    pub fn with_unknown_variables(mut self) -> Self {
        self.variables
            .values_mut()
            .for_each(|value| *value = Value::unknown());
        self
    }

    /// The value of an environment variable.
    pub fn env(&self, name: &str) -> Option<&str> {
        self.process_env.get(name).map(String::as_str)
    }

    /// What file functions have looked at since this was last emptied.
    pub(crate) fn files_read(&self) -> MutexGuard<'_, BTreeSet<PathBuf>> {
        self.files_read
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("environment", &self.environment)
            .finish_non_exhaustive()
    }
}

/// Whether `STACK_SECRET_ENV` lists the environment variable `name`.
pub(crate) fn is_secret(env: &BTreeMap<String, String>, name: &str) -> bool {
    env.get("STACK_SECRET_ENV")
        .is_some_and(|names| names.split(',').any(|one| one.trim() == name))
}

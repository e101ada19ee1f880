//! A stack in one environment, with its variables resolved.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::configure::{Mode, Reader};
use super::{
    Block, BlockAddress, DataConfig, Environment, Instance, Instances, Stack, StageConfig,
    TunnelConfig, environment, variables,
};
use crate::eval::Value;
use crate::syntax::{Diagnostic, Diagnostics};

/// What the command line and the process's environment say.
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
    fn chosen_environment(&self) -> Option<&str> {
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

/// What the blocks that were evaluated or run so far came to.
pub trait Results {
    /// For a stage with `for_each`, an object by key; for one with `enabled = false`, null.
    fn value(&self, block: &BlockAddress) -> Value;
}

/// A block that is not in the map is unknown.
impl Results for BTreeMap<BlockAddress, Value> {
    fn value(&self, block: &BlockAddress) -> Value {
        self.get(block).cloned().unwrap_or_else(Value::unknown)
    }
}

#[derive(Clone)]
pub struct Context {
    stack: Arc<Stack>,
    environment: String,
    /// Stands for every environment that a glob matches, so the name is unknown.
    pub(super) any_of_glob: bool,
    /// Nothing will be run, so a value that was not given is unknown.
    pub(super) only_checking: bool,
    pub(super) protected: bool,
    pub(super) variables: BTreeMap<String, Value>,
    pub(super) process_env: BTreeMap<String, String>,
    pub(super) warnings: Diagnostics,
    given: BTreeSet<String>,
    files_read: Arc<Mutex<BTreeSet<PathBuf>>>,
}

impl Context {
    /// Warnings are kept for [`Context::check`].
    pub fn new(stack: Arc<Stack>, assignments: &Assignments) -> Result<Context, Diagnostics> {
        let name = assignments.chosen_environment();
        let declared = environment::choose(&stack.environments, name)?;
        let mut problems = Diagnostics::new();
        let given = variables::given(&stack, assignments, &mut problems);
        let mut context = Self::blank(&stack, name, assignments);
        variables::resolve(&mut context, declared, &given, &mut problems);
        if problems.has_errors() {
            return Err(problems);
        }
        Ok(Self {
            warnings: problems,
            given: given.names(),
            ..context
        })
    }

    /// One context for each environment to check. A variable with no value is unknown.
    pub fn for_checking(
        stack: Arc<Stack>,
        assignments: &Assignments,
    ) -> (Vec<Context>, Diagnostics) {
        let mut problems = Diagnostics::new();
        let name = assignments.chosen_environment();
        let environments: Vec<Option<&Environment>> =
            if name.is_none() && !stack.environments.is_empty() {
                stack.environments.iter().map(Some).collect()
            } else {
                problems
                    .keep(environment::choose(&stack.environments, name))
                    .into_iter()
                    .collect()
            };
        let given = variables::given(&stack, assignments, &mut problems);
        let mut found = Vec::new();
        let contexts = environments.into_iter().map(|declared| {
            let mut context = Self::blank(
                &stack,
                name.or(declared.map(Environment::pattern)),
                assignments,
            );
            context.only_checking = true;
            context.any_of_glob = name.is_none() && declared.is_some_and(Environment::is_glob);
            let mut own = Diagnostics::new();
            variables::resolve(&mut context, declared, &given, &mut own);
            found.push((context.environment.clone(), own));
            context
        });
        let contexts = contexts.collect();
        problems.extend(super::across_environments(found));
        (contexts, problems)
    }

    fn blank(stack: &Arc<Stack>, environment: Option<&str>, assignments: &Assignments) -> Self {
        Self {
            stack: Arc::clone(stack),
            environment: environment.unwrap_or(environment::DEFAULT).to_owned(),
            any_of_glob: false,
            only_checking: false,
            protected: false,
            variables: BTreeMap::new(),
            process_env: assignments.process_env.clone(),
            warnings: Diagnostics::new(),
            given: BTreeSet::new(),
            files_read: Arc::default(),
        }
    }

    pub fn stack(&self) -> &Arc<Stack> {
        &self.stack
    }

    pub fn environment(&self) -> &str {
        &self.environment
    }

    pub fn is_protected(&self) -> bool {
        self.protected
    }

    /// Of those that only a `passthrough` stage's module declares, just the ones that were given.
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

    /// A variable of the process's environment.
    pub fn env(&self, name: &str) -> Option<&str> {
        self.process_env.get(name).map(String::as_str)
    }

    /// What file functions have looked at since this was last emptied.
    pub(super) fn files_read(&self) -> MutexGuard<'_, BTreeSet<PathBuf>> {
        self.files_read
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// The value of a local, an output or a cluster.
    pub fn value(&self, block: &Block, results: &dyn Results) -> Result<Value, Diagnostics> {
        Reader::new(self, results, Mode::Run).run(|reader| reader.value(block))
    }

    /// What `for_each` and `enabled` make of a stage or a `removed` block.
    pub fn instances(
        &self,
        block: &Block,
        results: &dyn Results,
    ) -> Result<Instances, Diagnostics> {
        Reader::new(self, results, Mode::Run).run(|reader| reader.instances(block))
    }

    pub fn stage(
        &self,
        block: &Block,
        instance: &Instance,
        results: &dyn Results,
    ) -> Result<StageConfig, Diagnostics> {
        Reader::new(self, results, Mode::Run)
            .within(instance)
            .run(|reader| reader.stage(block, instance))
    }

    pub fn tunnel(
        &self,
        block: &Block,
        results: &dyn Results,
    ) -> Result<TunnelConfig, Diagnostics> {
        Reader::new(self, results, Mode::Run).run(|reader| reader.tunnel(block))
    }

    pub fn data(&self, block: &Block, results: &dyn Results) -> Result<DataConfig, Diagnostics> {
        let BlockAddress::Data(kind, _) = block.address else {
            let message = format!("`{}` is not a data source", block.address);
            return Err(Diagnostic::error(message).at(block.span(), "").into());
        };
        Reader::new(self, results, Mode::Run).run(|reader| reader.data(kind, block))
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("environment", &self.environment)
            .finish_non_exhaustive()
    }
}

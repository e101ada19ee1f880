//! Makes a [`Context`] from the command line, and evaluates blocks in it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::address::BlockAddress;
use super::config::{DataConfig, StageConfig, TunnelConfig};
use super::configure::instances::instances;
use super::configure::reader::{Mode, Reader};
use super::configure::sources::{data_config, tunnel_config};
use super::configure::values::block_value;
use super::kinds;
use super::model::context::{Assignments, Context, Results};
use super::model::environment::{self, Environment};
use super::model::instance::{Instance, Instances};
use super::model::problems::across_environments;
use super::model::stack::{Block, Stack};
use super::variables::given::given;
use super::variables::resolve::resolve;
use crate::eval::Value;
use crate::syntax::{Diagnostic, Diagnostics};

impl Context {
    /// Warnings are kept for [`Context::check`].
    pub fn new(stack: Arc<Stack>, assignments: &Assignments) -> Result<Context, Diagnostics> {
        Self::resolved(stack, assignments, None)
    }

    /// As [`Context::new`], but a variable with no value is unknown. Whoever evaluates a block has
    /// to ask for [`Context::missing_variables`] first.
    #[doc(hidden)]
    pub fn for_reading(stack: Arc<Stack>, assignments: &Assignments) -> Result<Self, Diagnostics> {
        Self::resolved(stack, assignments, Some(BTreeSet::new()))
    }

    fn resolved(
        stack: Arc<Stack>,
        assignments: &Assignments,
        missing: Option<BTreeSet<String>>,
    ) -> Result<Self, Diagnostics> {
        let name = assignments.chosen_environment();
        let declared = environment::choose(&stack.environments, name)?;
        let mut problems = Diagnostics::new();
        let given = given(&stack, assignments, &mut problems);
        let mut context = Self::blank(&stack, name, assignments);
        context.missing = missing;
        resolve(&mut context, declared, &given, &mut problems);
        if problems.has_errors() {
            return Err(problems);
        }
        Ok(Self {
            warnings: problems,
            given: given.values.into_keys().collect(),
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
                Vec::from_iter(problems.keep(environment::choose(&stack.environments, name)))
            };
        let given = given(&stack, assignments, &mut problems);
        let mut found = Vec::new();
        let contexts = environments.into_iter().map(|declared| {
            let environment = name.or(declared.map(Environment::pattern));
            let mut context = Self::blank(&stack, environment, assignments);
            context.only_checking = true;
            context.any_of_glob = name.is_none() && declared.is_some_and(Environment::is_glob);
            let mut own = Diagnostics::new();
            resolve(&mut context, declared, &given, &mut own);
            found.push((context.environment.clone(), own));
            context
        });
        let contexts = contexts.collect();
        problems.extend(across_environments(found));
        (contexts, problems)
    }

    fn blank(stack: &Arc<Stack>, environment: Option<&str>, assignments: &Assignments) -> Self {
        Self {
            stack: Arc::clone(stack),
            environment: environment.unwrap_or(environment::DEFAULT).to_owned(),
            any_of_glob: false,
            only_checking: false,
            missing: None,
            defaulted: BTreeSet::new(),
            var_files: assignments.var_files.clone(),
            protected: false,
            variables: BTreeMap::new(),
            process_env: assignments.process_env.clone(),
            warnings: Diagnostics::new(),
            given: BTreeSet::new(),
            files_read: Arc::default(),
        }
    }

    /// The value of a local, an output or a cluster.
    pub fn value(&self, block: &Block, results: &dyn Results) -> Result<Value, Diagnostics> {
        Reader::new(self, results, Mode::Run).run(|reader| block_value(reader, block))
    }

    /// What `for_each` and `enabled` make of a stage or a `removed` block.
    pub fn instances(
        &self,
        block: &Block,
        results: &dyn Results,
    ) -> Result<Instances, Diagnostics> {
        Reader::new(self, results, Mode::Run).run(|reader| instances(reader, block))
    }

    pub fn stage(
        &self,
        block: &Block,
        instance: &Instance,
        results: &dyn Results,
    ) -> Result<StageConfig, Diagnostics> {
        Reader::new(self, results, Mode::Run)
            .within(instance)
            .run(|reader| kinds::configure(reader, block, instance))
    }

    pub fn tunnel(
        &self,
        block: &Block,
        results: &dyn Results,
    ) -> Result<TunnelConfig, Diagnostics> {
        Reader::new(self, results, Mode::Run).run(|reader| tunnel_config(reader, block))
    }

    pub fn data(&self, block: &Block, results: &dyn Results) -> Result<DataConfig, Diagnostics> {
        let BlockAddress::Data(kind, _) = block.address else {
            let message = format!("`{}` is not a data source", block.address);
            return Err(Diagnostic::error(message).at(block.span(), "").into());
        };
        Reader::new(self, results, Mode::Run).run(|reader| data_config(reader, kind, block))
    }
}

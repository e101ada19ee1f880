//! Evaluates all that can be evaluated without running anything, and checks it against the files
//! on disk.

mod deep;
mod ignored;
pub mod missing;
mod places;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;

use super::address::{BlockAddress, StageKind};
use super::config::{DataConfig, StageConfig};
use super::configure::instances::instances;
use super::configure::reader::{Mode, Reader};
use super::configure::sources::{data_config, tunnel_config};
use super::configure::values::block_value;
use super::kinds::kind::{Findings, StageCheck};
use super::kinds::terraform::local_module::{Depth, Modules};
use super::kinds::{self, terraform::checks::TerraformChecks};
use super::model::context::Context;
use super::model::instance::{Instance, Instances};
use super::model::order;
use super::model::problems::{distinct, with_note};
use super::model::stack::{Block, Reference, Stack};
use super::schema::common;
use crate::eval::{Budget, Value};
use crate::syntax::{Diagnostic, Diagnostics};
use deep::{Plain, Sources, Visited};
use ignored::Readers;
use places::Claims;

/// How many instances all the stages of a stack may have together.
const MOST_INSTANCES_IN_ALL: usize = 100_000;

#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Checked {
    pub diagnostics: Diagnostics,
    /// What only `stack validate` reports. It does not stop a run, which may not act on those stages.
    #[doc(hidden)]
    pub advice: Diagnostics,
    /// Every instance that is known, each after those it refers to. No `removed` block is here.
    pub stages: Vec<StageConfig>,
    /// The paths that each block's file functions look at.
    pub files_read: BTreeMap<BlockAddress, BTreeSet<PathBuf>>,
    #[doc(hidden)]
    pub data: BTreeMap<BlockAddress, DataConfig>,
    /// After a [`Validator`]'s check, the Nomad instances that read an output whose type is known. Their
    /// unknown values have those types.
    #[doc(hidden)]
    pub typed_jobs: Vec<StageConfig>,
    /// The stages whose `for_each` or `enabled` is not known.
    #[doc(hidden)]
    pub undecided: BTreeSet<BlockAddress>,
    /// The local modules that are known to have no `terraform_remote_state`.
    #[doc(hidden)]
    pub without_remote_states: BTreeSet<PathBuf>,
    /// As much as is known of each block's value.
    pub(crate) values: BTreeMap<BlockAddress, Value>,
    samples: HashMap<BlockAddress, StageConfig>,
    needless_warnings: BTreeSet<String>,
}

impl Checked {
    /// Whether the stages show that a warning about the given variables is wrong.
    #[doc(hidden)]
    pub fn refutes(&self, warning: &Diagnostic) -> bool {
        self.needless_warnings.contains(warning.message())
    }

    /// Some instance of a stage or a `removed` block, with `each` unknown if it has none.
    pub fn stage_of(&self, block: &BlockAddress) -> Option<&StageConfig> {
        self.samples.get(block)
    }
}

/// Checks contexts of one stack, and reads each module once for all of them.
#[doc(hidden)]
pub struct Validator {
    sources: Sources,
    depth: Depth,
}

impl Validator {
    /// Makes the checks that come before every run.
    pub fn for_a_run(stack: &Stack) -> Self {
        Self::new(stack, Depth::Interface)
    }

    /// Also makes those of `stack validate`, and adds what they find to the advice.
    pub fn thorough(stack: &Stack) -> Self {
        Self::new(stack, Depth::Outline)
    }

    fn new(stack: &Stack, depth: Depth) -> Self {
        let sources = Sources {
            modules: Modules::new(stack, depth),
            jobspecs: Default::default(),
            var_files: Default::default(),
        };
        Self { sources, depth }
    }

    pub fn check(&mut self, context: &Context) -> Checked {
        context.check_with(&mut self.sources, self.depth)
    }
}

impl Context {
    /// What stages, tunnels and data sources will return is unknown here. Cycles are not reported.
    pub fn check(&self) -> Checked {
        Validator::for_a_run(self.stack()).check(self)
    }

    fn check_with(&self, sources: &mut Sources, depth: Depth) -> Checked {
        let stack = self.stack();
        let addresses = || stack.blocks.iter().map(Block::address);
        let mut readers: HashMap<_, Vec<_>> = HashMap::new();
        for it in stack.blocks.iter().flat_map(Block::references) {
            readers.entry(&it.target).or_default().push(it);
        }
        let mut checker = Checker {
            context: self,
            values: BTreeMap::new(),
            first_cluster: addresses().find(|it| matches!(it, BlockAddress::Cluster(_))),
            budget: Budget::default(),
            instances: 0,
            terraform: TerraformChecks::new(&mut sources.modules),
            claims: Claims::default(),
            problems: self.warnings.clone(),
            checked: Checked::default(),
        };
        let (mut files_read, mut visited) = (BTreeMap::new(), Vec::new());
        for block in order::dependencies_first(stack, addresses()) {
            let address = &block.address;
            self.files_read().clear();
            let readers = readers.remove(address).unwrap_or_default();
            let first = checker.checked.stages.len();
            let value = checker.block(block, &readers);
            visited.push(Visited {
                block,
                readers,
                stages: first..checker.checked.stages.len(),
            });
            files_read.insert(address.clone(), std::mem::take(&mut *self.files_read()));
            checker.values.insert(address.clone(), value);
        }
        let refusal = checker.budget.into_refusal();
        let is_within_limits = refusal.is_empty() && checker.instances <= MOST_INSTANCES_IN_ALL;
        let (mut checked, mut problems, values) =
            (checker.checked, checker.problems, checker.values);
        problems.extend(refusal);
        let mut advice = checker.terraform.into_advice(stack);

        let without_instance = visited.iter().filter(|it| it.stages.is_empty());
        let samples = without_instance.filter_map(|it| checked.samples.get(&it.block.address));
        let mut readers = Readers {
            context: self,
            stages: checked.stages.iter().chain(samples).collect(),
            modules: &mut sources.modules,
            files: &mut sources.var_files,
        };
        problems.extend(readers.meant_for_the_stack());
        let needless_warnings = readers.needless_warnings();
        checked.without_remote_states = readers.modules.without_remote_states();
        if depth == Depth::Outline && is_within_limits {
            advice.extend(readers.undeclared_in_var_files());
            let plain = Plain {
                context: self,
                blocks: &visited,
                values: &values,
                stages: &checked.stages,
                problems: &problems,
            };
            let (found, typed_jobs) = deep::check(&plain, sources);
            advice.extend(found);
            checked.typed_jobs = typed_jobs;
        }
        let is_needed = |it: &Diagnostic| !needless_warnings.contains(it.message());
        let problems = problems.into_iter().filter(is_needed).collect();
        Checked {
            diagnostics: distinct(problems),
            needless_warnings,
            advice: distinct(advice),
            files_read,
            values,
            ..checked
        }
    }
}

struct Checker<'a> {
    context: &'a Context,
    values: BTreeMap<BlockAddress, Value>,
    first_cluster: Option<&'a BlockAddress>,
    budget: Budget,
    instances: usize,
    terraform: TerraformChecks<'a>,
    claims: Claims,
    problems: Diagnostics,
    checked: Checked,
}

impl Checker<'_> {
    fn read<T>(&mut self, read: impl FnOnce(&Reader<'_>) -> T) -> T {
        Reader::new(self.context, &self.values, Mode::Check)
            .limited_by(&self.budget)
            .run_into(&mut self.problems, read)
    }

    /// As much as is known of the block's value. `readers` are the references to the block.
    fn block(&mut self, block: &Block, readers: &[&Reference]) -> Value {
        match block.address {
            BlockAddress::Local(_) | BlockAddress::Output(_) | BlockAddress::Cluster(_) => {
                self.read(|reader| block_value(reader, block))
            }
            BlockAddress::Stage(kind, _) | BlockAddress::Removed(kind, _) => {
                self.stage(kind, block, readers)
            }
            BlockAddress::Tunnel(_) => {
                self.read(|reader| tunnel_config(reader, block));
                Value::unknown()
            }
            BlockAddress::Data(kind, _) => {
                let config = self.read(|reader| data_config(reader, kind, block));
                let value = config.unread_value();
                self.checked.data.insert(block.address.clone(), config);
                value
            }
        }
    }

    fn stage(&mut self, kind: StageKind, block: &Block, readers: &[&Reference]) -> Value {
        // A stage that is only to be forgotten is left as it is.
        let is_touched = block.removal_destroys != Some(false);
        if kinds::of(kind).must_name_cluster
            && is_touched
            && let Some(cluster) = self.first_cluster
            && block.body.argument(&common::CLUSTER).is_none()
        {
            self.problems.push(no_cluster(block, cluster));
        }
        let instances = self.read(|reader| instances(reader, block));
        let known = match &instances {
            Instances::Single(instance) => std::slice::from_ref(instance),
            Instances::Keyed(instances) => instances,
            Instances::Unknown | Instances::Disabled => &[],
        };
        self.instances += known.len();
        if self.instances > MOST_INSTANCES_IN_ALL {
            let message =
                format!("the stack has more than {MOST_INSTANCES_IN_ALL} stage instances");
            let problem = Diagnostic::error(message).with_help("split it into several stacks");
            self.problems.push(problem);
            return Value::unknown();
        }

        let mut values = BTreeMap::new();
        for instance in known {
            let (config, findings) = self.instance(block, readers, instance, is_touched);
            let key = instance.address.key.clone().unwrap_or_default();
            values.insert(key, findings.value);
            if is_touched {
                let clash = findings.claim.and_then(|it| self.claims.add(it, &config));
                let problem = clash.or(findings.shared_by_environments);
                self.problems.extend(problem);
            }
            let sample = self.checked.samples.entry(block.address.clone());
            sample.or_insert_with(|| config.clone());
            if block.removal_destroys.is_none() {
                self.checked.stages.push(config);
            }
        }
        let may_exist = matches!(instances, Instances::Unknown);
        if may_exist {
            self.checked.undecided.insert(block.address.clone());
        }
        if let Some(any) = Instance::any(block, !may_exist).filter(|_| known.is_empty()) {
            let (config, _) = self.instance(block, readers, &any, is_touched && may_exist);
            self.checked.samples.insert(block.address.clone(), config);
        }
        self.terraform.check_readers(readers, &mut self.problems);

        match instances {
            Instances::Unknown => Value::unknown(),
            Instances::Disabled => Value::null(),
            Instances::Single(_) => values.into_values().next().unwrap_or_else(Value::unknown),
            Instances::Keyed(_) => Value::object(values),
        }
    }

    fn instance(
        &mut self,
        block: &Block,
        readers: &[&Reference],
        instance: &Instance,
        is_used: bool,
    ) -> (StageConfig, Findings) {
        let mut found = Diagnostics::new();
        let reader = Reader::new(self.context, &self.values, Mode::Check)
            .limited_by(&self.budget)
            .within(instance);
        let config = reader.run_into(&mut found, |reader| {
            kinds::configure(reader, block, instance)
        });

        let mut stage = StageCheck {
            context: self.context,
            block,
            config: &config,
            readers,
            is_used,
            files_may_appear: kinds::waits_for_files(block),
            problems: &mut found,
        };
        let findings = kinds::check(&mut stage, &mut self.terraform);
        for problem in found {
            self.problems.push(match instance.address.key {
                Some(_) => with_note(problem, &format!("In {}.", instance.address)),
                None => problem,
            });
        }
        (config, findings)
    }
}

fn no_cluster(block: &Block, cluster: &BlockAddress) -> Diagnostic {
    let stage = &block.address;
    let message = format!("`{stage}` names no cluster, though the stack declares one");
    Diagnostic::error(message)
        .at(block.span(), "it would go to whichever context is current")
        .with_help(format!("add `cluster = {cluster}`"))
}

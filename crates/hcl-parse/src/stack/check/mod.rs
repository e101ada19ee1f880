//! Evaluates all that can be without running anything, and holds it against the files on disk.

mod files;
mod local_module;
mod module;
mod places;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::PathBuf;

use super::configure::{Mode, Reader};
use super::model::place;
use super::{
    Block, BlockAddress, Context, DataConfig, DataSource, Instance, Instances, Reference, Setting,
    StageConfig, StageKind, ToolConfig, order,
};
use crate::eval::{Allowance, Type, Value};
use crate::syntax::{Diagnostic, Diagnostics};

/// How many instances all the stages of a stack may have together.
const MOST_INSTANCES_IN_ALL: usize = 100_000;

#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Checked {
    pub diagnostics: Diagnostics,
    /// Every instance that is known, each after those it refers to. No `removed` block is here.
    pub stages: Vec<StageConfig>,
    /// The paths that each block's file functions look at.
    pub files_read: BTreeMap<BlockAddress, BTreeSet<PathBuf>>,
    #[doc(hidden)]
    pub data: BTreeMap<BlockAddress, DataConfig>,
    samples: HashMap<BlockAddress, StageConfig>,
}

impl Checked {
    /// Some instance of a stage or a `removed` block, with `each` unknown if it has none.
    pub fn stage_of(&self, block: &BlockAddress) -> Option<&StageConfig> {
        self.samples.get(block)
    }
}

impl Context {
    /// What stages, tunnels and data sources will return is unknown here. Cycles are not reported.
    pub fn check(&self) -> Checked {
        let stack = self.stack();
        let mut checker = Checker {
            context: self,
            values: BTreeMap::new(),
            readers: HashMap::new(),
            first_cluster: stack
                .blocks
                .iter()
                .map(Block::address)
                .find(|address| matches!(address, BlockAddress::Cluster(_))),
            allowance: Allowance::default(),
            instances: 0,
            modules: module::Modules::of(stack),
            places: places::Places::default(),
            checked: Checked {
                diagnostics: self.warnings.clone(),
                ..Checked::default()
            },
        };
        for reference in stack.blocks.iter().flat_map(Block::references) {
            checker
                .readers
                .entry(&reference.target)
                .or_default()
                .push(reference);
        }
        for block in order::dependencies_first(stack, stack.blocks.iter().map(Block::address)) {
            self.files_read().clear();
            let value = checker.block(block);
            let read = std::mem::take(&mut *self.files_read());
            checker
                .checked
                .files_read
                .insert(block.address.clone(), read);
            checker.values.insert(block.address.clone(), value);
        }
        let refusal = checker.allowance.into_refusal();
        checker.checked.diagnostics.extend(refusal);
        Checked {
            diagnostics: distinct(checker.checked.diagnostics),
            ..checker.checked
        }
    }
}

/// Merges what was found in each environment. A problem that only some have says which.
pub fn across_environments(found: Vec<(String, Diagnostics)>) -> Diagnostics {
    let all = found.len();
    let mut merged: Vec<(Diagnostic, Vec<String>)> = Vec::new();
    let mut positions = HashMap::new();
    for (environment, problems) in found {
        for problem in distinct(problems) {
            let position = *positions.entry(identity(&problem)).or_insert(merged.len());
            match merged.get_mut(position) {
                Some((_, environments)) => environments.push(environment.clone()),
                None => merged.push((problem, vec![environment.clone()])),
            }
        }
    }
    let noted = merged
        .into_iter()
        .map(|(problem, environments)| match environments.len() == all {
            true => problem,
            false => with_note(
                problem,
                &format!("In environment {}.", environments.join(", ")),
            ),
        });
    noted.collect()
}

fn identity(problem: &Diagnostic) -> impl std::hash::Hash + Eq + use<> {
    (
        problem.message().to_owned(),
        problem.labels().first().map(|(span, _)| place(span)),
    )
}

/// Leaves out the repeats that instances make.
fn distinct(problems: Diagnostics) -> Diagnostics {
    let mut seen = HashSet::new();
    problems
        .into_iter()
        .filter(|problem| seen.insert(identity(problem)))
        .collect()
}

fn with_note(problem: Diagnostic, note: &str) -> Diagnostic {
    let detail = problem
        .detail()
        .map_or(note.to_owned(), |detail| format!("{detail}\n{note}"));
    problem.with_detail(detail)
}

struct Checker<'a> {
    context: &'a Context,
    values: BTreeMap<BlockAddress, Value>,
    /// The references to each block.
    readers: HashMap<&'a BlockAddress, Vec<&'a Reference>>,
    first_cluster: Option<&'a BlockAddress>,
    allowance: Allowance,
    instances: usize,
    modules: module::Modules,
    places: places::Places,
    checked: Checked,
}

fn object<const N: usize>(entries: [(&str, Value); N]) -> Value {
    Value::object(
        entries
            .into_iter()
            .map(|(name, value)| (name.to_owned(), value))
            .collect(),
    )
}

fn text(setting: &Setting<String>) -> Value {
    setting
        .known()
        .map_or(Value::unknown_of(Type::String), Value::string)
        .sensitive_if(setting.is_sensitive())
}

impl DataConfig {
    /// Unknown, but marked where it is sure to be sensitive.
    #[doc(hidden)]
    pub fn unread_value(&self) -> Value {
        let flag = self.arguments.get("sensitive");
        match &self.source {
            DataSource::Vault(_) => object([("data", Value::unknown().sensitive())]),
            DataSource::Command(command)
                if command.sensitive && flag.is_none_or(|it| it.is_known()) =>
            {
                object([
                    ("stdout", Value::unknown_of(Type::String).sensitive()),
                    ("json", Value::unknown().sensitive()),
                ])
            }
            _ => Value::unknown(),
        }
    }
}

impl<'a> Checker<'a> {
    fn readers_of(&self, block: &Block) -> &[&'a Reference] {
        self.readers.get(&block.address).map_or(&[], Vec::as_slice)
    }

    fn read<T>(&mut self, read: impl FnOnce(&Reader<'_>) -> T) -> T {
        Reader::new(self.context, &self.values, Mode::Check)
            .drawing_on(&self.allowance)
            .run_into(&mut self.checked.diagnostics, read)
    }

    /// As much as is known of the block's value.
    fn block(&mut self, block: &Block) -> Value {
        match block.address {
            BlockAddress::Local(_) | BlockAddress::Output(_) | BlockAddress::Cluster(_) => {
                self.read(|r| r.value(block))
            }
            BlockAddress::Stage(kind, _) | BlockAddress::Removed(kind, _) => {
                self.stage(kind, block)
            }
            BlockAddress::Tunnel(_) => {
                self.read(|reader| reader.tunnel(block));
                Value::unknown()
            }
            BlockAddress::Data(kind, _) => {
                let config = self.read(|reader| reader.data(kind, block));
                let value = config.unread_value();
                self.checked.data.insert(block.address.clone(), config);
                value
            }
        }
    }

    fn stage(&mut self, kind: StageKind, block: &Block) -> Value {
        let is_touched = block.removal_destroys != Some(false);
        if kind == StageKind::Helm
            && is_touched
            && let Some(cluster) = self.first_cluster
            && block.body.argument("cluster").is_none()
        {
            self.checked.diagnostics.push(no_cluster(block, cluster));
        }
        let instances = self.read(|reader| reader.instances(block));
        let known = match &instances {
            Instances::Single(instance) => std::slice::from_ref(instance),
            Instances::Keyed(instances) => instances,
            Instances::Unknown | Instances::Disabled => &[],
        };
        self.instances += known.len();
        if self.instances > MOST_INSTANCES_IN_ALL {
            let problem = Diagnostic::error(format!(
                "the stack has more than {MOST_INSTANCES_IN_ALL} stage instances"
            ));
            self.checked
                .diagnostics
                .push(problem.with_help("split it into several stacks"));
            return Value::unknown();
        }

        let mut modules = Vec::new();
        let mut values = BTreeMap::new();
        for instance in known {
            let (config, module) = self.instance(block, instance, is_touched);
            values.insert(
                instance.address.key.clone().unwrap_or_default(),
                self.stage_value(block, &config, module.as_deref()),
            );
            if is_touched {
                self.checked.diagnostics.extend(self.places.claim(
                    self.context,
                    block,
                    &config,
                    module.as_deref(),
                ));
            }
            modules.push(module);
            self.checked
                .samples
                .entry(block.address.clone())
                .or_insert_with(|| config.clone());
            self.checked
                .stages
                .extend(block.removal_destroys.is_none().then_some(config));
        }
        let may_exist = matches!(instances, Instances::Unknown);
        if let Some(any) = Instance::any(block, !may_exist).filter(|_| known.is_empty()) {
            let (config, module) = self.instance(block, &any, is_touched && may_exist);
            modules.push(module);
            self.checked.samples.insert(block.address.clone(), config);
        }
        module::check_reads(
            self.readers_of(block).to_vec(),
            modules,
            &mut self.checked.diagnostics,
        );

        match instances {
            Instances::Unknown => Value::unknown(),
            Instances::Disabled => Value::null(),
            Instances::Single(_) => values.into_values().next().unwrap_or_else(Value::unknown),
            Instances::Keyed(_) => Value::object(values),
        }
    }

    /// The config, and its module if that is a local one.
    fn instance(
        &mut self,
        block: &Block,
        instance: &Instance,
        is_used: bool,
    ) -> (StageConfig, Option<module::Shared>) {
        let mut found = Diagnostics::new();
        let reader = Reader::new(self.context, &self.values, Mode::Check)
            .drawing_on(&self.allowance)
            .within(instance);
        let config = reader.run_into(&mut found, |reader| reader.stage(block, instance));
        let mut module = None;
        if let ToolConfig::Terraform(terraform) = &config.tool {
            module = self.modules.read(terraform, self.context.stack().root());
            if let Some(module) = module
                .as_ref()
                .filter(|_| is_used && !self.context.stack().passes_through_to(&block.address))
            {
                self.modules
                    .check_inputs(self.context, &config, terraform, module, &mut found);
            }
        }
        if is_used {
            files::check(
                self.context.stack().root(),
                block,
                &config,
                module.is_some(),
                &mut found,
            );
        }
        self.checked.diagnostics.extend(found.into_iter().map(
            |problem| match instance.address.key {
                Some(_) => with_note(problem, &format!("In {}.", instance.address)),
                None => problem,
            },
        ));
        (config, module)
    }

    fn stage_value(
        &self,
        block: &Block,
        config: &StageConfig,
        module: Option<&local_module::Module>,
    ) -> Value {
        match (&config.tool, module) {
            (ToolConfig::Helm(helm), _) => object([
                ("release", text(&helm.release)),
                ("namespace", text(&helm.namespace)),
            ]),
            // Instances are many and so may be their readers, so only a single stage is spelled out.
            (_, Some(module)) if !block.is_keyed() => object([
                ("outputs", module.output_values(self.readers_of(block))),
                ("resources", Value::unknown()),
            ]),
            _ => Value::unknown(),
        }
    }
}

fn no_cluster(block: &Block, cluster: &BlockAddress) -> Diagnostic {
    let message = format!(
        "`{}` names no cluster, though the stack declares one",
        block.address
    );
    Diagnostic::error(message)
        .at(block.span(), "it would go to whichever context is current")
        .with_help(format!("add `cluster = {cluster}`"))
}

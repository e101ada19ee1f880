//! Holds a Terraform stage's inputs, and what others read of it, against its local module.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::local_module::{self, Location, Module};
use crate::eval::{Value, View};
use crate::stack::configure::missing_entry;
use crate::stack::{
    Context, Reads, Reference, Source, Stack, StageConfig, TerraformConfig, variables,
};
use crate::syntax::{Diagnostic, Diagnostics};
use crate::terraform::{InstanceAddress, NodeKind};

pub(super) type Shared = Rc<Module>;

/// Each folder and each var file is read once.
pub(super) struct Modules {
    folders: HashMap<Location, Option<Shared>>,
    /// The names that a file sets; `None` if it cannot be read.
    var_files: HashMap<PathBuf, Option<HashSet<String>>>,
}

impl Modules {
    pub fn of(stack: &Stack) -> Self {
        let read = local_module::read_ahead(stack).into_iter();
        Self {
            folders: read.map(|(at, module)| (at, module.map(Rc::new))).collect(),
            var_files: HashMap::new(),
        }
    }

    /// `None` unless the source is a local folder with Terraform files.
    pub fn read(&mut self, config: &TerraformConfig, root: &Path) -> Option<Shared> {
        let Source::Local(dir) = config.source.known()? else {
            return None;
        };
        let entry = self
            .folders
            .entry((dir.clone(), config.engine))
            .or_insert_with_key(|location| Module::read(location, root).map(Rc::new));
        entry.clone()
    }

    pub fn check_inputs(
        &mut self,
        context: &Context,
        stage: &StageConfig,
        config: &TerraformConfig,
        module: &Module,
        problems: &mut Diagnostics,
    ) {
        let View::Mapping(inputs) = config.inputs.value.expose() else {
            return;
        };
        let declared = &module.variables;
        let block = stage.address.block();
        let mut misspelt = HashSet::new();
        // The keys of a sensitive object are sensitive too.
        for (name, value) in inputs
            .iter()
            .filter(|_| !config.inputs.value.is_sensitive())
        {
            let span = config.inputs.span_of(name);
            match module.variable(name) {
                None if module.is_complete => {
                    let names = declared.iter().map(|variable| &variable.name);
                    misspelt.extend(crate::syntax::did_you_mean(name, names.clone()));
                    problems.push(
                        missing_entry(&block, "input", name, names)
                            .at(span, "its module has no such variable"),
                    );
                }
                Some(variable) if let Err(why) = variable.constraint.apply(value) => {
                    let is_secret = value.has_sensitive() || variable.sensitive;
                    let why = if is_secret {
                        format!("it must be of type {}", variable.constraint.ty())
                    } else {
                        why
                    };
                    let problem =
                        Diagnostic::error(format!("invalid input `{name}` for `{block}`: {why}"));
                    problems.push(
                        problem
                            .at(span, "")
                            .with_detail(format!("The module declares it at {}.", variable.span)),
                    );
                }
                _ => {}
            }
        }
        let left_out = declared
            .iter()
            .filter(|variable| variable.required && !inputs.contains_key(&variable.name));
        for variable in left_out.filter(|variable| !misspelt.contains(&variable.name)) {
            let name = &variable.name;
            if !in_environment(context, stage, &format!("TF_VAR_{name}"))
                && !self.in_var_file(config, module, name)
            {
                problems.push(
                    Diagnostic::error(format!("`{block}` needs the input `{name}`"))
                        .at(&config.inputs.span, "")
                        .with_detail(format!(
                            "The module declares it with no default at {}.",
                            variable.span
                        ))
                        .with_help(format!(
                            "add it to `inputs` or to a var file, or set TF_VAR_{name}"
                        )),
                );
            }
        }
    }

    /// True as well if a file that might set it cannot be read.
    fn in_var_file(&mut self, config: &TerraformConfig, module: &Module, name: &str) -> bool {
        let Some(listed) = config.var_files.known() else {
            return true;
        };
        listed
            .iter()
            .chain(&module.automatic_var_files)
            .any(|path| {
                let names = self.var_files.entry(path.clone()).or_insert_with(|| {
                    variables::file::read(path)
                        .ok()
                        .map(|entries| entries.into_iter().map(|entry| entry.name).collect())
                });
                names.as_ref().is_none_or(|names| names.contains(name))
            })
    }
}

/// In the process's environment, or perhaps in the `env` of the stage or one of its gates.
fn in_environment(context: &Context, stage: &StageConfig, key: &str) -> bool {
    let may_set = |block: &Value| {
        block
            .get("env")
            .is_some_and(|env| !env.is_known() || env.get(key).is_some_and(|it| !it.is_null()))
    };
    let in_gate =
        |gates: Value| matches!(gates.expose(), View::Sequence(gates) if gates.iter().any(may_set));
    context.process_env.contains_key(key)
        || may_set(&stage.arguments)
        || stage.arguments.get("gate").is_some_and(in_gate)
}

impl Module {
    /// Unknown values with the right marks. What `readers` name is there too, since
    /// [`check_reads`] answers for it.
    pub fn output_values(&self, readers: &[&Reference]) -> Value {
        if readers.is_empty() || !self.is_complete {
            return Value::unknown();
        }
        let mut outputs = BTreeMap::new();
        for reader in readers {
            if let Reads::Output(name) = &reader.reads {
                outputs.insert(name.clone(), Value::unknown());
            }
        }
        let declared = self.outputs.iter();
        outputs.extend(declared.map(|output| {
            (
                output.name.clone(),
                Value::unknown().sensitive_if(output.sensitive),
            )
        }));
        Value::object(outputs)
    }

    fn resources(&self) -> impl Iterator<Item = String> {
        let resources = self
            .tree()
            .nodes()
            .filter(|(_, node)| matches!(node.kind, NodeKind::Resource { .. }));
        resources.filter_map(|(id, _)| Some(self.tree().address(id)?.to_string()))
    }
}

/// Reports the outputs and resources that are read but that no instance's module has.
pub(super) fn check_reads(
    readers: Vec<&Reference>,
    modules: Vec<Option<Shared>>,
    problems: &mut Diagnostics,
) {
    let mut modules: Vec<Shared> = modules
        .into_iter()
        .collect::<Option<_>>()
        .unwrap_or_default();
    let mut seen = HashSet::new();
    modules.retain(|module| seen.insert(Rc::as_ptr(module)));
    for Reference {
        target,
        reads,
        span,
        ..
    } in readers.into_iter().filter(|reference| !reference.optional)
    {
        let problem = match reads {
            Reads::Whole => None,
            Reads::Output(name) => {
                let lacks = |module: &Shared| module.is_complete && !module.has_output(name);
                modules
                    .first()
                    .filter(|_| modules.iter().all(lacks))
                    .map(|module| {
                        missing_entry(
                            target,
                            "output",
                            name,
                            module.outputs.iter().map(|output| &output.name),
                        )
                    })
            }
            Reads::Resource(text) => match text.parse::<InstanceAddress>() {
                Ok(address) if address.resource.is_some() => {
                    let lacks = |module: &Shared| module.tree().resource(&address).is_none();
                    let module = modules.first().filter(|_| modules.iter().all(lacks));
                    module.map(|module| missing_entry(target, "resource", text, module.resources()))
                }
                _ => Some(
                    Diagnostic::error(format!("{text:?} is not a resource's address")).with_help(
                        "write it as Terraform does: resources[\"module.db.aws_instance.main\"]",
                    ),
                ),
            },
        };
        problems.extend(problem.map(|problem| problem.at(span, "")));
    }
}

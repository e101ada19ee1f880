//! Warns of values that are given, and that nothing reads.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::eval::Type;
use crate::stack::config::{Setting, StageConfig, TerraformConfig, ToolConfig};
use crate::stack::disk::module_folder::is_automatic_var_file;
use crate::stack::disk::paths;
use crate::stack::kinds::given::VarFiles;
use crate::stack::kinds::terraform::local_module::{Module, Modules};
use crate::stack::model::context::Context;
use crate::stack::variables::{file, given};
use crate::syntax::{Diagnostic, Diagnostics};

/// Every instance, and one for each stage that has none here: it may have some in another run.
pub struct Readers<'a> {
    pub context: &'a Context,
    pub stages: Vec<&'a StageConfig>,
    pub modules: &'a mut Modules,
    pub files: &'a mut VarFiles,
}

impl<'a> Readers<'a> {
    /// Terraform's own ways of setting a variable do not set one of the stack.
    pub fn meant_for_the_stack(&mut self) -> Diagnostics {
        let (context, mut problems) = (self.context, Diagnostics::new());
        let stack = context.stack();
        let passthrough = stack.passthrough.as_ref();
        let own = |name: &str| {
            let is_the_modules = passthrough.is_some_and(|it| it.only_in_module.contains(name));
            stack.variables.get(name).filter(|_| !is_the_modules)
        };
        for (key, text) in &context.process_env {
            if let Some(name) = key.strip_prefix("TF_VAR_")
                && let Some(variable) = own(name)
                && !stack.mentions(&format!("{key}\""))
                && !has_value(context, name, text)
                && !self.any_module_inherits(name)
            {
                let message = format!("{key} is ignored: it does not set `var.{name}`");
                let warning = variable.locate(
                    Diagnostic::warning(message),
                    &variable.span,
                    "declared here",
                );
                let plain = name.replace('-', "_");
                problems.push(warning.with_help(format!("set STACK_VAR_{plain} instead")));
            }
        }
        let beside = (!stack.variables.is_empty()).then(|| paths::names_in(stack.root()));
        for file in beside
            .iter()
            .flatten()
            .filter(|it| is_automatic_var_file(it))
        {
            let path = stack.root().join(file);
            let entries = self.files.read(stack.root(), &path);
            let names = entries.iter().flat_map(|entries| entries.iter());
            let names = names.filter(|it| own(&it.name).is_some());
            let names = Vec::from_iter(names.map(|it| format!("`var.{}`", it.name))).join(", ");
            if !names.is_empty() && !stack.mentions(&format!("{file}\"")) && !self.reads(&path) {
                let message = format!("{file} is ignored: it does not set {names}");
                let help = format!(
                    "pass `--var-file {file}`, or move the values to an `environment` block"
                );
                problems.push(Diagnostic::warning(message).with_help(help));
            }
        }
        problems
    }

    /// The warnings about a `--var-file` that are wrong, as a stage gets the same file and may take the name.
    pub fn needless_warnings(&mut self) -> BTreeSet<String> {
        let (context, mut needless) = (self.context, BTreeSet::new());
        for path in &context.var_files {
            let (target, mut takers) = (real(path), Vec::new());
            let has_it = |paths: &Vec<PathBuf>| paths.iter().any(|it| real(it) == target);
            for stage in self.stages.clone() {
                let module =
                    terraform(stage).and_then(|it| self.modules.of(it, context.stack().root()));
                if var_files(stage)
                    .and_then(|it| it.known())
                    .is_some_and(has_it)
                    || module
                        .as_ref()
                        .is_some_and(|it| has_it(&it.automatic_var_files))
                {
                    takers.push(module.filter(|it| it.is_complete));
                }
            }
            // A pipe cannot be read twice, and no stage lists one.
            if takers.is_empty() {
                continue;
            }
            for entry in file::read(path).unwrap_or_default() {
                let may_take = |module: &Option<Rc<Module>>| {
                    module
                        .as_ref()
                        .is_none_or(|it| it.variable(&entry.name).is_some())
                };
                if takers.iter().any(may_take) {
                    needless.insert(given::not_declared(&entry.place, &entry.name));
                }
            }
        }
        needless
    }

    /// The names in Terraform stages' var files that none of the modules which get the file declares.
    pub fn undeclared_in_var_files(&mut self) -> Diagnostics {
        let stack = self.context.stack();
        // `None` stands for a reader whose variables we cannot list.
        let mut readers: BTreeMap<PathBuf, Vec<Option<Rc<Module>>>> = BTreeMap::new();
        let mut spans = BTreeMap::new();
        for stage in self.stages.clone() {
            let Some(listed) = var_files(stage) else {
                continue;
            };
            let Some(paths) = listed.known() else {
                return Diagnostics::new();
            };
            let module = terraform(stage).and_then(|it| self.modules.of(it, stack.root()));
            let automatic = module.iter().flat_map(|it| &it.automatic_var_files);
            for path in paths.iter().chain(automatic).map(|it| real(it)) {
                spans.entry(path.clone()).or_insert(listed.span());
                let complete = module.clone().filter(|it| it.outline.is_some());
                readers.entry(path).or_default().push(complete);
            }
        }
        let of_the_stack = Vec::from_iter(self.context.var_files.iter().map(|it| real(it)));
        let mut problems = Diagnostics::new();
        for ((path, modules), span) in readers.into_iter().zip(spans.into_values()) {
            let Some(modules) = modules.into_iter().collect::<Option<Vec<_>>>() else {
                continue;
            };
            let variables = modules.iter().flat_map(|it| &it.variables);
            let mut declared = BTreeSet::from_iter(variables.map(|it| &it.name));
            declared.extend(
                stack
                    .variables
                    .keys()
                    .filter(|_| of_the_stack.contains(&path)),
            );
            let entries = self.files.read(stack.root(), &path);
            let entries = entries.iter().flat_map(|entries| entries.iter());
            for entry in entries.filter(|it| !declared.contains(&it.name)) {
                let (place, name) = (&entry.place, &entry.name);
                problems.push(
                    Diagnostic::warning(format!("{place} sets `{name}`, which is ignored"))
                        .at(span, "no module that gets the file declares it")
                        .with_help("declare it in the module, or leave it out")
                        .suggest(name, &declared),
                );
            }
        }
        problems
    }

    fn terraform_stages(&self) -> Vec<&'a TerraformConfig> {
        self.stages.iter().filter_map(|it| terraform(it)).collect()
    }

    /// Whether a module may take its variable `name` from the environment.
    fn any_module_inherits(&mut self, name: &str) -> bool {
        let root = self.context.stack().root();
        self.terraform_stages().into_iter().any(|config| {
            let module = self.modules.of(config, root);
            (config.has_loose_inputs || config.inputs.value.get(name).is_none())
                && module.is_none_or(|it| !it.is_complete || it.variable(name).is_some())
        })
    }

    /// Whether the command line, a stage or a module may read that var file.
    fn reads(&mut self, path: &Path) -> bool {
        let (root, path) = (self.context.stack().root(), real(path));
        let has_it = |paths: &Vec<PathBuf>| paths.iter().any(|it| real(it) == path);
        let mut listed = self.stages.iter().filter_map(|it| var_files(it));
        has_it(&self.context.var_files)
            || listed.any(|it| it.known().is_none_or(has_it))
            || (self.terraform_stages().into_iter())
                .filter_map(|config| self.modules.of(config, root))
                .any(|module| has_it(&module.automatic_var_files))
    }
}

/// Whether the variable has that value all the same, as when both prefixes are exported.
fn has_value(context: &Context, name: &str, text: &str) -> bool {
    let value = context.variables.get(name);
    let value = value.and_then(|it| it.convert(&Type::String).ok());
    value.is_some_and(|it| it.as_str() == Some(text))
        || context.env(&format!("STACK_VAR_{name}")) == Some(text)
}

fn terraform(stage: &StageConfig) -> Option<&TerraformConfig> {
    match &stage.tool {
        ToolConfig::Terraform(config) => Some(config),
        _ => None,
    }
}

fn var_files(stage: &StageConfig) -> Option<&Setting<Vec<PathBuf>>> {
    match &stage.tool {
        ToolConfig::Terraform(config) => Some(&config.var_files),
        ToolConfig::Nomad(config) => Some(&config.var_files),
        ToolConfig::Helm(_) | ToolConfig::Task(_) => None,
    }
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

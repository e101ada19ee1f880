//! Checks a Terraform stage's inputs against the variables of its local module.

use crate::stack::disk::module_folder::is_automatic_var_file;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;

use super::local_module::Module;
use super::schema::{INPUTS, SCHEMA, gate};
use crate::eval::{Value, View};
use crate::stack::config::{StageConfig, TerraformConfig};
use crate::stack::configure::scope::missing_entry;
use crate::stack::model::body::literal_entries;
use crate::stack::model::context::Context;
use crate::stack::model::stack::Stack;
use crate::stack::schema::common;
use crate::stack::variables;
use crate::syntax::{Diagnostic, Diagnostics, SourceFile, did_you_mean};
use crate::terraform::GeneratedFile;

#[derive(Default)]
pub struct InputCheck {
    /// The names that each var file sets, so that it is read once. `None` if it cannot be read.
    var_files: HashMap<PathBuf, Option<HashSet<String>>>,
}

impl InputCheck {
    pub fn check(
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
            let variable = module.variable(name);
            let value = &match variable {
                _ if !config.has_loose_inputs => value.clone(),
                // Text may be read as a collection, and a collection passed as text.
                Some(_) if !value.is_known() => continue,
                Some(variable) => variable.through_environment(value),
                None => continue,
            };
            match variable {
                None if module.is_complete && !config.inputs.is_default(name) => {
                    let names = declared.iter().map(|variable| &variable.name);
                    misspelt.extend(did_you_mean(name, names.clone()));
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
                    let message = format!("invalid input `{name}` for `{block}`: {why}");
                    let detail = format!("The module declares it at {}.", variable.span);
                    problems.push(Diagnostic::error(message).at(span, "").with_detail(detail));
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
                let span = &variable.span;
                let help = format!("add it to `inputs` or to a var file, or set TF_VAR_{name}");
                problems.push(
                    Diagnostic::error(format!("`{block}` needs the input `{name}`"))
                        .at(&config.inputs.span, "")
                        .with_detail(format!("The module declares it with no default at {span}."))
                        .with_help(help),
                );
            }
        }
    }

    /// Whether a var file sets the variable. A file that cannot be read counts as setting it.
    fn in_var_file(&mut self, config: &TerraformConfig, module: &Module, name: &str) -> bool {
        let Some(listed) = config.var_files.known() else {
            return true;
        };
        if (config.additions.files.iter()).any(|file| may_set(file, name)) {
            return true;
        }
        let mut paths = listed.iter().chain(&module.automatic_var_files);
        paths.any(|path| {
            let names = self.var_files.entry(path.clone()).or_insert_with(|| {
                let entries = variables::file::read(path).ok()?;
                Some(entries.into_iter().map(|entry| entry.name).collect())
            });
            names.as_ref().is_none_or(|names| names.contains(name))
        })
    }
}

/// Whether a generated file is a var file that the engine reads unasked, and may set the variable.
fn may_set(file: &GeneratedFile, variable: &str) -> bool {
    let entries = || {
        let source = SourceFile::new(&file.name, "", file.contents.as_str()?);
        variables::file::parse(source).ok()
    };
    is_automatic_var_file(&file.name.to_string_lossy())
        && entries().is_none_or(|entries| entries.iter().any(|it| it.name == variable))
}

/// A default input that is not declared is left out in silence, which would hide a typo.
pub fn misspelt_defaults(stack: &Stack, declared: &BTreeSet<String>) -> Vec<Diagnostic> {
    let defaults = stack
        .defaults
        .iter()
        .filter(|it| it.name() == SCHEMA.keyword);
    let inputs = defaults.filter_map(|it| it.expr(&INPUTS));
    let entries = Vec::from_iter(inputs.flat_map(literal_entries));
    let others = (declared.iter()).filter(|name| entries.iter().all(|(given, _)| given != *name));
    let unused = entries.iter().filter(|(name, _)| !declared.contains(name));
    let warnings = unused.filter_map(|(name, span)| {
        let meant = did_you_mean(name, others.clone())?;
        let warning = Diagnostic::warning(format!("no module declares the default input `{name}`"));
        Some(
            warning
                .at(span, "")
                .with_help(format!("did you mean `{meant}`?")),
        )
    });
    warnings.collect()
}

/// Whether the environment variable `key` is inherited, or may be set by the `env` of the stage or
/// of one of its gates.
pub fn in_environment(context: &Context, stage: &StageConfig, key: &str) -> bool {
    let may_set = |block: &Value| {
        block
            .get(common::ENV.name)
            .is_some_and(|env| !env.is_known() || env.get(key).is_some_and(|it| !it.is_null()))
    };
    let gates = stage.arguments.get(gate::SCHEMA.keyword);
    context.process_env.contains_key(key)
        || may_set(&stage.arguments)
        || gates.iter().flat_map(Value::parts).any(may_set)
}

//! Checks a Nomad stage against the variables of its jobspec.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::given::{Given, Subject, VarFiles};
use super::terraform::inputs::in_environment;
use crate::eval::Constraint;
use crate::stack::config::{Jobspec, NomadConfig};
use crate::stack::disk::paths;
use crate::syntax::{Diagnostic, Diagnostics, SourceFile, did_you_mean, foreign_errors};
use crate::terraform::{ModuleTree, Outline, RootVariable};

const ENV_PREFIX: &str = "NOMAD_VAR_";
const KEYWORDS: [&str; 4] = ["job", "locals", "variable", "variables"];

/// Each jobspec is read once, by its path or its text.
#[derive(Default)]
pub struct Jobspecs(HashMap<Result<PathBuf, String>, Result<Declared, Vec<Diagnostic>>>);

struct Declared {
    variables: Vec<RootVariable>,
    outline: Outline,
}

impl Jobspecs {
    pub fn check(
        &mut self,
        subject: &Subject<'_>,
        nomad: &NomadConfig,
        files: &mut VarFiles,
    ) -> Diagnostics {
        let key = match nomad.jobspec.known() {
            _ if nomad.jobspec.is_sensitive() => None,
            Some(Jobspec::File(path)) if !subject.files_may_appear => Some(Ok(path.clone())),
            Some(Jobspec::Text { text, .. }) => Some(Err(text.clone())),
            _ => None,
        };
        let Some(key) = key else {
            return Diagnostics::new();
        };
        let (root, is_inline) = (subject.context.stack().root(), key.is_err());
        match self.0.entry(key).or_insert_with_key(|key| read(key, root)) {
            Ok(declared) => {
                let given = Given::of(subject, &nomad.inputs, &nomad.var_files, files);
                declared.check(subject, nomad, &given)
            }
            Err(errors) => {
                let located = |error: &Diagnostic| match is_inline {
                    true => error.clone().at(nomad.jobspec.span(), "in this jobspec"),
                    false => error.clone(),
                };
                errors.iter().map(located).collect()
            }
        }
    }
}

/// Fails with no error for JSON, which has no variables, and for a missing file, which is reported.
fn read(key: &Result<PathBuf, String>, root: &Path) -> Result<Declared, Vec<Diagnostic>> {
    let file = match key {
        Ok(path) => SourceFile::read(path, paths::shown(root, path)).ok(),
        Err(text) => Some(SourceFile::new(
            root.join("jobspec"),
            "jobspec",
            format!("{text}\n"),
        )),
    };
    let is_hcl = |file: &Arc<SourceFile>| !file.text().trim_start().starts_with('{');
    let file = file.filter(is_hcl).ok_or_else(Vec::new)?;
    let tree = ModuleTree::of_jobspec(&file).ok_or_else(|| foreign_errors(&file, &KEYWORDS))?;
    let mut variables = tree.root_variables().to_vec();
    // Nomad gives a variable with no `type` that of its default.
    for variable in variables.iter_mut().filter(|it| !it.typed) {
        let default = tree.variable(&variable.name);
        let default = default.and_then(|id| tree.attribute(id, "default"));
        if let Some(constraint) = default.and_then(|it| Constraint::of_primitive(&it.expr)) {
            variable.constraint = constraint;
        }
    }
    Ok(Declared {
        variables,
        outline: Outline::of(&tree),
    })
}

impl Declared {
    fn check(&self, subject: &Subject<'_>, nomad: &NomadConfig, given: &Given) -> Diagnostics {
        let mut problems = Diagnostics::new();
        let (block, names) = (&given.block, || self.variables.iter().map(|it| &it.name));
        let mut meant = Vec::new();
        for (name, value) in &given.values {
            // The keys of a sensitive object are sensitive too.
            let is_left_out = nomad.inputs.is_default(name) || nomad.inputs.value.is_sensitive();
            if names().any(|it| it == name) || (is_left_out && value.place.is_none()) {
                continue;
            }
            meant.extend(did_you_mean(name, names()));
            let label = value.place.as_ref().map(|it| format!("it is set at {it}"));
            problems.push(
                Diagnostic::error(format!("the jobspec of `{block}` has no variable `{name}`"))
                    .at(&value.span, label.unwrap_or_default())
                    .with_help("declare it in the jobspec, or remove it")
                    .suggest(name, names()),
            );
        }
        let is_in_env = |name: &str| {
            in_environment(
                subject.context,
                subject.config,
                &format!("{ENV_PREFIX}{name}"),
            )
        };
        for variable in &self.variables {
            let name = &variable.name;
            problems.extend(given.misfit(variable, &variable.constraint, "jobspec"));
            let is_given = given.values.contains_key(name) || meant.contains(name);
            if variable.required && given.is_all && !is_given && !is_in_env(name) {
                // A run may have an environment variable that a check is not trusted with.
                let span = &variable.span;
                let help =
                    format!("add it to `inputs` or to a var file, or set {ENV_PREFIX}{name}");
                problems.push(
                    Diagnostic::warning(format!("`{block}` needs the input `{name}`"))
                        .at(&nomad.inputs.span, "")
                        .with_detail(format!(
                            "The jobspec declares it with no default at {span}."
                        ))
                        .with_help(help),
                );
            }
        }
        // The outline knows only declared types, so it would judge such a value unconverted.
        let is_converted = |variable: &RootVariable| {
            let value = given.values.get(&variable.name).map(|it| &it.value);
            !variable.typed
                && !variable.required
                && value.is_some_and(|it| it.is_known() && it.ty() != variable.constraint.ty())
                && (self.outline).validates(&variable.name)
        };
        if !self.variables.iter().any(is_converted) {
            problems.extend(given.refused(&self.outline, &self.variables, &is_in_env));
        }
        problems
    }
}

//! Hands a stage's inputs to the engine through private files.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fmt::Write;
use std::io;
use std::path::{Path, PathBuf};

use serde_json::{Value as Json, json};
use stack_hcl_parse::eval::{Type, Value, View};
use stack_hcl_parse::stack::{is_automatic_var_file, parse_var_file, read_var_file};
use stack_hcl_parse::syntax::{Diagnostic, Diagnostics, SourceFile};
use stack_hcl_parse::terraform::{ModuleTree, NodeSet};
use tempfile::TempPath;

use super::loose_inputs;
use super::request::Request;
use crate::failure::Failure;
use crate::kinds::var_file;
use crate::step::Step;
use crate::system::env_changes::secret_variables;

/// No flag makes a variable unknown, but this is an unknown of any type while planning.
const UNKNOWN: &str = "jsondecode(timestamp())";

pub(crate) struct Inputs {
    pub values: BTreeMap<String, Value>,
    /// The other variables that a secret in `env` or in a generated var file sets, or may.
    pub secret_in_env: BTreeSet<String>,
    /// The `env` of the stage or of a gate has other secrets too, which any program can read.
    pub has_secret_env: bool,
    /// A secret `TF_CLI_ARGS` may set any variable, with `-var` or `-var-file`.
    pub has_secret_flags: bool,
    var_files: Vec<PathBuf>,
    /// Copies of the var files that the engine could not read as they are.
    _copies: Vec<TempPath>,
    /// The inputs that are wholly known.
    file: Option<TempPath>,
    /// The variables among `values` that configure the stack's providers, and a file of the known ones.
    providers: (Vec<String>, Option<TempPath>),
}

/// What lets the engine run in the real folder without the unknown inputs. No target may read them.
#[derive(Default)]
pub(crate) struct Placeholders {
    file: Option<TempPath>,
    /// Nulls the outputs that would carry a placeholder into the state.
    pub overrides: String,
}

impl Inputs {
    pub(crate) fn new(request: &Request, tree: &ModuleTree) -> Result<Self, Failure> {
        let given = &request.config.inputs;
        let declared = || tree.root_variables().iter().map(|variable| &variable.name);
        let mut values: BTreeMap<String, Value> = match given.value.expose() {
            View::Mapping(entries) => entries
                .keys()
                .filter_map(|name| Some((name.clone(), given.value.get(name)?)))
                .collect(),
            View::Unknown => {
                let unknown = Value::unknown().sensitive_if(given.value.is_sensitive());
                declared().map(|it| (it.clone(), unknown.clone())).collect()
            }
            _ => BTreeMap::new(),
        };
        if request.config.has_loose_inputs {
            let is_inherited = |name: &str| request.step.host().var(name).is_some();
            loose_inputs::apply(
                &request.config,
                &request.common.arguments,
                &is_inherited,
                tree,
                &mut values,
            );
        }
        let is_undeclared = |name: &str| tree.is_root_complete() && tree.variable(name).is_none();
        values.retain(|name, _| !(given.is_default(name) && is_undeclared(name)));
        let undeclared = values.keys().filter(|name| is_undeclared(name));
        let errors = undeclared.map(|name| {
            let error = Diagnostic::error(format!("the module has no variable `{name}`"));
            error.at(given.span_of(name), "").suggest(name, declared())
        });
        errors.collect::<Diagnostics>().or(())?;

        let mut known = values.clone();
        known.retain(|_, value| value.is_wholly_known());
        let (mut var_files, mut copies) = (Vec::new(), Vec::new());
        for path in request.config.var_files.known().into_iter().flatten() {
            // The engine says best what is wrong with a file that is missing or no text.
            let file = path.is_file().then(|| SourceFile::read(path, "").ok());
            match file.flatten().filter(|file| !var_file::is_plain(file)) {
                None => var_files.push(path.clone()),
                Some(file) => {
                    let copy = readable_copy(request, tree, &file)
                        .map_err(|failure| failure.or_at(request.config.var_files.span()))?;
                    var_files.extend(copy.as_deref().map(Path::to_owned));
                    copies.extend(copy);
                }
            }
        }
        let (mut secret_in_env, mut has_secret_env) = (BTreeSet::new(), false);
        let mut has_secret_flags = false;
        for block in request
            .gate_arguments()
            .iter()
            .chain([&request.common.arguments])
        {
            secret_in_env.extend(secret_variables(block, request.step.host(), "TF_VAR_"));
            let secret_names = secret_variables(block, request.step.host(), "");
            has_secret_env |= secret_names.iter().any(|name| !name.starts_with("TF_"));
            // Those of `init` are for the backend.
            has_secret_flags |= (secret_names.iter())
                .any(|name| name.starts_with("TF_CLI_ARGS") && name != "TF_CLI_ARGS_init");
            if has_secret_flags
                || block
                    .get("env")
                    .is_some_and(|env| env.has_sensitive() && !env.is_known())
            {
                secret_in_env.extend(declared().cloned());
            }
        }
        secret_in_env.extend(set_by_generated_secrets(tree));
        secret_in_env.retain(|name| !values.contains_key(name));
        Ok(Self {
            values,
            secret_in_env,
            has_secret_env,
            has_secret_flags,
            var_files,
            _copies: copies,
            file: write(&request.step, known)?,
            providers: Default::default(),
        })
    }

    /// Which providers a module takes may change each time that its tree is read.
    pub(super) fn set_providers(&mut self, step: &Step, tree: &ModuleTree) -> io::Result<()> {
        for name in &self.providers.0 {
            self.values.remove(name);
        }
        let mut settings = BTreeMap::from_iter(tree.given_settings());
        settings
            .values()
            .for_each(|it| step.secrets().add_value(it));
        self.secret_in_env.retain(|it| !settings.contains_key(it));
        self.values.extend(settings.clone());
        let names = settings.keys().cloned().collect();
        settings.retain(|_, value| value.is_wholly_known());
        self.providers = (names, write(step, settings)?);
        Ok(())
    }

    pub(crate) fn has_secrets(&self) -> bool {
        !self.secret_in_env.is_empty() || self.values.values().any(Value::has_sensitive)
    }

    pub(crate) fn flags(&self) -> Vec<OsString> {
        self.var_files
            .iter()
            .map(PathBuf::as_path)
            .chain(self.file.as_deref())
            .chain(self.providers.1.as_deref())
            .map(flag)
            .collect()
    }

    pub(crate) fn unknown(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.values
            .iter()
            .filter(|(_, value)| !value.is_wholly_known())
    }

    pub(super) fn unknown_nodes(&self, tree: &ModuleTree) -> NodeSet {
        self.unknown()
            .filter_map(|(name, _)| tree.variable(name))
            .collect()
    }

    /// For a scratch copy: each input that is not wholly known, as an expression that is unknown where it is.
    pub(crate) fn unknown_expressions(&self, tree: &ModuleTree) -> BTreeMap<String, String> {
        let expression = |name: &str, value: &Value| {
            let variable = tree
                .root_variables()
                .iter()
                .find(|variable| variable.name == name);
            let typed = variable
                .and_then(|variable| variable.constraint.apply(value).ok())
                .unwrap_or_else(|| value.clone());
            typed
                .sensitive_if(variable.is_some_and(|variable| variable.sensitive))
                .expose_hcl(UNKNOWN)
        };
        self.unknown()
            .map(|(name, value)| (name.clone(), expression(name, value)))
            .collect()
    }
}

impl Placeholders {
    pub(crate) fn new(
        request: &Request,
        tree: &ModuleTree,
        inputs: &Inputs,
    ) -> Result<Self, Failure> {
        let unknown = inputs.unknown_nodes(tree);
        let is_unknown = |name: &str| tree.variable(name).is_some_and(|it| unknown.contains(&it));
        let placeholders = (tree.root_variables().iter())
            .filter(|variable| variable.required && is_unknown(&variable.name))
            .map(|it| {
                (
                    it.name.clone(),
                    Value::from_json(&of_type(&it.constraint.ty())),
                )
            });
        let file = write(&request.step, placeholders.collect())?;
        let overrides = null_outputs(tree, &tree.downstream(unknown));
        Ok(Self { file, overrides })
    }

    /// Also nulls the outputs among `blocked`, and says whether that is a change.
    pub(crate) fn hold_back(
        &mut self,
        tree: &ModuleTree,
        inputs: &Inputs,
        blocked: &NodeSet,
    ) -> bool {
        let overrides = null_outputs(
            tree,
            &(blocked | &tree.downstream(inputs.unknown_nodes(tree))),
        );
        std::mem::replace(&mut self.overrides, overrides) != self.overrides
    }

    pub(crate) fn flags(&self) -> Option<OsString> {
        self.file.as_deref().map(flag)
    }
}

fn set_by_generated_secrets(tree: &ModuleTree) -> impl Iterator<Item = String> {
    let is_var_file = |path: &Path| {
        is_automatic_var_file(&path.file_name().unwrap_or_default().to_string_lossy())
    };
    (tree.added_files())
        .filter(move |(path, file)| file.is_sensitive && is_var_file(path))
        .filter_map(|(_, file)| parse_var_file(file.source.clone()?).ok())
        .flatten()
        .map(|entry| entry.name)
}

fn null_outputs(tree: &ModuleTree, among: &NodeSet) -> String {
    let mut overrides = String::new();
    for name in tree.root_outputs().iter().map(|output| &output.name) {
        if tree.output(name).is_some_and(|node| among.contains(&node)) {
            let _ = writeln!(overrides, "output {name:?} {{\n  value = null\n}}");
        }
    }
    overrides
}

fn of_type(ty: &Type) -> Json {
    fn of_cty(ty: &Json) -> Json {
        match (ty.as_str(), ty[0].as_str(), &ty[1]) {
            (Some("number"), ..) => json!(0),
            (Some("bool"), ..) => json!(false),
            (_, Some("list" | "set"), _) => json!([]),
            (_, Some("map"), _) => json!({}),
            (_, _, Json::Array(elements)) => elements.iter().map(of_cty).collect(),
            (_, _, Json::Object(attributes)) => attributes
                .iter()
                .map(|(name, ty)| (name.clone(), of_cty(ty)))
                .collect(),
            _ => json!("not-known-yet"),
        }
    }
    of_cty(&ty.to_json())
}

fn readable_copy(
    request: &Request,
    tree: &ModuleTree,
    file: &SourceFile,
) -> Result<Option<TempPath>, Failure> {
    // The engine's error would name the copy.
    if !file.text().trim().is_empty() {
        read_var_file(file.path())?;
    }
    var_file::plain_copy(&request.step, file, |name| {
        let mut declared = tree.root_variables().iter();
        Some(&declared.find(|it| it.name == name)?.constraint)
    })
}

/// JSON keeps types, and takes `${x}` as it is.
fn write(step: &Step, values: BTreeMap<String, Value>) -> io::Result<Option<TempPath>> {
    if values.is_empty() {
        return Ok(None);
    }
    let json = Value::object(values).expose_json_text().unwrap_or_default();
    let file = step.private_file(".tfvars.json", json.as_bytes())?;
    Ok(Some(file))
}

fn flag(path: &Path) -> OsString {
    let mut flag = OsString::from("-var-file=");
    flag.push(path);
    flag
}

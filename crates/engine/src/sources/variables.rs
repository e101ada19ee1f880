//! The variables of a stage's module or jobspec.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use stack_hcl_parse::eval::{Type, Value, View, evaluate_constant};
use stack_hcl_parse::stack::{StageConfig, ToolConfig, is_automatic_var_file, read_var_file};
use stack_hcl_parse::syntax::{SourceFile, parse_expression};
use stack_hcl_parse::terraform::{ModuleId, ModuleTree, NodeId, NodeKind, Role, RootVariable};

/// The values that the tool will give them, from the environment, var files and `inputs`. One that
/// has its default is left out, and one that cannot be told is unknown.
pub(crate) fn variable_values<'a>(
    config: &StageConfig,
    tree: &ModuleTree,
    inherited: &dyn Fn(&str) -> Option<&'a str>,
) -> BTreeMap<String, Value> {
    let (prefix, automatic, var_files, inputs) = match &config.tool {
        ToolConfig::Terraform(stage) => (
            "TF_VAR_",
            automatic_var_files(tree),
            &stage.var_files,
            &stage.inputs,
        ),
        ToolConfig::Nomad(stage) => ("NOMAD_VAR_", Vec::new(), &stage.var_files, &stage.inputs),
        _ => return BTreeMap::new(),
    };
    let all_unknown = || {
        tree.root_variables()
            .iter()
            .map(|it| (it.name.clone(), Value::unknown()))
    };
    let env = config.arguments.get("env").unwrap_or_else(Value::null);
    let mut values = BTreeMap::new();
    for variable in tree.root_variables() {
        let name = format!("{prefix}{}", variable.name);
        let value = match env.get(&name).as_ref().map(Value::expose) {
            _ if !env.is_known() => Some(Value::unknown()),
            Some(View::Null) => None,
            Some(View::String(text)) => Some(parsed(variable, text)),
            Some(_) => Some(Value::unknown()),
            None => inherited(&name).map(|text| parsed(variable, text)),
        };
        values.extend(value.map(|value| (variable.name.clone(), value)));
    }
    for file in automatic
        .iter()
        .chain(var_files.known().into_iter().flatten())
    {
        match read_var_file(file) {
            Ok(entries) => values.extend(entries.into_iter().map(|it| (it.name, it.value))),
            Err(_) => values.extend(all_unknown()),
        }
    }
    let mut own_env = config.env.known().into_iter().flatten();
    let has_flags =
        own_env.any(|(name, text)| name.starts_with("TF_CLI_ARGS") && text.contains("-var"));
    if has_flags || var_files.known().is_none() || !inputs.value.is_known() {
        values.extend(all_unknown());
    }
    if let View::Mapping(given) = inputs.value.expose() {
        values.extend(given.clone());
    }
    values
}

/// The root's variables that the module takes for secrets: it marks them, or hands them as they are
/// to a module that does.
pub(crate) fn secret_inputs(tree: &ModuleTree) -> BTreeSet<String> {
    fn is_secret(tree: &ModuleTree, variable: NodeId) -> bool {
        let is_only_that = |id: &&NodeId| {
            let mut sources = tree
                .node(**id)
                .edges
                .iter()
                .filter(|edge| edge.role == Role::Value);
            matches!(tree.node(**id).kind, NodeKind::Variable(_))
                && sources.all(|edge| edge.to == variable)
        };
        let mut children = tree.dependents(variable).iter().filter(is_only_that);
        tree.is_secret_variable(variable)
            || children.any(|child| {
                tree.node(*child).module > tree.node(variable).module && is_secret(tree, *child)
            })
    }
    let names = tree.root_variables().iter().map(|it| it.name.clone());
    names
        .filter(|name| tree.variable(name).is_some_and(|id| is_secret(tree, id)))
        .collect()
}

/// Weakest first.
fn automatic_var_files(tree: &ModuleTree) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(&tree.module(ModuleId::ROOT).dir)
        .into_iter()
        .flatten()
        .flatten();
    let mut names: Vec<_> = entries
        .filter(|it| is_automatic_var_file(&it.file_name().to_string_lossy()))
        .collect();
    names.sort_by_key(|it| {
        (
            it.file_name().to_string_lossy().contains(".auto."),
            it.file_name(),
        )
    });
    names.iter().map(std::fs::DirEntry::path).collect()
}

/// Text is the value itself, unless the variable's type is more than a string, number or bool.
fn parsed(variable: &RootVariable, text: &str) -> Value {
    if !variable.typed
        || matches!(
            variable.constraint.ty(),
            Type::String | Type::Number | Type::Bool
        )
    {
        return Value::string(text);
    }
    let expression = parse_expression(&SourceFile::new("", "", text)).ok();
    expression
        .and_then(|it| evaluate_constant(&it).ok())
        .unwrap_or_else(Value::unknown)
}

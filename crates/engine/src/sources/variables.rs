//! The values that a tool gives the variables of a module or a jobspec.

use std::collections::BTreeMap;
use std::path::PathBuf;

use stack_hcl_parse::eval::{Type, Value, View, evaluate_constant};
use stack_hcl_parse::stack::{StageConfig, parse_var_file, read_var_file};
use stack_hcl_parse::syntax::{SourceFile, parse_expression};
use stack_hcl_parse::terraform::{ModuleTree, RootVariable};

/// Where the values come from. Each field overrides those before it.
pub(crate) struct Variables<'a> {
    pub env_prefix: &'a str,
    /// `None` if there is no telling what they set.
    pub var_files: Option<Vec<PathBuf>>,
    pub inputs: &'a Value,
}

impl Variables<'_> {
    /// A variable that keeps its default is left out, and one that cannot be worked out is unknown.
    pub(crate) fn values<'a>(
        &self,
        stage: &StageConfig,
        tree: &ModuleTree,
        inherited: &dyn Fn(&str) -> Option<&'a str>,
    ) -> BTreeMap<String, Value> {
        let all_unknown = || {
            tree.root_variables()
                .iter()
                .map(|it| (it.name.clone(), Value::unknown()))
        };
        let env = stage.arguments.get("env").unwrap_or_else(Value::null);
        let mut values = BTreeMap::new();
        for variable in tree.root_variables() {
            let name = format!("{}{}", self.env_prefix, variable.name);
            let value = match env.get(&name).as_ref().map(Value::expose) {
                _ if !env.is_known() => Some(Value::unknown()),
                Some(View::Null) => None,
                Some(View::String(text)) => Some(parsed(variable, text)),
                Some(_) => Some(Value::unknown()),
                None => inherited(&name).map(|text| parsed(variable, text)),
            };
            values.extend(value.map(|value| (variable.name.clone(), value)));
        }
        for file in self.var_files.iter().flatten() {
            let entries = match tree.added_file(file) {
                Some(generated) => {
                    (generated.source.clone()).and_then(|it| parse_var_file(it).ok())
                }
                None => read_var_file(file).ok(),
            };
            match entries {
                Some(entries) => values.extend(entries.into_iter().map(|it| (it.name, it.value))),
                None => values.extend(all_unknown()),
            }
        }
        if self.var_files.is_none() || !self.inputs.is_known() {
            values.extend(all_unknown());
        }
        if let View::Mapping(given) = self.inputs.expose() {
            values.extend(given.clone());
        }
        values
    }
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

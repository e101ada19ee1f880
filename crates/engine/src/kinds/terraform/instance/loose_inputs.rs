//! `loose_inputs`: what a module would get if the inputs were passed in `TF_VAR_` variables.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::{parse_var_file, read_var_file};
use stack_hcl_parse::terraform::ModuleTree;

use super::request::Request;
use crate::kinds::terraform::project::variables::automatic_var_files;

pub(super) fn apply(request: &Request, tree: &ModuleTree, values: &mut BTreeMap<String, Value>) {
    let listed = request
        .config
        .var_files
        .known()
        .into_iter()
        .flatten()
        .cloned();
    // The engine reports a file that cannot be read.
    let read = |path: PathBuf| match tree.added_file(&path) {
        Some(generated) => parse_var_file(generated.source.clone()?).ok(),
        None => read_var_file(&path).ok(),
    };
    let entries = listed.chain(automatic_var_files(tree)).filter_map(read);
    let in_files = BTreeSet::from_iter(entries.flatten().map(|entry| entry.name));
    let env = request.common.arguments.get("env");
    let is_in_env = |name: String| match env.as_ref().and_then(|env| env.get(&name)) {
        Some(value) => !value.is_null(),
        None => request.step.host().var(&name).is_some(),
    };
    values.retain(|name, value| {
        let variable = tree.root_variables().iter().find(|it| it.name == *name);
        if let Some(variable) = variable {
            *value = variable.through_environment(value);
        }
        let is_overruled = in_files.contains(name) || is_in_env(format!("TF_VAR_{name}"));
        (variable.is_some() || !tree.is_root_complete()) && !value.is_null() && !is_overruled
    });
}

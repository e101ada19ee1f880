//! `loose_inputs`: what a module gets if Terragrunt passes the inputs. It puts them in `TF_VAR_`
//! variables, except for each `null`, which goes into the first of the `*.auto.tfvars` files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::{TerraformConfig, parse_var_file, read_var_file};
use stack_hcl_parse::terraform::ModuleTree;

use super::var_files::automatic_var_files;

/// `stage` has all of the stage's arguments. `is_inherited` says whether an environment variable is set.
pub(crate) fn apply(
    config: &TerraformConfig,
    stage: &Value,
    is_inherited: &dyn Fn(&str) -> bool,
    tree: &ModuleTree,
    values: &mut BTreeMap<String, Value>,
) {
    let listed = config.var_files.known().into_iter().flatten();
    let files = listed.cloned().chain(automatic_var_files(tree));
    let (before_nulls, after_nulls) = files.partition(|path: &PathBuf| {
        path.ends_with("terraform.tfvars") || path.ends_with("terraform.tfvars.json")
    });
    let (before_nulls, after_nulls) = (names_in(before_nulls, tree), names_in(after_nulls, tree));
    let env = stage.get("env");
    let is_in_env = |name: String| match env.as_ref().and_then(|env| env.get(&name)) {
        Some(value) => !value.is_null(),
        None => is_inherited(&name),
    };
    values.retain(|name, value| {
        let variable = tree.root_variables().iter().find(|it| it.name == *name);
        if let Some(variable) = variable {
            *value = variable.through_environment(value);
        }
        let is_set_early = before_nulls.contains(name) || is_in_env(format!("TF_VAR_{name}"));
        let is_overruled = after_nulls.contains(name) || is_set_early && !value.is_null();
        (variable.is_some() || !tree.is_root_complete()) && !is_overruled
    });
}

/// The engine reports a file that cannot be read.
fn names_in(files: Vec<PathBuf>, tree: &ModuleTree) -> BTreeSet<String> {
    let read = |path: PathBuf| match tree.added_file(&path) {
        Some(generated) => parse_var_file(generated.source.clone()?).ok(),
        None => read_var_file(&path).ok(),
    };
    let entries = files.into_iter().filter_map(read).flatten();
    entries.map(|entry| entry.name).collect()
}

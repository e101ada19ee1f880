//! The variables of a root module: their values, and which of them are secret.

use std::collections::{BTreeMap, BTreeSet};

use stack_hcl_parse::eval::{Value, View};
use stack_hcl_parse::stack::{StageConfig, TerraformConfig};
use stack_hcl_parse::terraform::{ModuleTree, NodeId, NodeKind, Role};

use crate::kinds::terraform::instance::loose_inputs;
use crate::kinds::terraform::instance::var_files::automatic_var_files;
use crate::sources::Variables;

pub(crate) const ENV_PREFIX: &str = "TF_VAR_";

/// The values that the engine will give the variables. `inherited` reads an environment variable.
pub(crate) fn variable_values<'a>(
    stage: &StageConfig,
    config: &TerraformConfig,
    tree: &ModuleTree,
    inherited: &dyn Fn(&str) -> Option<&'a str>,
) -> BTreeMap<String, Value> {
    let mut own_env = stage.env.known().into_iter().flatten();
    let has_flags =
        own_env.any(|(name, text)| name.starts_with("TF_CLI_ARGS") && text.contains("-var"));
    let var_files = config.var_files.known().filter(|_| !has_flags);
    let mut inputs = config.inputs.value.clone();
    if config.has_loose_inputs
        && let View::Mapping(given) = inputs.expose()
    {
        let mut given = given.clone();
        let is_inherited = |name: &str| inherited(name).is_some();
        loose_inputs::apply(config, &stage.arguments, &is_inherited, tree, &mut given);
        inputs = Value::object(given).sensitive_if(inputs.is_sensitive());
    }
    let variables = Variables {
        env_prefix: ENV_PREFIX,
        var_files: var_files.map(|given| [automatic_var_files(tree), given.clone()].concat()),
        inputs: &inputs,
    };
    let mut values = variables.values(stage, tree, inherited);
    values.extend(tree.given_settings());
    values
}

/// The root's variables that the module takes for secrets: it marks them, or hands them as they are
/// to a module that does.
pub(crate) fn secret_inputs(tree: &ModuleTree) -> BTreeSet<String> {
    fn is_secret(tree: &ModuleTree, variable: NodeId) -> bool {
        let is_only_that = |id: &&NodeId| {
            let node = tree.node(**id);
            let mut sources = node.edges.iter().filter(|edge| edge.role == Role::Value);
            matches!(node.kind, NodeKind::Variable(_)) && sources.all(|edge| edge.to == variable)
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

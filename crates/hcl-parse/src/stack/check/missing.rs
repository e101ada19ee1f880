//! The variables that a run would stop for, so that a frontend can ask for them first.

use std::sync::Arc;

use crate::stack::kinds::terraform::local_module::Module;
use crate::stack::model::context::{Assignments, Context};
use crate::stack::model::stack::Stack;
use crate::stack::variables::file;

#[derive(Debug)]
#[non_exhaustive]
pub struct MissingVariable {
    pub name: String,
    pub description: Option<String>,
    pub is_sensitive: bool,
}

/// Those that have no default and that nothing sets. It is empty where that cannot be told.
pub fn missing_variables(stack: &Arc<Stack>, assignments: &Assignments) -> Vec<MissingVariable> {
    let (contexts, problems) = Context::for_checking(Arc::clone(stack), assignments);
    let is_chosen = stack.environments.is_empty() || assignments.chosen_environment().is_some();
    let Some(context) = (contexts.first()).filter(|_| is_chosen && !problems.has_errors()) else {
        return Vec::new();
    };
    if stack.is_implicit() {
        return of_the_module(context).unwrap_or_default();
    }
    let is_unknown = |name: &str| context.variables.get(name).is_some_and(|it| !it.is_known());
    (stack.variables.iter())
        .filter(|(name, variable)| variable.default.is_none() && is_unknown(name))
        .map(|(name, variable)| MissingVariable {
            name: name.clone(),
            description: variable.description.clone(),
            is_sensitive: variable.sensitive,
        })
        .collect()
}

/// With no stack file, the engine has sources of its own. An answer would win over them, so none is
/// asked for if one of them cannot be read here.
fn of_the_module(context: &Context) -> Option<Vec<MissingVariable>> {
    let root = context.stack().root();
    let module = Module::interface(&(root.to_owned(), None), root)?;
    let is_remote = (module.backend.iter()).any(|it| matches!(&*it.kind, "cloud" | "remote"));
    let mut env = context.process_env.iter();
    if is_remote || env.any(|(name, text)| name.starts_with("TF_CLI_ARGS") && text.contains("-var"))
    {
        return None;
    }
    let mut in_files = Vec::new();
    for path in &module.automatic_var_files {
        in_files.extend(file::read(path).ok()?.into_iter().map(|entry| entry.name));
    }
    let is_set = |name: &String| {
        context.variables.contains_key(name)
            || in_files.contains(name)
            || context.env(&format!("TF_VAR_{name}")).is_some()
    };
    let missing = (module.variables.iter()).filter(|it| it.required && !is_set(&it.name));
    let missing = missing.map(|it| MissingVariable {
        name: it.name.clone(),
        description: it.description.clone(),
        is_sensitive: it.sensitive || it.ephemeral,
    });
    Some(missing.collect())
}

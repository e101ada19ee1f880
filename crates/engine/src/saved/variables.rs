//! Which variables a saved plan keeps, and which have to be given again.

use std::collections::{BTreeMap, BTreeSet};

use stack_hcl_parse::eval::{Value, View};
use stack_hcl_parse::stack::{BlockAddress, Checked, Context, StageConfig};

use crate::graph::analysis::Analysis;
use crate::kinds;
use crate::plan::Plan;
use crate::secrets::Secrets;
use crate::sources::{Search, Sources};

type SecretInputs = BTreeMap<BlockAddress, BTreeSet<String>>;

/// The variables that are not sensitive, and that no module takes for a secret.
pub(super) fn to_keep(
    analysis: &Analysis,
    plan: &Plan,
    secrets: &Secrets,
) -> BTreeMap<String, serde_json::Value> {
    let (context, checked) = (&analysis.context, &analysis.checked);
    let inputs = secret_inputs(analysis, plan);
    let plain = plain_parts(context, checked, &inputs);
    // A variable is followed through every expression by marking it sensitive and evaluating again.
    let reaches_a_secret = |name: &str| {
        plain > 0 && {
            let marked = context.with_sensitive(name);
            let checked = marked.check();
            // A block whose `for_each` turns sensitive loses its instances, so then the texts are compared.
            match checked.stages.len() == analysis.checked.stages.len() {
                true => plain_parts(&marked, &checked, &inputs) < plain,
                false => shows_in_a_secret(analysis, name, &inputs),
            }
        }
    };
    let mut variables = unmarked(context);
    variables.retain(|name, json| {
        !secrets.appears_in_plan(&json.to_string()) && !reaches_a_secret(name)
    });
    variables
}

pub(super) fn unmarked(context: &Context) -> BTreeMap<String, serde_json::Value> {
    let all = context.variables().iter();
    all.filter(|(_, value)| !value.has_sensitive())
        .filter_map(|(name, value)| Some((name.clone(), value.expose_json()?)))
        .collect()
}

/// The stack's variables that were given, and the modules' secret ones that the environment sets.
pub(super) fn given(context: &Context, sources: &Sources) -> BTreeSet<String> {
    let of_modules = (sources.secret_variables.iter()).map(|name| format!("TF_VAR_{name}"));
    let of_stack = (context.given_variables().iter()).map(|name| format!("var.{name}"));
    of_stack
        .chain(of_modules.filter(|name| context.env(name).is_some()))
        .collect()
}

/// The inputs that each block takes for secrets, whether or not it was planned.
fn secret_inputs(analysis: &Analysis, plan: &Plan) -> SecretInputs {
    let mut inputs = SecretInputs::new();
    let mut search = Search::new(&analysis.context);
    for (block, stage) in configs(&analysis.context, &analysis.checked) {
        if let Some(module) = kinds::of(stage).module() {
            let names = module.secret_inputs(&mut search);
            inputs.entry(block).or_default().extend(names);
        }
    }
    for stage in &plan.stages {
        let names = stage.facts.secret_inputs.iter().cloned();
        let block = stage.address.block();
        inputs.entry(block).or_default().extend(names);
    }
    inputs
}

/// Whether a secret input holds a text of the variable that is not the stage's key.
fn shows_in_a_secret(analysis: &Analysis, name: &str, inputs: &SecretInputs) -> bool {
    let texts = |value: &Value| value.clone().sensitive().expose_secrets();
    let own = analysis.context.variables().get(name);
    let own = own.map(texts).unwrap_or_default();
    analysis.checked.stages.iter().any(|config| {
        let is_more_than_a_key =
            |text: &&String| !text.is_empty() && config.address.key.as_ref() != Some(*text);
        let values = values_of(config, inputs);
        let leaves = values.iter().flat_map(plain_leaves);
        let given: Vec<String> = leaves.flat_map(texts).collect();
        own.iter()
            .filter(is_more_than_a_key)
            .any(|text| given.iter().any(|it| it.contains(text)))
    })
}

/// How many parts of the secret inputs the stack does not mark as sensitive.
fn plain_parts(context: &Context, checked: &Checked, inputs: &SecretInputs) -> usize {
    let values = configs(context, checked).flat_map(|(_, config)| values_of(config, inputs));
    values.map(|value| plain_leaves(&value).len()).sum()
}

fn plain_leaves(value: &Value) -> Vec<&Value> {
    match value.expose() {
        _ if value.is_sensitive() => Vec::new(),
        View::Sequence(items) => items.iter().flat_map(plain_leaves).collect(),
        View::Mapping(entries) => entries.values().flat_map(plain_leaves).collect(),
        _ => vec![value],
    }
}

/// The values that the stage gives its secret inputs.
fn values_of(config: &StageConfig, inputs: &SecretInputs) -> Vec<Value> {
    let entry = |argument: &str, name: &str| {
        let all = config.arguments.get(argument)?;
        match all.is_known() {
            true => all.get(name),
            false => Some(all),
        }
    };
    let names = inputs.get(&config.address.block()).into_iter().flatten();
    let prefix = kinds::traits(config.address.kind).input_env_prefix;
    let in_env = |name| entry("env", &format!("{}{name}", prefix?));
    names
        .flat_map(|name| [entry("inputs", name), in_env(name)])
        .flatten()
        .collect()
}

/// Every instance, and an example of each block, whose instances may not be known.
fn configs<'a>(
    context: &'a Context,
    checked: &'a Checked,
) -> impl Iterator<Item = (BlockAddress, &'a StageConfig)> {
    let blocks = context.stack().blocks().iter();
    let examples = blocks.filter_map(|block| checked.stage_of(block.address()));
    (examples.chain(&checked.stages)).map(|config| (config.address.block(), config))
}

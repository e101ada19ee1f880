//! Which stages read each other's states, as far as the source tells.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::{Block, BlockAddress, Checked, Context, StageConfig};
use stack_hcl_parse::terraform::{Mode, ModuleTree, ModuleValues, NodeId, STATE_ARGUMENTS};

use super::config::{config_of, local_dir};
use super::variables::variable_values;
use crate::graph::StateReads;
use crate::kinds::terraform::state::env_vars::WORKSPACE;
use crate::kinds::terraform::state::given_backend::{GivenBackend, given_backend};
use crate::kinds::terraform::state::identity::{self, Likeness};
use crate::kinds::terraform::state::names::{DEFAULT_WORKSPACE, workspace_of};
use crate::plan::StateName;
use crate::sources::{Search, real};

/// The module's `terraform_remote_state` blocks.
pub(crate) fn readers(tree: &ModuleTree) -> impl Iterator<Item = NodeId> {
    (tree.nodes())
        .filter(|(_, node)| node.mode() == Some(Mode::Data))
        .filter(|(_, node)| node.resource_type() == Some("terraform_remote_state"))
        .map(|(id, _)| id)
}

/// Nothing that `init` fetches or stores counts, so that every checkout finds the same.
pub(crate) fn state_reads(context: &Context, checked: &Checked) -> StateReads {
    let with_instances: BTreeSet<_> = checked.stages.iter().map(|it| it.address.block()).collect();
    let others = (context.stack().blocks().iter().map(Block::address))
        .filter(|it| matches!(it, BlockAddress::Stage(..)) && !with_instances.contains(it))
        .filter_map(|block| checked.stage_of(block));
    let stages = checked.stages.iter().chain(others);
    let stages = Vec::from_iter(stages.filter(|stage| config_of(stage).is_some()));
    if stages.len() < 2 {
        return StateReads::new();
    }
    let search = &mut Search::new(context);
    let mut read = Vec::new();
    // The checks have read each module already, and a second reading would double their time.
    let reads_none = |stage: &StageConfig| {
        let own_code = config_of(stage).filter(|it| it.additions.files.is_empty());
        (own_code.and_then(local_dir)).is_some_and(|it| checked.without_remote_states.contains(it))
    };
    for stage in stages.iter().filter(|stage| !reads_none(stage)) {
        read.extend((states_read(stage, search).into_iter()).map(|name| (stage, name)));
    }
    let mut by_key: HashMap<String, Vec<(BlockAddress, StateName)>> = HashMap::new();
    for stage in stages.iter().filter(|_| !read.is_empty()) {
        let (name, _) = state_kept(stage, search);
        if let Some(key) = name.key.clone() {
            let keepers = by_key.entry(key).or_default();
            keepers.push((stage.address.block(), name));
        }
    }
    let mut reads = StateReads::new();
    for (reader, name) in read {
        let keepers = name.key.as_ref().and_then(|key| by_key.get(key));
        for (keeper, kept) in keepers.into_iter().flatten() {
            if identity::compare(&name, kept) >= Likeness::Likely {
                reads.insert((reader.address.block(), keeper.clone()));
            }
        }
    }
    reads
}

fn states_read(stage: &StageConfig, search: &mut Search) -> Vec<StateName> {
    let Some((config, dir)) = config_of(stage).and_then(|it| Some((it, local_dir(it)?))) else {
        return Vec::new();
    };
    let tree = search.module_with(dir, &config.additions.files);
    let context = search.context;
    if readers(&tree).next().is_none() {
        return Vec::new();
    }
    let variables = variable_values(stage, config, &tree, &|name| context.env(name));
    let mut values = ModuleValues::new(&tree, &variables, &|_| None);
    values.workspace = state_kept(stage, search).1;
    values.home = context.env("HOME").map(str::to_owned);
    (readers(&tree).flat_map(|node| values.arguments(node, STATE_ARGUMENTS)))
        .map(|arguments| identity::read_by(&arguments, &real(dir)))
        .collect()
}

/// The stage's own state, and its workspace if that is known.
pub(crate) fn state_kept(stage: &StageConfig, search: &mut Search) -> (StateName, Option<String>) {
    let (context, Some(config)) = (search.context, config_of(stage)) else {
        return Default::default();
    };
    let (dir, environment) = (local_dir(config), context.environment());
    let own = dir.and_then(|dir| search.module_with(dir, &config.additions.files).backend());
    let place = (context.stack().root(), environment, &stage.address);
    let given = given_backend(config, own.as_ref(), place);
    let block = context.stack().block(&stage.address.block());
    let in_env = stage.env.known().and_then(|env| env.get(WORKSPACE));
    let workspace = match (&config.workspace, in_env) {
        (Some(written), _) => written.known().cloned(),
        (None, Some(named)) => Some(named.clone()),
        _ if given.as_ref().is_some_and(GivenBackend::names_the_state) => {
            Some(DEFAULT_WORKSPACE.to_owned())
        }
        _ if block.is_some_and(Block::has_for_each) && stage.address.key.is_none() => None,
        _ => workspace_of(environment, &stage.address).or(Some(DEFAULT_WORKSPACE.to_owned())),
    };
    let (kind, arguments) = match (given, own) {
        (Some(given), _) => (given.kind, given.arguments),
        (None, Some(own)) if own.is_computed => (own.kind, Value::unknown()),
        (None, Some(own)) => (own.kind, Value::object(own.literal)),
        (None, None) if dir.is_some() => ("local".to_owned(), Value::null()),
        (None, None) => return (StateName::default(), workspace),
    };
    let dir = &real(dir.unwrap_or(Path::new("/")));
    let name = identity::name(&kind, &arguments, workspace.as_deref(), dir);
    (name, workspace)
}

//! Decides which stages get the providers of the top level and of the defaults.
//!
//! A stage waits for what its providers read. So this is settled before the graph is built, from
//! what the source alone shows, and it is the same in every run and every checkout.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::additions::{is_own, variable_of};
use super::configure::KIND;
use crate::eval::Value;
use crate::stack::address::{BlockAddress, StageKind};
use crate::stack::config::{Source, TerraformConfig, ToolConfig};
use crate::stack::configure::instances::instances;
use crate::stack::configure::reader::{Mode, Reader};
use crate::stack::configure::values::block_value;
use crate::stack::disk::module_folder;
use crate::stack::model::body::Body;
use crate::stack::model::context::{Assignments, Context};
use crate::stack::model::instance::{Instance, Instances};
use crate::stack::model::order;
use crate::stack::model::stack::{Block, Reference, Stack, Via};
use crate::stack::schema::provider;
use crate::syntax::{Diagnostic, Diagnostics};
use crate::terraform::{Engine, ModuleTree, Need};

/// By the stage's position, and the provider's variable.
type Needs = BTreeMap<(usize, String), Need>;

/// Gives every Terraform stage the top-level providers, each with its `references`, unless the
/// stage has one of the same name and alias.
pub fn offer(stack: &mut Stack, references: &[Vec<Reference>]) {
    for block in stack.blocks.iter_mut().filter(|it| runs_a_module(it)) {
        for (body, references) in stack.providers.iter().zip(references) {
            if !block.body.blocks.iter().any(|it| it.is_same_block(body)) {
                block.body.blocks.push(body.clone());
                block.references.extend(references.iter().cloned());
            }
        }
    }
}

fn runs_a_module(block: &Block) -> bool {
    match block.address {
        BlockAddress::Stage(kind, _) => kind == StageKind::Terraform,
        BlockAddress::Removed(kind, _) => {
            kind == StageKind::Terraform && block.removal_destroys == Some(true)
        }
        _ => false,
    }
}

fn shared(block: &Block) -> impl Iterator<Item = &Body> {
    let providers = block.body.nested(&provider::SCHEMA);
    providers.filter(|it| !is_own(it, block))
}

/// Takes each shared provider, and its edges, away from the stages that do not use it.
pub fn settle(stack: Stack, problems: &mut Diagnostics) -> Stack {
    if stack.blocks.iter().all(|it| shared(it).next().is_none()) {
        return stack;
    }
    let stack = Arc::new(stack);
    let needs = needs(&stack);
    let mut stack = Arc::into_inner(stack).unwrap_or_default();

    // The edges of a provider that is in doubt must not count against another.
    let mut in_doubt = Vec::new();
    for ((position, variable), need) in needs {
        let Some(block) = stack.blocks.get_mut(position) else {
            continue;
        };
        let via = Via::Input(variable.clone());
        let references = block.references.extract_if(.., |it| it.via == via);
        in_doubt.push((need, position, variable, Vec::from_iter(references)));
    }
    in_doubt.sort_by_key(|(need, ..)| std::cmp::Reverse(*need));
    for (need, position, variable, references) in in_doubt {
        let is_stage = |it: &BlockAddress| matches!(it, BlockAddress::Stage(..));
        let read = match need {
            Need::Maybe => upstream(&stack, &references, |_| true),
            // A cycle through another stage is for the graph to judge, as the two may interleave.
            Need::Yes | Need::No => upstream(&stack, &references, |it| !is_stage(it)),
        };
        let Some(block) = stack.blocks.get_mut(position) else {
            continue;
        };
        let is_withheld = match need {
            Need::No => read.iter().any(|it| !matches!(it, BlockAddress::Local(_))),
            Need::Maybe | Need::Yes => read.contains(&block.address),
        };
        if !is_withheld {
            block.references.extend(references);
        }
        if is_withheld || need == Need::No {
            let is_it = |it: &mut Body| {
                it.keyword == provider::SCHEMA.keyword && variable_of(it) == variable
            };
            let taken = Vec::from_iter(block.body.blocks.extract_if(.., is_it));
            if need == Need::Yes {
                problems.extend(taken.iter().map(|it| reads_its_user(it, block)));
            }
            match is_withheld {
                true => block.withheld_providers.extend(taken),
                false => block.spare_providers.extend(taken),
            }
        }
    }
    stack
}

fn reads_its_user(provider: &Body, stage: &Block) -> Diagnostic {
    let (title, address) = (provider.title(), &stage.address);
    Diagnostic::error(format!(
        "`{address}` uses {title}, which reads that same stage"
    ))
    .at(&provider.header, "")
    .at(stage.span(), "")
    .with_help(format!("give this stage a {title} block of its own"))
}

/// All that `references` lead to, going on only from the blocks that it `follows`.
fn upstream(
    stack: &Stack,
    references: &[Reference],
    follows: impl Fn(&BlockAddress) -> bool,
) -> HashSet<BlockAddress> {
    let (mut found, mut open) = (HashSet::new(), Vec::from_iter(references));
    while let Some(Reference { target, .. }) = open.pop() {
        if found.insert(target.clone()) && follows(target) {
            open.extend(stack.block(target).into_iter().flat_map(Block::references));
        }
    }
    found
}

/// Evaluates each stage with no variable, environment or result known, and looks at its modules.
fn needs(stack: &Arc<Stack>) -> Needs {
    let mut needs = Needs::new();
    let (contexts, _) = Context::for_checking(Arc::clone(stack), &Assignments::default());
    let Some(mut context) = contexts
        .into_iter()
        .next()
        .map(Context::with_unknown_variables)
    else {
        return needs;
    };
    context.any_of_glob = true;
    let mut values: BTreeMap<BlockAddress, Value> = BTreeMap::new();
    let locals = stack.blocks.iter().map(Block::address);
    let is_local = |it: &&BlockAddress| matches!(it, BlockAddress::Local(_));
    for block in order::dependencies_first(stack, locals.filter(is_local)) {
        if is_local(&&block.address) {
            let value = block_value(&Reader::new(&context, &values, Mode::Leaving), block);
            values.insert(block.address.clone(), value);
        }
    }
    let mut trees = Trees::new();
    for (position, block) in stack.blocks.iter().enumerate() {
        let variables: Vec<String> = shared(block).map(variable_of).collect();
        if variables.is_empty() {
            continue;
        }
        let reader = || Reader::new(&context, &values, Mode::Leaving);
        let all = match instances(&reader(), block) {
            Instances::Keyed(all) if !all.is_empty() => all,
            _ => Vec::from_iter(Instance::any(block, false)),
        };
        for instance in &all {
            let reader = reader().within(instance);
            let tool = (KIND.configure)(&mut reader.arguments(&block.body), block, instance);
            let ToolConfig::Terraform(config) = tool else {
                continue;
            };
            let tree = local_tree(&config, &mut trees);
            let matches = tree.map(|tree| tree.matches(&config.additions.providers, &[]));
            for variable in &variables {
                let mut matches = matches.iter().flatten();
                let found = matches.find(|it| it.provider.variable() == *variable);
                let need = needs.entry((position, variable.clone()));
                let need = need.or_insert(Need::No);
                *need = found.map_or(Need::Maybe, |it| it.need).max(*need);
            }
        }
    }
    needs
}

/// By the folder, the engine, and the name and text of each generated file of code.
type Trees = HashMap<(PathBuf, Option<Engine>, Vec<(PathBuf, Option<String>)>), ModuleTree>;

/// Nothing that `init` has fetched counts.
fn local_tree<'a>(config: &TerraformConfig, trees: &'a mut Trees) -> Option<&'a ModuleTree> {
    let Source::Local(dir) = config.source.known()? else {
        return None;
    };
    let files = &config.additions.files;
    let code = files.iter().filter(|it| it.is_code());
    let code = code.map(|it| (it.name.clone(), it.contents.as_str().map(str::to_owned)));
    let read = || {
        let engine = (config.engine).unwrap_or_else(|| module_folder::likely_engine(dir));
        ModuleTree::read_with(dir, engine, None, dir, files)
    };
    let key = (dir.clone(), config.engine, code.collect());
    Some(trees.entry(key).or_insert_with(read))
}

//! Turns "all that can be planned" into `-target` addresses that really match it.

use std::collections::BTreeSet;

use stack_hcl_parse::terraform::{InstanceAddress, ModuleId};

use crate::failure::Failure;
use crate::kinds::terraform::cli::plan::{Folder, PlanCommand};
use crate::kinds::terraform::cli::scratch::{PROBE, PROBE_USER, Scratch};
use crate::kinds::terraform::cli::stream;
use crate::kinds::terraform::cli::workdir::Workdir;
use crate::kinds::terraform::formats::moves;
use crate::kinds::terraform::formats::problem::Problem;
use crate::kinds::terraform::formats::state::State;
use crate::kinds::terraform::instance::request::Request;
use crate::kinds::terraform::rounds::targets;
use crate::system::env_changes::EnvChanges;

pub(crate) struct Keyed {
    pub targets: Vec<InstanceAddress>,
    /// Why some modules' instances could not be found.
    pub errors: Vec<Problem>,
}

/// Gives keys to the targets inside modules with `count` or `for_each`: without them they match nothing.
pub(super) async fn with_keys(
    request: &Request,
    workdir: &Workdir,
    state: &State,
    env: &EnvChanges,
    keyless: Vec<InstanceAddress>,
) -> Result<Keyed, Failure> {
    let tree = &workdir.module.tree;
    let probed: BTreeSet<ModuleId> = keyless
        .iter()
        .filter_map(|target| targets::keyed_ancestor(tree, target))
        .collect();
    if probed.is_empty() {
        return Ok(Keyed {
            targets: keyless,
            errors: Vec::new(),
        });
    }
    let probed: Vec<ModuleId> = probed.into_iter().collect();
    let (instances, errors) = probe(request, workdir, state, env, &probed).await?;
    let mut targets = Vec::new();
    for target in keyless {
        let Some(module) =
            targets::keyed_ancestor(tree, &target).map(|module| tree.module_address(module))
        else {
            targets.push(target);
            continue;
        };
        for instance in instances
            .iter()
            .filter(|instance| instance.keyless() == module)
        {
            let mut keyed = target.clone();
            keyed
                .module
                .splice(..instance.module.len(), instance.module.iter().cloned());
            targets.push(keyed);
        }
    }
    Ok(Keyed { targets, errors })
}

/// A keyless target matches nothing, yet what it depends on is planned in every instance.
async fn probe(
    request: &Request,
    workdir: &Workdir,
    state: &State,
    env: &EnvChanges,
    modules: &[ModuleId],
) -> Result<(BTreeSet<InstanceAddress>, Vec<Problem>), Failure> {
    let tree = &workdir.module.tree;
    let needed = tree.upstream(modules.iter().filter_map(|it| tree.module(*it).call));
    let state = state.copy_with(|object| {
        moves::block_of(tree, &object.address).is_some_and(|node| needed.contains(&node))
    });
    let scratch = Scratch::new(workdir, &state, &[], modules)?;
    let user = |module: &ModuleId| {
        let module = tree.module_address(*module);
        format!("{module}.terraform_data.{PROBE_USER}").parse().ok()
    };
    let mut targets: Vec<InstanceAddress> = modules.iter().filter_map(user).collect();
    loop {
        let command = PlanCommand {
            folder: Folder::Scratch(&scratch),
            targets: &targets,
            flags: vec!["-lock=false".into()],
            env,
        };
        let streamed =
            stream::follow(&workdir.module, command.plan_command(request, workdir)).await?;
        let moved = moves::missing_targets(&streamed.errors, &targets);
        if !moved.is_empty() {
            targets.extend(moved);
            continue;
        }
        if !streamed.output.success() && streamed.errors.is_empty() {
            return Err(streamed
                .output
                .failure("the instances of a module could not be listed"));
        }
        let instances = streamed.planned.iter().filter_map(|address| {
            let mut address: InstanceAddress = address.parse().ok()?;
            (address.resource.take()?.name == PROBE).then_some(address)
        });
        return Ok((instances.collect(), streamed.errors));
    }
}

//! Turns "all that can be planned" into `-target` addresses that really match it.

use std::collections::BTreeSet;

use stack_hcl_parse::terraform::{InstanceAddress, ModuleId, ModuleTree};

use crate::kinds::terraform::cli::plan::{Ground, Question};
use crate::kinds::terraform::formats::moves;

use crate::failure::Failure;
use crate::kinds::terraform::Request;
use crate::kinds::terraform::cli::scratch::{PROBE, PROBE_USER, Scratch};
use crate::kinds::terraform::cli::stream;
use crate::kinds::terraform::cli::workdir::Site;
use crate::kinds::terraform::formats::problem::Problem;
use crate::kinds::terraform::formats::state::State;
use crate::system::env_changes::EnvChanges;

#[derive(Default)]
pub(crate) struct Keyed {
    pub targets: Vec<InstanceAddress>,
    /// Why some modules' instances could not be found.
    pub errors: Vec<Problem>,
}

/// Gives keys to the targets inside modules with `count` or `for_each`: without them they match nothing.
pub(crate) async fn with_keys(
    request: &Request,
    site: &Site,
    state: &State,
    env: &EnvChanges,
    keyless: Vec<InstanceAddress>,
) -> Result<Keyed, Failure> {
    let tree = &site.tree;
    let probed: BTreeSet<ModuleId> = keyless
        .iter()
        .filter_map(|target| keyed_ancestor(tree, target))
        .collect();
    if probed.is_empty() {
        return Ok(Keyed {
            targets: keyless,
            errors: Vec::new(),
        });
    }
    let probed: Vec<ModuleId> = probed.into_iter().collect();
    let (instances, errors) = probe(request, site, state, env, &probed).await?;
    let mut targets = Vec::new();
    for target in keyless {
        let Some(module) = keyed_ancestor(tree, &target).map(|module| tree.module_address(module))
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

/// The innermost module around `target` that has instances.
fn keyed_ancestor(tree: &ModuleTree, target: &InstanceAddress) -> Option<ModuleId> {
    let own = usize::from(target.resource.is_none());
    tree.ancestry(tree.module_at(target)?)
        .skip(own)
        .find(|module| tree.module(*module).keyed)
}

/// A keyless target matches nothing, yet what it depends on is planned in every instance.
async fn probe(
    request: &Request,
    site: &Site,
    state: &State,
    env: &EnvChanges,
    modules: &[ModuleId],
) -> Result<(BTreeSet<InstanceAddress>, Vec<Problem>), Failure> {
    let tree = &site.tree;
    let needed = tree.upstream(
        modules
            .iter()
            .filter_map(|module| tree.module(*module).call),
    );
    let is_needed = |address: &InstanceAddress| {
        moves::home(tree, address).is_some_and(|node| needed.contains(&node))
    };
    let scratch = Scratch::new(
        site,
        &state.copy_with(|object| is_needed(&object.address)),
        &[],
        modules,
    )?;
    let user = |module: &ModuleId| {
        format!(
            "{}.terraform_data.{PROBE_USER}",
            tree.module_address(*module)
        )
        .parse()
        .ok()
    };
    let mut targets: Vec<InstanceAddress> = modules.iter().filter_map(user).collect();
    loop {
        let question = Question {
            ground: Ground::Scratch(&scratch),
            targets: &targets,
            flags: vec!["-lock=false".into()],
            env,
        };
        let streamed = stream::follow(site, question.plan_command(request, site)).await?;
        let mut moved: Vec<InstanceAddress> = streamed
            .errors
            .iter()
            .filter_map(moves::excluded)
            .flatten()
            .collect();
        moved.retain(|address| !targets.contains(address));
        if !moved.is_empty() {
            targets.extend(moved);
            continue;
        }
        if !streamed.output.success() && streamed.errors.is_empty() {
            return Err(streamed
                .output
                .failure("the instances of a module could not be listed"));
        }
        let instances = (streamed
            .planned
            .iter()
            .filter_map(|address| address.parse::<InstanceAddress>().ok()))
        .filter(|address| {
            address
                .resource
                .as_ref()
                .is_some_and(|resource| resource.name == PROBE)
        })
        .map(|address| InstanceAddress {
            resource: None,
            ..address
        });
        return Ok((instances.collect(), streamed.errors));
    }
}

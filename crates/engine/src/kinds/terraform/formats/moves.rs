//! `moved` blocks: a targeted plan is refused unless it covers both ends of every pending move.

use stack_hcl_parse::terraform::{InstanceAddress, InstanceKey, ModuleTree, Move, NodeId};

use super::problem::Problem;

/// The targets that the engine asks for in `errors`, beyond `targets`.
pub(crate) fn missing_targets(
    errors: &[Problem],
    targets: &[InstanceAddress],
) -> Vec<InstanceAddress> {
    let target = |line: &str| {
        let quoted = line.trim().strip_prefix("-target=")?;
        let unescaped = serde_json::from_str::<String>(quoted).ok();
        unescaped
            .as_deref()
            .unwrap_or(quoted.trim_matches('"'))
            .parse()
            .ok()
    };
    (errors.iter())
        .filter(|problem| problem.says("Moved resource instances excluded by targeting"))
        .flat_map(|problem| problem.detail.lines().filter_map(target))
        .filter(|address| !targets.contains(address))
        .collect()
}

/// The block that an address in the state belongs to once the moves are made.
pub(crate) fn block_of(tree: &ModuleTree, address: &InstanceAddress) -> Option<NodeId> {
    tree.resource(&destination(tree, address))
}

/// Where an instance of the state ends up.
pub(crate) fn new_address(tree: &ModuleTree, address: &InstanceAddress) -> InstanceAddress {
    let mut new = destination(tree, address);
    // Adding or removing `count` is a move too.
    match (
        tree.resource(&new).map(|node| tree.is_keyed(node)),
        last_key(&new),
    ) {
        (Some(true), None) => set_last_key(&mut new, Some(InstanceKey::Index(0))),
        (Some(false), Some(InstanceKey::Index(0))) => set_last_key(&mut new, None),
        _ => {}
    }
    new
}

fn destination(tree: &ModuleTree, address: &InstanceAddress) -> InstanceAddress {
    let step = |address: &InstanceAddress| {
        tree.moves()
            .iter()
            .find_map(|moved| apply(tree, moved, address))
    };
    let chain = std::iter::successors(Some(address.clone()), step).take(tree.moves().len() + 1);
    chain.last().unwrap_or_else(|| address.clone())
}

fn apply(tree: &ModuleTree, moved: &Move, address: &InstanceAddress) -> Option<InstanceAddress> {
    let path = &tree.module(moved.module).path;
    let (prefix, rest) = address.module.split_at_checked(path.len())?;
    let inner = InstanceAddress {
        module: rest.to_vec(),
        resource: address.resource.clone(),
    };
    if !prefix.iter().map(|step| &step.name).eq(path) || !moved.from.contains(&inner) {
        return None;
    }
    // A move from a whole resource or call to a whole one keeps each instance's key.
    let keeps_keys = last_key(&moved.from).is_none() && last_key(&moved.to).is_none();
    let old_key = match &moved.from.resource {
        Some(_) => last_key(&inner),
        None => inner
            .module
            .get(moved.from.module.len().checked_sub(1)?)?
            .key
            .as_ref(),
    };
    if !keeps_keys && old_key != last_key(&moved.from) {
        return None;
    }
    let mut new = moved.to.clone();
    if keeps_keys {
        set_last_key(&mut new, old_key.cloned());
    }
    if moved.from.resource.is_none() {
        new.module
            .extend(inner.module.iter().skip(moved.from.module.len()).cloned());
        new.resource = inner.resource;
    }
    new.module.splice(..0, prefix.iter().cloned());
    Some(new)
}

pub(crate) fn last_key(address: &InstanceAddress) -> Option<&InstanceKey> {
    address.resource.as_ref().map_or_else(
        || address.module.last()?.key.as_ref(),
        |resource| resource.key.as_ref(),
    )
}

/// The address of all the instances of a resource or a module call.
pub(crate) fn without_last_key(address: &InstanceAddress) -> InstanceAddress {
    let mut address = address.clone();
    set_last_key(&mut address, None);
    address
}

pub(crate) fn set_last_key(address: &mut InstanceAddress, key: Option<InstanceKey>) {
    match (&mut address.resource, address.module.last_mut()) {
        (Some(resource), _) => resource.key = key,
        (None, Some(module)) => module.key = key,
        (None, None) => {}
    }
}

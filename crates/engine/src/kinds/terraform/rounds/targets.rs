//! Chooses the `-target` addresses of a plan.

use std::collections::BTreeSet;

use stack_hcl_parse::terraform::{
    InstanceAddress, Mode, ModuleId, ModuleTree, Node, NodeId, NodeSet,
};

use crate::kinds::terraform::formats::moves;
use crate::kinds::terraform::formats::plan_file::ResourceChange;

/// Keyless targets that cover every managed resource and data source outside `blocked`, and
/// nothing inside it. They are whole modules where possible, but never one that holds an address
/// in `avoid`. Below a module with `count` or `for_each`, the caller has to add the keys.
pub(super) fn frontier(
    tree: &ModuleTree,
    blocked: &NodeSet,
    avoid: &[InstanceAddress],
) -> Vec<InstanceAddress> {
    let is_target = |node: &Node| node.is_applied() || node.mode() == Some(Mode::Data);
    let wanted = tree
        .nodes()
        .filter(|(_, node)| is_target(node))
        .map(|(id, _)| id);
    let targets = covering(tree, wanted, blocked, avoid).into_iter();
    targets
        .filter_map(|id| tree.address(id))
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect()
}

/// The resources and module calls that cover those of `wanted` that are not blocked.
pub(super) fn covering(
    tree: &ModuleTree,
    wanted: impl IntoIterator<Item = NodeId>,
    blocked: &NodeSet,
    avoid: &[InstanceAddress],
) -> NodeSet {
    // A module as a target selects the resources in it, and none of its other nodes.
    let selected = blocked.iter().map(|id| tree.node(*id));
    let selected = selected.filter(|node| node.is_applied() || node.mode().is_some());
    let holders = selected
        .map(|node| node.module)
        .chain(avoid.iter().map(|it| holder(tree, it)));
    let split: BTreeSet<ModuleId> = holders.flat_map(|module| tree.ancestry(module)).collect();
    let target = |id: NodeId| {
        let whole = tree
            .ancestry(tree.node(id).module)
            .take_while(|it| !split.contains(it));
        whole
            .filter_map(|module| tree.module(module).call)
            .last()
            .unwrap_or(id)
    };
    wanted
        .into_iter()
        .filter(|id| !blocked.contains(id))
        .map(target)
        .collect()
}

/// The innermost module of the configuration that holds `address`.
fn holder(tree: &ModuleTree, address: &InstanceAddress) -> ModuleId {
    let mut above = address.clone();
    loop {
        match tree.module_at(&above) {
            Some(module) => return module,
            None => drop(above.module.pop()),
        }
    }
}

/// Targets for `taken` and none of `waiting`, as wide as `whole` allows: a command line only holds so many.
pub(super) fn of_changes(
    taken: &[&ResourceChange],
    waiting: &[&ResourceChange],
    whole: &BTreeSet<InstanceAddress>,
) -> Vec<InstanceAddress> {
    let spares_the_rest = |target: &InstanceAddress| {
        !waiting
            .iter()
            .any(|delete| target.contains(&delete.address))
    };
    let mut targets = BTreeSet::new();
    for change in taken {
        let address = &change.address;
        let modules = (1..=address.module.len()).map(|depth| InstanceAddress {
            module: address.module[..depth].to_vec(),
            resource: None,
        });
        let mut inside_whole = false;
        let widest = modules.chain([address.clone()]).find_map(|mut target| {
            moves::set_last_key(&mut target, None);
            inside_whole |= target.resource.is_some() || whole.contains(&target.keyless());
            (inside_whole && spares_the_rest(&target)).then_some(target)
        });
        targets.insert(widest.unwrap_or_else(|| address.clone()));
        targets.extend(change.moved_from.clone());
    }
    let all = targets.clone();
    targets.retain(|target| {
        target.resource.is_none()
            || !all
                .iter()
                .any(|wider| wider.resource.is_none() && wider.contains(target))
    });
    targets.into_iter().collect()
}

/// The innermost module around `target` that has instances.
pub(crate) fn keyed_ancestor(tree: &ModuleTree, target: &InstanceAddress) -> Option<ModuleId> {
    let own = usize::from(target.resource.is_none());
    tree.ancestry(tree.module_at(target)?)
        .skip(own)
        .find(|module| tree.module(*module).keyed)
}

//! The fewest targets that take in everything that is not blocked.

use std::collections::BTreeSet;

use stack_hcl_parse::terraform::{
    InstanceAddress, Mode, ModuleId, ModuleTree, Node, NodeId, NodeSet,
};

/// Keyless targets that cover every managed resource and data source outside `blocked`, and
/// nothing inside it. They are whole modules where possible, but never one that holds an address
/// in `avoid`. Below a module with `count` or `for_each`, the caller has to add the keys.
pub(crate) fn frontier(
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
pub(crate) fn covering(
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

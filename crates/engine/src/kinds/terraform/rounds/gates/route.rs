//! Finds the references that truly make one node wait for another. The shortest path often does not.

use stack_hcl_parse::terraform::{Edge, ModuleTree, NodeId, NodeKind, NodeSet, Role};

use super::providers::{is_cluster, may_start_server, runs_commands};

/// Edges, of which each starts where the one before it ends.
pub(crate) type Route<'a> = Vec<&'a Edge>;

/// The way by which a value gets to `from` from one of `ends`, or else any way. `first` is the
/// argument that reads the value.
pub(crate) fn by_value<'a>(
    tree: &'a ModuleTree,
    from: NodeId,
    first: Option<&Role>,
    ends: &NodeSet,
) -> Route<'a> {
    let starts_well = |id, edge: &Edge| id != from || first.is_none_or(|role| edge.role == *role);
    let carries_value = |id, edge: &Edge| {
        starts_well(id, edge)
            && !matches!(edge.role, Role::DependsOn | Role::Provider)
            && tree.node(edge.to).kind != NodeKind::Call
    };
    to_likeliest_server(tree, from, ends, carries_value)
        .or_else(|| to_nearest(tree, from, ends, starts_well))
        .or_else(|| to_nearest(tree, from, ends, |_, _| true))
        .unwrap_or_default()
}

/// The way to one of `ends` through a `depends_on` of `from` or of its modules, or else any way.
pub(crate) fn by_depends_on<'a>(tree: &'a ModuleTree, from: NodeId, ends: &NodeSet) -> Route<'a> {
    let waits = |id, edge: &Edge| match id == from || tree.node(id).kind == NodeKind::Call {
        true => matches!(edge.role, Role::DependsOn | Role::Module),
        false => edge.role != Role::Provider,
    };
    to_nearest(tree, from, ends, waits)
        .or_else(|| to_nearest(tree, from, ends, |_, edge| edge.role != Role::Provider))
        .unwrap_or_default()
}

fn to_nearest<'a>(
    tree: &'a ModuleTree,
    from: NodeId,
    ends: &NodeSet,
    follows: impl Fn(NodeId, &Edge) -> bool,
) -> Option<Route<'a>> {
    let mut route = tree.route(from, ends, follows);
    // All of a module is equally near, and its first resource may be a log group.
    let is_whole = |id: NodeId| tree.node(id).kind == NodeKind::Whole;
    let leads_inside = |id, edge: &Edge| is_whole(id) && edge.role == Role::Module;
    if let Some(at) = route.iter().position(|edge| is_whole(edge.to))
        && let Some(inside) = to_likeliest_server(tree, route[at].to, ends, leads_inside)
    {
        route.splice(at + 1.., inside);
    }
    (!route.is_empty()).then_some(route)
}

fn to_likeliest_server<'a>(
    tree: &'a ModuleTree,
    from: NodeId,
    ends: &NodeSet,
    follows: impl Copy + Fn(NodeId, &Edge) -> bool,
) -> Option<Route<'a>> {
    let rank = |id: NodeId| {
        let is_cluster = tree.node(id).resource_type().is_some_and(is_cluster);
        let signs = [
            is_cluster,
            runs_commands(tree, id),
            may_start_server(tree, id),
        ];
        signs.iter().take_while(|sign| !**sign).count()
    };
    let mut ranks: [NodeSet; 4] = Default::default();
    for end in ends {
        ranks[rank(*end)].insert(*end);
    }
    (ranks.iter().filter(|ends| !ends.is_empty()))
        .map(|ends| tree.route(from, ends, follows))
        .find(|route| !route.is_empty())
}

/// Those of `nodes` that are `pending`, or all of them if none is.
pub(crate) fn still_pending(nodes: &NodeSet, pending: &NodeSet) -> NodeSet {
    let left = nodes.iter().filter(|id| pending.contains(id));
    match left.copied().collect::<NodeSet>() {
        left if left.is_empty() => nodes.clone(),
        left => left,
    }
}

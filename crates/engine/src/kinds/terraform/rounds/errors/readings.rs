//! Finds where a plan read the world on its way to an error.
//!
//! Only there can it fail for a matter of order: in a data source, a refresh, an import, a file
//! function or a provider's dry run, or in an expression that is made of one of those.

use std::collections::BTreeSet;

use stack_hcl_parse::syntax::Span;
use stack_hcl_parse::terraform::{Mode, ModuleTree, NodeId, NodeKind, NodeSet, Origins, Role};

use crate::kinds::terraform::formats::moves;
use crate::kinds::terraform::formats::outcome::PlanOutcome;
use crate::kinds::terraform::formats::plan_file::{PlanFile, Verb};
use crate::kinds::terraform::formats::problem::Problem;
use crate::kinds::terraform::rounds::facts::Facts;
use crate::kinds::terraform::rounds::gates::implicit::Writers;
use crate::kinds::terraform::rounds::gates::links;
use crate::kinds::terraform::rounds::gates::providers::{self, Peer};
use crate::plan::GateKind;

/// An error of a plan, and where in the module it is.
pub(crate) struct PlanError {
    pub problem: Problem,
    /// The blocks that it may be about.
    pub nodes: Vec<NodeId>,
    pub span: Option<Span>,
    /// It may quote a value that is made of a secret, so no plan may show it.
    pub may_hold_secret: bool,
}

pub(super) struct Reading {
    pub kind: GateKind,
    /// The data sources whose results the failing expression is made of.
    pub data: NodeSet,
    /// All that lies before it.
    pub before: NodeSet,
}

/// `nodes` are the blocks that failed. `None` if the error comes from the source alone.
pub(super) fn behind(
    facts: Facts<'_>,
    error: &PlanError,
    nodes: &[NodeId],
    outcome: &PlanOutcome,
) -> Option<Reading> {
    let tree = facts.tree;
    let (problem, node) = (&error.problem, tree.node(*nodes.first()?));
    let by_block = |kind| {
        let mut before = tree.upstream(nodes.iter().copied().chain(writers(tree, nodes)));
        if kind != GateKind::Crd {
            before.extend(around_the_server(facts, nodes));
        }
        if kind == GateKind::Data {
            before.extend(modules_looked_into(tree, nodes));
        }
        let data = NodeSet::new();
        Some(Reading { kind, data, before })
    };
    // An error without an address is the engine's own.
    let from_provider = problem.address.is_some() || problem.got_no_answer();
    if problem.lacks_kind() {
        return by_block(GateKind::Crd);
    } else if from_provider && matches!(node.mode(), Some(Mode::Data | Mode::Ephemeral)) {
        return by_block(GateKind::Data);
    } else if problem.got_no_answer() || (from_provider && node.provider_type().is_some()) {
        return by_block(GateKind::Provider);
    } else if outcome.is_invalid {
        return None;
    }
    let at = error.span.as_ref();
    let origins = Vec::from_iter(nodes.iter().filter_map(|id| tree.origins_at(*id, at?)));
    let is_import = matches!(node.kind, NodeKind::Import { .. });
    if !origins.is_empty() {
        // A provider that finds fault with an argument points at it.
        of_expression(tree, &origins, &outcome.plan)
    } else if is_import || (error.nodes.is_empty() && is_imported(tree, *nodes.first()?)) {
        by_block(GateKind::Import)
    } else if error.nodes.is_empty() || (from_provider && asks_server(facts, outcome, nodes)) {
        by_block(GateKind::Resource)
    } else {
        None
    }
}

/// Whether planning these resources reads the world. A cloud's provider does so only to refresh or
/// import one, and the others may also try a new one on their server.
fn asks_server(facts: Facts<'_>, outcome: &PlanOutcome, nodes: &[NodeId]) -> bool {
    let tree = facts.tree;
    let mut providers = nodes.iter().flat_map(|id| tree.node(*id).providers());
    match providers.next().map(|id| providers::peer_of(tree, id)) {
        Some(Peer::Nothing) => false,
        Some(Peer::Cloud) => {
            let refreshed = outcome.refreshed_state();
            let stored = refreshed
                .as_ref()
                .unwrap_or(facts.state)
                .managed_blocks(tree);
            (nodes.iter()).any(|id| stored.contains(id) || is_imported(tree, *id))
        }
        _ => true,
    }
}

fn of_expression(tree: &ModuleTree, origins: &[Origins], plan: &PlanFile) -> Option<Reading> {
    let is_planned = |id: NodeId, verb: Verb| {
        (plan.resources.iter()).any(|it| it.node == Some(id) && it.verb == verb)
    };
    // A data source that waits for the apply has read nothing. A resource that is to be updated
    // still has the values of its refresh.
    let was_read = |id: &NodeId| match tree.node(*id).mode() {
        Some(Mode::Managed) => is_planned(*id, Verb::Update),
        _ => !is_planned(*id, Verb::Read),
    };
    let resources = origins.iter().flat_map(|it| &it.resources).copied();
    let read = Vec::from_iter(resources.filter(was_read));
    let file_readers = Vec::from_iter(origins.iter().flat_map(|it| &it.file_readers).copied());
    if read.is_empty() && file_readers.is_empty() {
        return None;
    }
    let mut seeds = read.clone();
    seeds.extend(writers(tree, &read));
    seeds.extend(writers(tree, &file_readers));
    seeds.extend(origins.iter().flat_map(|it| &it.file_arguments));
    let is_data = |id: &NodeId| !tree.node(*id).is_applied();
    let data: NodeSet = read.iter().copied().filter(is_data).collect();
    let kind = match (data.is_empty(), file_readers.is_empty()) {
        (false, _) => GateKind::Data,
        (true, false) => GateKind::File,
        (true, true) => GateKind::Resource,
    };
    let mut before = tree.upstream(seeds);
    before.extend(modules_looked_into(
        tree,
        &Vec::from_iter(data.iter().copied()),
    ));
    // A local cannot wait for what writes its file, but what uses the local can.
    before.extend(awaited_writers(tree, file_readers));
    Some(Reading { kind, data, before })
}

/// What is built on a server's own dependencies, before the gate that `nodes` are behind. A provider
/// needs grants and firewall rules that it never mentions.
fn around_the_server(facts: Facts<'_>, nodes: &[NodeId]) -> NodeSet {
    (facts.gates.iter())
        .filter(|gate| nodes.iter().any(|node| gate.users.contains(node)))
        .flat_map(|gate| &facts.tree.downstream(gate.dependencies.iter().copied()) - &gate.users)
        .collect()
}

/// The resources of each other module whose own resources a data source is asked about. What it
/// looks for may be among them, as a network's subnets are.
fn modules_looked_into(tree: &ModuleTree, data: &[NodeId]) -> NodeSet {
    let homes = data
        .iter()
        .flat_map(|id| tree.ancestry(tree.node(*id).module));
    let homes = BTreeSet::from_iter(homes);
    let edges = data.iter().flat_map(|id| &tree.node(*id).edges);
    let arguments = edges.filter(|edge| matches!(edge.role, Role::Argument(_) | Role::ForEach));
    let asked = links::nearest_applied(tree, arguments.map(|edge| edge.to));
    let modules = asked
        .into_iter()
        .flat_map(|id| tree.ancestry(tree.node(id).module));
    let modules = BTreeSet::from_iter(modules.filter(|it| !homes.contains(it)));
    (tree.nodes())
        .filter(|(_, node)| tree.ancestry(node.module).any(|it| modules.contains(&it)))
        .map(|(id, _)| id)
        .collect()
}

/// The commands that the users of `readers` come after, and the files that they name in `depends_on`.
fn awaited_writers(tree: &ModuleTree, readers: Vec<NodeId>) -> impl Iterator<Item = NodeId> {
    let earlier = tree.upstream(tree.downstream(readers));
    let edges = earlier.iter().flat_map(|id| &tree.node(*id).edges);
    let waits = edges.filter(|edge| edge.role == Role::DependsOn);
    let named = tree.upstream(waits.map(|edge| edge.to));
    earlier.into_iter().filter(move |id| {
        providers::runs_commands(tree, *id)
            || (named.contains(id) && !tree.files_written(*id).is_empty())
    })
}

/// The resources that write a file that one of `readers` names.
fn writers(tree: &ModuleTree, readers: &[NodeId]) -> Vec<NodeId> {
    let writers = Writers::of(tree);
    let found = (readers.iter()).flat_map(|reader| writers.for_reader(tree, *reader));
    found.map(|(writer, _)| writer).collect()
}

fn is_imported(tree: &ModuleTree, id: NodeId) -> bool {
    (tree.node(id).edges.iter()).any(|edge| edge.role == Role::Import)
}

/// The blocks that an error without a place is about. The engine plans all that does not depend on
/// a failure, so they are the first stored or imported ones that it left out, beside `skipped`.
pub(super) fn unplanned(facts: Facts<'_>, outcome: &PlanOutcome, skipped: &NodeSet) -> Vec<NodeId> {
    let tree = facts.tree;
    let refreshed = outcome.refreshed_state();
    let changes = &outcome.plan.resources;
    let planned: BTreeSet<_> = changes.iter().map(|it| &it.address).collect();
    let stored = (refreshed.as_ref().unwrap_or(facts.state).managed())
        .map(|object| moves::new_address(tree, &object.address))
        .filter(|address| !planned.contains(address))
        .filter_map(|address| tree.resource(&address));
    let imported = (tree.nodes().map(|(id, _)| id))
        .filter(|id| is_imported(tree, *id) && changes.iter().all(|it| it.node != Some(*id)));
    let failed: NodeSet = (stored.chain(imported))
        .filter(|id| !skipped.contains(id))
        .collect();
    let later = tree.downstream(failed.iter().flat_map(|id| tree.dependents(*id)).copied());
    (&failed - &later).into_iter().collect()
}

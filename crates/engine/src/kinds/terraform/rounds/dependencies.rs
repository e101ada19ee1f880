//! Decides from a plan whether a gate has to stay closed.
//!
//! It does while its provider's settings are unknown or about to differ, and while what the
//! provider connects to may be created or replaced. The engine orders every other change itself.

use std::cell::LazyCell;

use stack_hcl_parse::syntax::Span;
use stack_hcl_parse::terraform::{Edge, Mode, ModuleTree, NodeId, NodeKind, NodeSet, Role};

use super::facts::Facts;
use super::gates::gate::Gate;
use super::gates::{links, providers};
use crate::kinds::terraform::formats::moves;
use crate::kinds::terraform::formats::plan_file::{PlanFile, ResourceChange, Verb};
use crate::kinds::terraform::formats::state::Object;

/// What is known of a provider's settings, before and after a plan is applied.
#[derive(Default)]
pub(crate) struct Settings {
    /// The expressions whose value is known, and stays the same.
    pub steady: Vec<Span>,
    /// The settings that are texts.
    pub texts: Vec<String>,
}

/// The planned changes that have to be applied before anything behind `gate` is planned.
///
/// What this run has applied already does not count, as some resources change on every plan.
pub(crate) fn pending<'a>(
    facts: Facts<'_>,
    gate: &Gate,
    plan: &'a PlanFile,
    settings: impl Fn(NodeId) -> Settings,
) -> Vec<&'a ResourceChange> {
    let tree = facts.tree;
    let settings = LazyCell::new(|| settings(gate.subject));
    let users = LazyCell::new(|| stored_users(facts, gate));
    let is_dependency = |change: &&ResourceChange| change.is_in(&gate.dependencies);
    let closes = |change: &&ResourceChange| {
        // A round would delete the old object before its users have the new one.
        let is_in_use = || !users_of_old_object(facts, change, &gate.users).is_empty();
        change.is_in(&gate.awaited)
            || (!is_in_use()
                && (may_be_new_server(facts, gate, &users, change, plan)
                    || changes_settings(tree, gate, &settings, change)))
    };
    let mut pending: Vec<_> = (plan.constructive().filter(is_dependency))
        .filter(|change| change.alters() && !facts.history.applied.contains(&change.address))
        .filter(closes)
        .collect();
    if pending.is_empty() && !unknown_reads(tree, gate.subject, plan).is_empty() {
        // Even a delete makes a data source wait for the apply.
        pending.extend(
            plan.constructive()
                .chain(plan.deletes())
                .filter(is_dependency),
        );
    }
    pending
}

/// The resources in the state that wait for `gate`.
fn stored_users<'a>(facts: Facts<'a>, gate: &Gate) -> Vec<&'a Object> {
    let is_user = |object: &&Object| {
        facts.belongs_to(object, &gate.users) && !facts.is_among(&object.address, &gate.alongside)
    };
    facts.state.managed().filter(is_user).collect()
}

/// Whether `change` may make the server behind `gate`, or make it anew.
fn may_be_new_server(
    facts: Facts<'_>,
    gate: &Gate,
    users: &[&Object],
    change: &ResourceChange,
    plan: &PlanFile,
) -> bool {
    let (tree, state) = (facts.tree, facts.state);
    let was_needed =
        |it: &ResourceChange| users.iter().any(|user| state.depends(user, &it.address));
    let may_be_it =
        |node: &NodeId| gate.direct.contains(node) || providers::may_be_server(tree, *node);
    match (change.verb, change.node.filter(may_be_it)) {
        // Stored users show that the server is there, unless this stands in for something of theirs.
        (Verb::Create, Some(node)) => {
            let is_stored = |object: &Object| moves::block_of(tree, &object.address) == Some(node);
            users.is_empty()
                || change.drifted
                || (was_needed(change) && !state.managed().any(is_stored))
                || (plan.deletes()).any(|it| it.type_name() == change.type_name() && was_needed(it))
        }

        (Verb::Replace, Some(_)) => true,
        _ => false,
    }
}

/// The stored blocks of `among` for which `create_before_destroy` keeps the old object of a
/// replacement: those that depend on it other than through their provider.
pub(crate) fn users_of_old_object(
    facts: Facts<'_>,
    change: &ResourceChange,
    among: &NodeSet,
) -> NodeSet {
    let tree = facts.tree;
    let replaced = change.node.filter(|_| change.sides.creates_first());
    let users = links::reach(replaced, |id| {
        let dependents = tree.dependents(id).iter().copied();
        dependents.filter(|it| tree.node(*it).provider_type().is_none())
    });
    let users = &NodeSet::from_iter(users) & among;
    (facts.state.managed().filter(|_| !users.is_empty()))
        .filter_map(|object| moves::block_of(tree, &object.address))
        .filter(|node| users.contains(node))
        .collect()
}

fn changes_settings(
    tree: &ModuleTree,
    gate: &Gate,
    settings: &Settings,
    change: &ResourceChange,
) -> bool {
    let is_steady = |edge: &Edge| {
        settings
            .steady
            .iter()
            .any(|span| is_inside(&edge.span, span))
    };
    let is_changed = |(node, attribute): &(NodeId, Option<&str>)| {
        change.node == Some(*node) && attribute.is_none_or(|name| change.sides.changes(name))
    };
    // A data source that was read before the change gives the old values, whatever it is asked.
    let mut read = reads_by(tree, gate.subject, |edge| !is_steady(edge));
    let data = reads(tree, gate.subject).into_iter().map(|(node, _)| node);
    let data = data.filter(|node| !tree.node(*node).is_applied());
    read.extend(
        Vec::from_iter(data)
            .into_iter()
            .flat_map(|it| arguments(tree, it, |_| true)),
    );
    // A setting may also be given to the server, as a password is, or be looked up there.
    let touches = |text: &String| change.sides.adds_or_drops(text);
    let is_shared = change.verb != Verb::Create
        && change.is_in(&gate.direct)
        && settings.texts.iter().any(touches);
    is_shared || read.iter().any(is_changed)
}

pub(crate) fn is_inside(inner: &Span, outer: &Span) -> bool {
    inner.file().path() == outer.file().path() && outer.range().contains(&inner.range().start)
}

/// The planned changes that leave a part of `provider`'s configuration unknown.
pub(super) fn unknown_reads<'a>(
    tree: &ModuleTree,
    provider: NodeId,
    plan: &'a PlanFile,
) -> Vec<&'a ResourceChange> {
    let reads = reads(tree, provider);
    let is_unknown = |change: &&ResourceChange| {
        let pending = change.alters() || change.verb == Verb::Read;
        let mut attributes = reads.iter().filter(|(node, _)| Some(*node) == change.node);
        pending && attributes.any(|(_, attribute)| change.sides.is_unknown(*attribute))
    };
    plan.resources.iter().filter(is_unknown).collect()
}

/// The resource attributes whose values reach `provider`, where `None` is all of a resource.
pub(crate) fn reads(tree: &ModuleTree, provider: NodeId) -> Vec<(NodeId, Option<&str>)> {
    reads_by(tree, provider, |_| true)
}

/// As [`reads`], through some of the provider's own references.
pub(crate) fn reads_by(
    tree: &ModuleTree,
    provider: NodeId,
    counts: impl Fn(&Edge) -> bool,
) -> Vec<(NodeId, Option<&str>)> {
    match tree.node(provider).provider_type() {
        Some(_) => arguments(tree, provider, counts),
        None => Vec::new(),
    }
}

/// The resource attributes whose values reach `block` through the references that count.
fn arguments(
    tree: &ModuleTree,
    block: NodeId,
    counts: impl Fn(&Edge) -> bool,
) -> Vec<(NodeId, Option<&str>)> {
    let (mut reads, mut seen, mut next) = (Vec::new(), NodeSet::new(), vec![block]);
    while let Some(id) = next.pop() {
        let node = tree.node(id);
        // An ephemeral resource is not opened while anything that it depends on is pending.
        let is_ephemeral = node.mode() == Some(Mode::Ephemeral);
        for edge in node.edges.iter().filter(|edge| id != block || counts(edge)) {
            let target = tree.node(edge.to);
            let only_orders = matches!(edge.role, Role::DependsOn | Role::Provider)
                || target.kind == NodeKind::Call;
            if only_orders && !is_ephemeral {
                continue;
            }
            if target.is_applied() || target.mode() == Some(Mode::Data) {
                let is_resource = target.mode().is_some() && !is_ephemeral;
                reads.push((edge.to, edge.attribute.as_deref().filter(|_| is_resource)));
            } else if seen.insert(edge.to) {
                next.push(edge.to);
            }
        }
    }
    reads
}

//! Decides from a plan whether a gate's dependencies have changes left.

use std::collections::BTreeSet;

use stack_hcl_parse::terraform::{
    Edge, InstanceAddress, Mode, ModuleTree, NodeId, NodeKind, NodeSet, Role,
};

use super::gates::gate::Gate;
use crate::kinds::terraform::formats::plan_file::{PlanFile, ResourceChange, Verb};

/// The planned changes that have to be applied before anything behind `gate` is planned.
///
/// An update further upstream does not count unless it makes the provider's configuration unknown.
/// Nor does what this run has applied already: some resources change on every plan.
pub(crate) fn pending<'a>(
    tree: &ModuleTree,
    gate: &Gate,
    plan: &'a PlanFile,
    applied: &BTreeSet<InstanceAddress>,
) -> Vec<&'a ResourceChange> {
    let is_dependency = |change: &&ResourceChange| change.is_in(&gate.dependencies);
    let matters = |change: &&ResourceChange| {
        change.alters()
            && (change.is_in(&gate.direct) || change.verb != Verb::Update)
            && !applied.contains(&change.address)
    };
    let mut pending: Vec<_> = (plan.constructive().filter(is_dependency))
        .filter(matters)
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
    let mut reads = Vec::new();
    let mut seen = NodeSet::new();
    let mut next: Vec<NodeId> = tree
        .node(provider)
        .provider_type()
        .map(|_| provider)
        .into_iter()
        .collect();
    while let Some(id) = next.pop() {
        let node = tree.node(id);
        // An ephemeral resource is not opened while anything that it depends on is pending.
        let is_ephemeral = node.mode() == Some(Mode::Ephemeral);
        for edge in node
            .edges
            .iter()
            .filter(|edge| id != provider || counts(edge))
        {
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

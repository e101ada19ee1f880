//! Says in a plan which parts wait for a file or a data source.

use std::collections::{BTreeMap, BTreeSet};

use stack_hcl_parse::terraform::{ModuleTree, NodeId, NodeKind, NodeSet};

use crate::kinds::terraform::instance::module::Module;
use crate::kinds::terraform::rounds::facts::Source;
use crate::kinds::terraform::secrets::sensitivity::output_label;
use crate::plan::{Deferred, StageAction, StagePlan};

/// All that is in doubt is deferred. A change there stays in the plan, but its values may differ.
pub(crate) fn show(module: &Module, plan: &mut StagePlan) {
    let (tree, reads) = (&module.tree, &module.pending_reads);
    let mut waits: BTreeMap<NodeId, BTreeSet<&String>> = BTreeMap::new();
    for (reader, stages) in &reads.in_doubt {
        for node in tree.downstream([*reader]) {
            waits.entry(node).or_default().extend(stages);
        }
    }
    let node_of = |address: &str| tree.resource(&address.parse().ok()?);
    let mut shown = NodeSet::new();
    for change in &mut plan.changes {
        let node = node_of(&change.address);
        if let Some((node, stages)) = node.and_then(|node| waits.get_key_value(&node))
            && plan.facts.values.remove(&change.address).is_some()
        {
            let stages = Vec::from_iter(stages.iter().map(|it| it.as_str())).join(" and ");
            let doubt = format!("may differ after {stages}");
            let notes = Vec::from_iter(change.note.take().into_iter().chain([doubt]));
            change.note = Some(notes.join("; "));
            // Its block may gain instances.
            let may_grow = tree.is_keyed(*node) || change.address.contains('[');
            shown.extend((!may_grow).then_some(*node));
        }
    }
    let mut has_output = false;
    for output in tree.root_outputs() {
        if (tree.output(&output.name)).is_some_and(|node| waits.contains_key(&node)) {
            plan.facts.values.remove(&output_label(&output.name));
            has_output = true;
        }
    }
    let readers_of_outputs = reads.in_doubt.keys().filter(|_| has_output);
    let readers_of_outputs = NodeSet::from_iter(readers_of_outputs.copied());
    let has_resource = waits.keys().any(|node| tree.node(*node).is_applied());
    waits.retain(|node, _| match has_resource {
        true => tree.node(*node).is_applied() && !shown.contains(node),
        false => readers_of_outputs.contains(node),
    });
    for read in reads.foreseen.iter().filter(|it| it.source == Source::File) {
        for node in first_blocks(tree, read.node) {
            waits.entry(node).or_default().extend(&read.waits_for);
        }
    }
    // An early part has deferred entries of its own, and is unchanged all the same.
    if plan.action == StageAction::None && !waits.is_empty() {
        plan.action = StageAction::Deferred;
    }
    let listed: BTreeSet<String> = plan.deferred.iter().map(|it| it.address.clone()).collect();
    let deferred = waits.into_iter().map(|(node, stages)| Deferred {
        address: tree.label(node),
        waits_for: stages.into_iter().cloned().collect(),
    });
    (plan.deferred).extend(deferred.filter(|it| !listed.contains(&it.address)));
}

/// The resources, data sources and module calls that `reader` is, or that first take its value.
fn first_blocks(tree: &ModuleTree, reader: NodeId) -> NodeSet {
    let (mut seen, mut open, mut found) = (NodeSet::new(), vec![reader], NodeSet::new());
    while let Some(node) = open.pop() {
        if tree.address(node).is_some() && tree.node(node).kind != NodeKind::Whole {
            found.insert(node);
        } else if seen.insert(node) {
            open.extend(tree.dependents(node));
        }
    }
    found
}

//! Says where it matters that a round goes without the resources that wait for a later one.

use std::collections::BTreeSet;

use stack_hcl_parse::syntax::Diagnostic;
use stack_hcl_parse::terraform::{InstanceAddress, ModuleTree, NodeId, NodeSet};

use super::diagnosis;
use crate::kinds::terraform::formats::plan_file::ResourceChange;
use crate::kinds::terraform::formats::problem::Problem;
use crate::kinds::terraform::instance::module::Module;
use crate::kinds::terraform::instance::request::Request;
use crate::kinds::terraform::rounds::facts::Facts;
use crate::kinds::terraform::rounds::trial::TrialPlan;
use crate::kinds::terraform::rounds::{Gate, dependencies};

const MOST_NAMED: usize = 5;

/// For a round that failed with `errors` while `blocked` waited. No source shows that a resource
/// finishes only beside one of those.
pub(crate) fn left_behind(
    request: &Request,
    module: &Module,
    gates: &[Gate],
    blocked: &NodeSet,
    errors: &[Problem],
) -> Option<Diagnostic> {
    let tree = &module.tree;
    let names = names(tree, blocked)?;
    let notice = Diagnostic::warning(format!(
        "this round failed while others were left for a later round: {names}"
    ));
    let mut failed: NodeSet = errors.iter().flat_map(|it| module.nodes_of(it)).collect();
    failed.retain(|id| tree.node(*id).is_applied());
    let could_wait =
        |gate: &&Gate| blocked.contains(&gate.subject) && !failed.is_subset(&gate.dependencies);
    let Some(gate) = gates.iter().find(could_wait) else {
        return Some(notice);
    };
    let failed = failed.difference(&gate.dependencies);
    let failed = Vec::from_iter(failed.map(|id| format!("{:?}", tree.label(*id))));
    let subject = tree.label(gate.subject);
    let gate = format!("gate {subject:?} {{ alongside = [{}] }}", failed.join(", "));
    Some(notice.with_help(format!(
        "if what failed can only finish beside one of those, as nodes need their network plugin, {}",
        diagnosis::how_to_add(request, &gate)
    )))
}

/// A warning for each `create_before_destroy` that `round` cannot keep. A targeted apply deletes
/// the old object, whoever still uses it.
pub(super) fn early_deletes(
    facts: Facts<'_>,
    trial: &TrialPlan,
    round: &[InstanceAddress],
) -> Vec<String> {
    let warn = |change: &ResourceChange| {
        let users = dependencies::users_of_old_object(facts, change, &trial.blocked);
        Some(format!(
            "warning: the old {} is deleted before {} can be planned, in spite of create_before_destroy",
            change.address.keyless(),
            names(facts.tree, &users)?
        ))
    };
    let replaced = (trial.outcome.plan.resources.iter()).filter(|it| {
        it.sides.creates_first() && round.iter().any(|target| target.contains(&it.address))
    });
    BTreeSet::from_iter(replaced.filter_map(warn))
        .into_iter()
        .collect()
}

/// The first few resources among `nodes`, if it has any.
fn names(tree: &ModuleTree, nodes: &NodeSet) -> Option<String> {
    let is_applied = |id: &&NodeId| tree.node(**id).is_applied();
    let mut names = Vec::from_iter(nodes.iter().filter(is_applied).map(|id| tree.label(*id)));
    if names.len() > MOST_NAMED {
        let rest = names.split_off(MOST_NAMED - 1).len();
        return Some(format!("{} and {rest} more", names.join(", ")));
    }
    (!names.is_empty()).then(|| names.join(", "))
}

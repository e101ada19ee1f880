//! Tells an error that an earlier round would cure from a mistake in the module.

use stack_hcl_parse::eval::View;
use stack_hcl_parse::terraform::{InstanceAddress, Mode, ModuleTree, Node, NodeId, NodeSet};

use super::facts::Facts;
use super::wait::{Cause, Wait};
use crate::kinds::terraform::formats::plan_file::{self, PlanFile, ResourceChange, Verb};
use crate::kinds::terraform::formats::problem::Problem;
use crate::plan::{GateKind, Location, Reason};

/// An error of a plan, and where in the module it is.
pub(crate) struct PlanError {
    pub problem: Problem,
    /// The blocks that it may be about.
    pub nodes: Vec<NodeId>,
    pub location: Option<Location>,
}

pub(crate) enum Verdict {
    /// It may go once something else is applied.
    NotYet(Box<Wait>),
    /// An expression is unknown, and nothing that is pending would make it known.
    NeverKnown,
    Mistake,
}

pub(super) fn classify(facts: Facts<'_>, error: &PlanError, plan: &PlanFile) -> Verdict {
    let Facts { tree, scope, .. } = facts;
    let nodes = failed_nodes(tree, &error.nodes, plan);
    let Some((first, kind)) =
        (nodes.first()).and_then(|it| Some((*it, kind(&error.problem, tree.node(*it))?)))
    else {
        return Verdict::Mistake;
    };
    let blocked = facts.behind(nodes.iter().copied());
    let cures = cures(kind, &tree.upstream(nodes.iter().copied()), &blocked, plan);
    let inputs = scope.unknown_inputs.iter();
    let unknown = tree.downstream(inputs.filter_map(|input| tree.variable(&input.name)));
    let by_input = nodes.iter().any(|node| unknown.contains(node));
    let by_server = matches!(kind, GateKind::Provider | GateKind::Data | GateKind::Crd);
    let cause = if cures.is_empty() && !scope.waits_for.is_empty() && (by_input || by_server) {
        Cause::Outside(scope.waits_for.clone())
    } else if !cures.is_empty() || (kind == GateKind::Crd && !facts.history.applied.is_empty()) {
        Cause::Changes(cures, Some(error.problem.clone()))
    } else if by_server {
        return Verdict::Mistake;
    } else {
        return Verdict::NeverKnown;
    };
    let reason = Reason {
        kind,
        message: message(kind, &tree.label(first)),
        location: error.location.clone(),
    };
    Verdict::NotYet(Box::new(Wait {
        reason,
        blocked,
        cause,
    }))
}

/// The engine does not say which call of a module it means, but it planned nothing behind that one.
fn failed_nodes(tree: &ModuleTree, nodes: &[NodeId], plan: &PlanFile) -> Vec<NodeId> {
    let got_planned = |node: &NodeId| {
        let behind = tree.downstream([*node]);
        (plan.resources.iter()).any(|change| change.verb != Verb::Delete && change.is_in(&behind))
    };
    let mut nodes = nodes.to_vec();
    if nodes.len() > 1 && !nodes.iter().all(got_planned) {
        nodes.retain(|node| !got_planned(node));
    }
    nodes
}

/// The pending changes that may cure an error of a block that depends on `upstream`.
fn cures(
    kind: GateKind,
    upstream: &NodeSet,
    blocked: &NodeSet,
    plan: &PlanFile,
) -> Vec<InstanceAddress> {
    let free =
        || (plan.constructive()).filter(|change| change.node.is_some() && !change.is_in(blocked));
    let is_upstream = |change: &&ResourceChange| change.is_in(upstream);
    let mut cures = plan_file::addresses(free().filter(is_upstream));
    // Even a delete makes a data source wait for the apply.
    if cures.is_empty()
        && (plan.resources.iter().filter(is_upstream)).any(|it| it.verb == Verb::Read)
    {
        cures = plan_file::addresses(plan.deletes().filter(is_upstream));
    }
    if cures.is_empty() && kind == GateKind::Crd {
        cures = plan_file::addresses(free().filter(|change| may_install_crds(change)));
    }
    cures
}

fn message(kind: GateKind, subject: &str) -> String {
    match kind {
        GateKind::Count => format!("the count of {subject} is not known yet"),
        GateKind::ForEach => format!("the for_each of {subject} is not known yet"),
        GateKind::Import => format!("the id of {subject} is not known yet"),
        GateKind::Crd => format!("{subject} needs a CRD that is not installed yet"),
        GateKind::Data => format!("{subject} would be read too early"),
        _ => format!("{subject} needs a server that is not ready yet"),
    }
}

/// `None` if no order of applying could cure `problem`.
fn kind(problem: &Problem, node: &Node) -> Option<GateKind> {
    // The summaries alone would also match `count = -1`.
    if problem.says("cannot be determined until apply") {
        return Some(match problem.summary.to_lowercase() {
            summary if summary.contains("import") => GateKind::Import,
            summary if summary.contains("count") => GateKind::Count,
            _ => GateKind::ForEach,
        });
    }
    // An error without an address is about an expression.
    let from_provider = problem.address.is_some() || problem.got_no_answer();
    if problem.says("CRD may not be installed") || problem.says("no matches for kind") {
        Some(GateKind::Crd)
    } else if from_provider && matches!(node.mode(), Some(Mode::Data | Mode::Ephemeral)) {
        Some(GateKind::Data)
    } else if from_provider && (node.provider_type().is_some() || problem.got_no_answer()) {
        Some(GateKind::Provider)
    } else {
        None
    }
}

fn may_install_crds(change: &ResourceChange) -> bool {
    let manifest = change.sides.after().get("manifest");
    let kind = manifest.and_then(|manifest| manifest.get("kind"));
    match change.type_name() {
        Some("helm_release" | "kubectl_manifest") => true,
        Some("kubernetes_manifest") => kind
            .is_some_and(|kind| matches!(kind.expose(), View::String("CustomResourceDefinition"))),
        _ => false,
    }
}

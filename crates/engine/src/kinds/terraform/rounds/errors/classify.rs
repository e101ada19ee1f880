//! An error is a matter of order if a pending change lies before what the failing part read.

use stack_hcl_parse::eval::View;
use stack_hcl_parse::terraform::{InstanceAddress, ModuleTree, NodeId, NodeSet};

use super::readings::{self, PlanError, Reading};
use crate::kinds::terraform::formats::outcome::PlanOutcome;
use crate::kinds::terraform::formats::plan_file::{self, PlanFile, ResourceChange, Verb};
use crate::kinds::terraform::formats::problem::Problem;
use crate::kinds::terraform::rounds::facts::Facts;
use crate::kinds::terraform::rounds::wait::{Cause, Wait};
use crate::plan::{GateKind, Reason};

const MANIFEST: &str = "kubernetes_manifest";

pub(crate) enum Verdict {
    /// It may go once something else is applied.
    NotYet(Box<Wait>),
    /// An expression is unknown, and nothing that is pending would make it known.
    NeverKnown,
    Mistake,
}

/// `skipped` are the blocks that the plan left out for other reasons than this error.
pub(crate) fn classify(
    facts: Facts<'_>,
    error: &PlanError,
    outcome: &PlanOutcome,
    skipped: &NodeSet,
) -> Verdict {
    let (tree, scope, plan) = (facts.tree, facts.scope, &outcome.plan);
    let nodes = match error.nodes.is_empty() && error.problem.range.is_none() {
        true if outcome.is_invalid => Vec::new(),
        true => readings::unplanned(facts, outcome, skipped),
        false => failed_nodes(tree, &error.nodes, plan),
    };
    let unknown = unknown_expression(&error.problem).map(|kind| Reading {
        kind,
        data: NodeSet::new(),
        before: tree.upstream(nodes.iter().copied()),
    });
    let is_unknown = unknown.is_some();
    let reading = unknown.or_else(|| readings::behind(facts, error, &nodes, outcome));
    let Some((first, reading)) = nodes.first().copied().zip(reading) else {
        return Verdict::Mistake;
    };
    let kind = reading.kind;
    // What else is made of a reading that came too early was planned with the wrong values.
    let blocked = facts.behind(nodes.iter().chain(&reading.data).copied());
    let asks_cluster = kind == GateKind::Crd
        || (kind == GateKind::Resource && tree.node(first).resource_type() == Some(MANIFEST));
    let cures = cures(&reading.before, &blocked, asks_cluster, plan);

    let inputs = scope.unknown_inputs.iter();
    let inputs = inputs.filter_map(|input| tree.variable(&input.name));
    let by_inputs = tree.downstream(inputs.chain(scope.pending_reads.iter().map(|it| it.node)));
    let by_other_stages = !is_unknown || nodes.iter().any(|node| by_inputs.contains(node));
    let may_lag = matches!(kind, GateKind::Crd | GateKind::Resource)
        && (facts.history.applied.iter())
            .any(|it| asks_cluster || facts.is_among(it, &reading.before));
    let cause = if cures.is_empty() && !scope.waits_for.is_empty() && by_other_stages {
        Cause::Outside(scope.waits_for.clone())
    } else if !cures.is_empty() || may_lag {
        Cause::Changes(cures, Some(error.problem.clone()))
    } else if is_unknown {
        return Verdict::NeverKnown;
    } else {
        return Verdict::Mistake;
    };
    let is_doubtful = !is_unknown && !error.problem.lacks_kind() && !error.problem.got_no_answer();
    let subject = tree.label(reading.data.first().copied().unwrap_or(first));
    let mut message = message(kind, &subject, is_unknown);
    message.extend(is_doubtful.then(|| match error.may_hold_secret {
        true => ": its error is in the log, as it may quote a secret".to_owned(),
        false => format!(": {}", error.problem.headline()),
    }));
    let reason = Reason {
        kind,
        message,
        location: error.span.as_ref().map(Into::into),
    };
    Verdict::NotYet(Box::new(Wait {
        reason,
        blocked,
        cause,
        is_doubtful,
        may_lag,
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

/// The pending changes that may cure an error of a part that comes after `before`.
fn cures(
    before: &NodeSet,
    blocked: &NodeSet,
    asks_cluster: bool,
    plan: &PlanFile,
) -> Vec<InstanceAddress> {
    let free =
        || (plan.constructive()).filter(|change| change.node.is_some() && !change.is_in(blocked));
    let is_before = |change: &&ResourceChange| change.is_in(before);
    let mut cures = plan_file::addresses(free().filter(is_before));
    // Even a delete makes a data source wait for the apply.
    if cures.is_empty() && (plan.resources.iter().filter(is_before)).any(|it| it.verb == Verb::Read)
    {
        cures = plan_file::addresses(plan.deletes().filter(is_before));
    }
    if cures.is_empty() && asks_cluster {
        cures = plan_file::addresses(free().filter(|change| may_extend_cluster(change)));
    }
    cures
}

fn message(kind: GateKind, subject: &str, is_unknown: bool) -> String {
    match kind {
        GateKind::Count => format!("the count of {subject} is not known yet"),
        GateKind::ForEach => format!("the for_each of {subject} is not known yet"),
        GateKind::Import if is_unknown => format!("the id of {subject} is not known yet"),
        GateKind::Import => format!("{subject} cannot be imported yet"),
        GateKind::Crd => format!("{subject} needs a CRD that is not installed yet"),
        GateKind::Data => format!("{subject} would be read too early"),
        GateKind::File => format!("{subject} would read a file too early"),
        GateKind::Resource => format!("{subject} cannot be planned yet"),
        _ => format!("{subject} needs a server that is not ready yet"),
    }
}

/// What the engine needed to know and did not, if that is the error.
fn unknown_expression(problem: &Problem) -> Option<GateKind> {
    // The summaries alone would also match `count = -1`.
    (problem.says("cannot be determined until apply")).then(|| {
        match problem.summary.to_lowercase() {
            summary if summary.contains("import") => GateKind::Import,
            summary if summary.contains("count") => GateKind::Count,
            _ => GateKind::ForEach,
        }
    })
}

/// Whether it may bring a kind or a namespace. A manifest needs those with no reference to them.
fn may_extend_cluster(change: &ResourceChange) -> bool {
    let manifest = change.sides.after().get("manifest");
    let kind = manifest.and_then(|manifest| manifest.get("kind"));
    match change.type_name() {
        Some(MANIFEST) => kind.is_some_and(|kind| {
            matches!(
                kind.expose(),
                View::String("CustomResourceDefinition" | "Namespace")
            )
        }),
        Some(name) => {
            matches!(name, "helm_release" | "kubectl_manifest")
                || name.starts_with("kubernetes_namespace")
        }
        None => false,
    }
}

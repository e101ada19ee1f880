//! Tells an error that an earlier round would cure from a mistake in the module.

use stack_hcl_parse::eval::View;
use stack_hcl_parse::terraform::{Mode, NodeId, NodeSet};

use super::Gate;
use crate::kinds::terraform::cli::workdir::Site;
use crate::kinds::terraform::formats::plan_file::{PlanFile, ResourceChange, Verb};
use crate::kinds::terraform::formats::problem::Problem;
use crate::kinds::terraform::rounds;
use crate::plan::{GateKind, Reason};

/// An error that may only mean "not yet".
pub(crate) struct Stall<'a> {
    pub kind: GateKind,
    pub nodes: Vec<NodeId>,
    /// The pending changes that may cure it.
    pub cures: Vec<&'a ResourceChange>,
}

impl<'a> Stall<'a> {
    /// `None` if no order of applying could cure `problem`.
    pub(crate) fn of(
        problem: &Problem,
        site: &Site,
        gates: &[Gate],
        plan: &'a PlanFile,
    ) -> Option<Self> {
        let mut nodes = problem.nodes(site);
        // The engine does not say which call of a module it means. Nothing behind that one was planned.
        let got_planned = |node: &NodeId| {
            let behind = site.tree.downstream([*node]);
            plan.resources.iter().any(|change| {
                change.verb != Verb::Delete
                    && change.node.is_some_and(|node| behind.contains(&node))
            })
        };
        if nodes.len() > 1 && !nodes.iter().all(got_planned) {
            nodes.retain(|node| !got_planned(node));
        }
        let kind = kind(problem, site, *nodes.first()?)?;
        let behind = rounds::behind(&site.tree, gates, nodes.iter().copied());
        let upstream: NodeSet = site.tree.upstream(nodes.iter().copied());
        let free = || {
            plan.constructive()
                .filter(|change| change.node.is_some_and(|node| !behind.contains(&node)))
        };
        let mut cures: Vec<_> = free()
            .filter(|change| change.node.is_some_and(|node| upstream.contains(&node)))
            .collect();
        let is_upstream =
            |change: &&ResourceChange| change.node.is_some_and(|node| upstream.contains(&node));
        if cures.is_empty()
            && plan
                .resources
                .iter()
                .filter(is_upstream)
                .any(|change| change.verb == Verb::Read)
        {
            cures = plan.deletes().filter(is_upstream).collect();
        }
        if kind == GateKind::Crd && cures.is_empty() {
            cures = free().filter(|change| may_install_crds(change)).collect();
        }
        Some(Self { kind, nodes, cures })
    }

    pub(crate) fn reason(&self, problem: &Problem, site: &Site) -> Reason {
        let subject = self
            .nodes
            .first()
            .map(|node| site.tree.label(*node))
            .unwrap_or_default();
        let message = match self.kind {
            GateKind::Count => format!("the count of {subject} is not known yet"),
            GateKind::ForEach => format!("the for_each of {subject} is not known yet"),
            GateKind::Import => format!("the id of {subject} is not known yet"),
            GateKind::Crd => format!("{subject} needs a CRD that is not installed yet"),
            GateKind::Data => format!("{subject} would be read too early"),
            _ => format!("{subject} needs a server that is not ready yet"),
        };
        Reason {
            kind: self.kind,
            message,
            location: problem.span(site).as_ref().map(Into::into),
        }
    }
}

fn kind(problem: &Problem, site: &Site, node: NodeId) -> Option<GateKind> {
    // The summaries alone would also match `count = -1`.
    if problem.says("cannot be determined until apply") {
        return Some(match problem.summary.to_lowercase() {
            summary if summary.contains("import") => GateKind::Import,
            summary if summary.contains("count") => GateKind::Count,
            _ => GateKind::ForEach,
        });
    }
    // Without an address, it is about an expression.
    let node = site.tree.node(node);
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
    let kind = change
        .sides
        .after()
        .get("manifest")
        .and_then(|manifest| manifest.get("kind"));
    match change
        .address
        .resource
        .as_ref()
        .map(|resource| resource.type_name.as_str())
    {
        Some("helm_release" | "kubectl_manifest") => true,
        Some("kubernetes_manifest") => kind
            .is_some_and(|kind| matches!(kind.expose(), View::String("CustomResourceDefinition"))),
        _ => false,
    }
}

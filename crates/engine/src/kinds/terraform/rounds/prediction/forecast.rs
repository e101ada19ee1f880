//! Gates that only a plan can prove, foreseen from source: unknown `count`, `for_each` and import
//! ids, objects whose CRD is missing, and data sources that are read too early.

use std::collections::HashMap;

use stack_hcl_parse::terraform::{
    Confidence, Foresight, Mode, ModuleTree, NodeId, NodeKind, NodeSet, Role, RootValues, Unknown,
};

use crate::kinds::terraform::rounds::gates::gate::{Chain, subject_name};
use crate::kinds::terraform::rounds::gates::implicit::Writers;
use crate::kinds::terraform::rounds::gates::links::reach;
use crate::kinds::terraform::rounds::gates::providers::{
    is_built_in_group, only_computes, runs_commands,
};
use crate::plan::{GateKind, Reason};

pub(crate) struct Forecast {
    pub kind: GateKind,
    pub subject: NodeId,
    pub causes: NodeSet,
    pub confidence: Confidence,
    /// The way from the subject to one cause.
    pub chain: Chain,
}

impl Forecast {
    pub fn reason(&self, tree: &ModuleTree) -> Reason {
        let subject = subject_name(tree, self.subject);
        let cause = self
            .chain
            .last()
            .map(|(cause, _)| tree.label(*cause))
            .unwrap_or_default();
        let is_import = matches!(tree.node(self.subject).kind, NodeKind::Import { .. });
        let message = match self.kind {
            GateKind::Count => format!("the count of {subject} depends on {cause}"),
            GateKind::Crd => format!("{subject} needs a CRD that {cause} may install"),
            GateKind::Data => format!("{subject} would be read before {cause} exists"),
            _ if is_import => format!("the import of {subject} depends on {cause}"),
            _ => format!("the for_each keys of {subject} depend on {cause}"),
        };
        let location = self.chain.first().map(|(_, span)| span.into());
        Reason {
            kind: self.kind,
            message,
            location,
        }
    }
}

/// The gates that a first apply would meet.
pub(super) fn forecasts(tree: &ModuleTree, root_values: RootValues) -> Vec<Forecast> {
    let mut forecaster = Forecaster {
        tree,
        foresight: Foresight::new(tree, root_values),
        writers: Writers::of(tree),
        definitions: HashMap::new(),
    };
    forecaster.index_definitions();
    tree.nodes()
        .filter_map(|(id, _)| forecaster.forecast(id))
        .collect()
}

struct Forecaster<'a> {
    tree: &'a ModuleTree,
    foresight: Foresight<'a>,
    writers: Writers,
    /// The manifests that define CRDs, by API group.
    definitions: HashMap<String, Vec<NodeId>>,
}

const MANIFEST: &str = "kubernetes_manifest";
const DEFINITION: &str = "CustomResourceDefinition";

impl Forecaster<'_> {
    fn index_definitions(&mut self) {
        for (id, _) in self
            .tree
            .nodes()
            .filter(|(_, node)| node.resource_type() == Some(MANIFEST))
        {
            if self.manifest(id, &["kind"]).as_deref() == Some(DEFINITION)
                && let Some(group) = self.manifest(id, &["spec", "group"])
            {
                self.definitions.entry(group).or_default().push(id);
            }
        }
    }

    fn manifest(&mut self, id: NodeId, path: &[&str]) -> Option<String> {
        self.foresight.text(id, "manifest", path)
    }

    fn forecast(&mut self, id: NodeId) -> Option<Forecast> {
        let node = self.tree.node(id);
        let mut found = match node.kind {
            NodeKind::Import { .. } => self.import(id),
            NodeKind::Call | NodeKind::Resource { .. } => self.expansion(id),
            _ => return None,
        };
        if found.is_none() && node.mode() == Some(Mode::Data) {
            found = self.early_read(id);
        }
        if found.is_none() && node.is_applied() && node.resource_type() == Some(MANIFEST) {
            found = self.custom_resource(id);
        }
        let mut found = found?;
        found.confidence = found.confidence.min(self.foresight.exists(id)?);
        Some(found)
    }

    fn expansion(&mut self, id: NodeId) -> Option<Forecast> {
        // An unknown argument needs a reference, and most blocks have none there.
        let mut edges = self.tree.node(id).edges.iter();
        let (name, kind, role) = edges.find_map(|edge| match edge.role {
            Role::Count => Some(("count", GateKind::Count, Role::Count)),
            Role::ForEach => Some(("for_each", GateKind::ForEach, Role::ForEach)),
            _ => None,
        })?;
        let unknown = self.foresight.unknown_argument(id, name)?;
        Some(self.waiting(kind, id, &role, &unknown))
    }

    fn import(&mut self, id: NodeId) -> Option<Forecast> {
        if let Some(unknown) = self.foresight.unknown_argument(id, "for_each") {
            return Some(self.waiting(GateKind::Import, id, &Role::ForEach, &unknown));
        }
        let mut names = ["id", "identity"].into_iter();
        let unknown = names.find_map(|name| self.foresight.unknown_within(id, name))?;
        Some(self.waiting(GateKind::Import, id, &Role::ImportId, &unknown))
    }

    fn waiting(&self, kind: GateKind, subject: NodeId, role: &Role, unknown: &Unknown) -> Forecast {
        let causes = (*unknown.causes).clone();
        let chain = self.tree.chain_to_nearest(subject, Some(role), &causes);
        Forecast {
            kind,
            subject,
            causes,
            confidence: unknown.confidence,
            chain,
        }
    }

    /// Terraform defers a data source that refers to a resource directly, but not one that gets
    /// the same known value through a local, an output or a file's name.
    fn early_read(&mut self, id: NodeId) -> Option<Forecast> {
        let tree = self.tree;
        if tree.node(id).resource_type().is_some_and(only_computes) {
            return None;
        }
        let sources = reach([id], |from| {
            let is_passed =
                from == id || !(tree.node(from).mode().is_some() || tree.called(from).is_some());
            let edges = tree.node(from).edges.iter().filter(move |_| is_passed);
            edges
                .filter(|edge| matches!(edge.role, Role::Value | Role::Argument(_)))
                .map(|edge| edge.to)
        });
        let mut causes: NodeSet = sources
            .into_iter()
            .filter(|it| tree.node(*it).mode() == Some(Mode::Managed))
            .collect();
        let written = self.writers.for_reader(tree, id);
        causes.extend(written.iter().map(|(writer, _)| *writer));
        causes.retain(|cause| self.foresight.exists(*cause).is_some());
        if causes.is_empty() || self.foresight.is_deferred(id) {
            return None;
        }
        // The same type on both sides is a look-up of the very thing that is being made.
        let is_read =
            |cause: &NodeId| tree.node(*cause).resource_type() == tree.node(id).resource_type();
        let confidence = if written.iter().any(|(writer, _)| causes.contains(writer)) {
            Confidence::Certain
        } else if causes.iter().any(is_read) {
            Confidence::Likely
        } else {
            Confidence::Possible
        };
        let mut chain = tree.chain_to_nearest(id, None, &causes);
        if chain.is_empty() {
            chain.extend(written.into_iter().take(1));
        }
        Some(Forecast {
            kind: GateKind::Data,
            subject: id,
            causes,
            confidence,
            chain,
        })
    }

    /// `kubernetes_manifest` asks the server for its object's schema while it plans.
    fn custom_resource(&mut self, id: NodeId) -> Option<Forecast> {
        let tree = self.tree;
        let version = self.manifest(id, &["apiVersion"]);
        let group = version
            .as_deref()
            .map(|it| it.split_once('/').map_or("", |(group, _)| group));
        if group.is_some_and(is_built_in_group) {
            return None;
        }
        let defined = group
            .and_then(|group| self.definitions.get(group))
            .into_iter()
            .flatten();
        let mut installers: Vec<_> = defined.map(|it| (*it, Confidence::Certain)).collect();
        if installers.is_empty() {
            let before = reach([id], |from| {
                tree.node(from)
                    .edges
                    .iter()
                    .filter(|edge| edge.role != Role::Provider)
                    .map(|edge| edge.to)
            });
            let others = before.into_iter().filter(|other| *other != id);
            installers
                .extend(others.filter_map(|other| Some((other, self.installs(other, group)?))));
        }
        let best = installers.iter().map(|(_, confidence)| *confidence).max()?;
        installers.retain(|(_, confidence)| *confidence >= best.min(Confidence::Likely));
        // What only might install it, and comes before one that surely does, adds nothing.
        let sure = installers
            .iter()
            .filter(|(_, confidence)| *confidence == best);
        let earlier = tree.upstream(sure.map(|(installer, _)| *installer));
        installers.retain(|(other, confidence)| *confidence == best || !earlier.contains(other));
        let causes: NodeSet = installers.iter().map(|(installer, _)| *installer).collect();
        let likeliest = installers
            .iter()
            .filter(|it| it.1 == best)
            .map(|it| it.0)
            .collect();
        let mut chain = tree.chain_to_nearest(id, None, &likeliest);
        if chain.is_empty() {
            chain.extend(
                causes
                    .first()
                    .map(|cause| (*cause, tree.node(id).span.clone())),
            );
        }
        let confidence = if group.is_some() {
            best
        } else {
            best.min(Confidence::Likely)
        };
        Some(Forecast {
            kind: GateKind::Crd,
            subject: id,
            causes,
            confidence,
            chain,
        })
    }

    /// How sure it is that a node installs CRDs, such as those of `group`.
    fn installs(&mut self, id: NodeId, group: Option<&str>) -> Option<Confidence> {
        let node = self.tree.node(id);
        let confidence = match node.resource_type().filter(|_| node.is_applied()) {
            Some("helm_release") => Confidence::Certain,
            Some(MANIFEST) => match self.manifest(id, &["kind"]).as_deref() {
                Some(DEFINITION)
                    if group.is_some() && self.manifest(id, &["spec", "group"]).is_some() =>
                {
                    return None;
                }
                Some(DEFINITION) => Confidence::Certain,
                // Each of these has an operator or a controller install the rest.
                Some("Subscription" | "HelmRelease" | "HelmChart" | "Application") => {
                    Confidence::Likely
                }
                None if self.tree.label(id).to_lowercase().contains("crd") => Confidence::Likely,
                None => Confidence::Possible,
                Some(_) => return None,
            },
            Some(
                "kubectl_manifest"
                | "k8s_manifest"
                | "kustomization_resource"
                | "flux_bootstrap_git"
                | "aws_eks_addon",
            ) => Confidence::Likely,
            Some(_) if runs_commands(self.tree, id) => Confidence::Likely,
            None if node.kind == NodeKind::Opaque => Confidence::Likely,
            _ => return None,
        };
        self.foresight.exists(id).map(|_| confidence)
    }
}

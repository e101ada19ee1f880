//! Finds what may install the CRD of a `kubernetes_manifest`, which asks the server for its
//! object's schema while it plans.

use std::collections::HashMap;

use stack_hcl_parse::terraform::{
    Confidence, Foresight, ModuleTree, NodeId, NodeKind, NodeSet, Role,
};

use crate::kinds::terraform::rounds::gates::links::{Links, reach};
use crate::kinds::terraform::rounds::gates::providers::{is_built_in_group, runs_commands};

const MANIFEST: &str = "kubernetes_manifest";
const DEFINITION: &str = "CustomResourceDefinition";

struct Definitions<'a, 'f> {
    tree: &'a ModuleTree,
    foresight: &'f mut Foresight<'a>,
    /// The manifests that define CRDs, by API group.
    by_group: HashMap<String, Vec<NodeId>>,
}

/// A manifest that may be of a custom kind.
pub(super) struct CustomResource {
    pub manifest: NodeId,
    /// What may install its CRD. It is empty if nothing in the module does.
    pub installers: NodeSet,
    pub confidence: Confidence,
}

/// Installers, each with how sure it is that it installs the CRD.
type Candidates = Vec<(NodeId, Confidence)>;

pub(super) fn custom_resources<'a>(
    tree: &'a ModuleTree,
    links: &Links,
    foresight: &mut Foresight<'a>,
) -> Vec<CustomResource> {
    let mut definitions = Definitions {
        tree,
        foresight,
        by_group: HashMap::new(),
    };
    let manifests = (tree.nodes())
        .filter(|(_, node)| node.is_applied() && node.resource_type() == Some(MANIFEST));
    let custom = Vec::from_iter(manifests.filter_map(|(id, _)| definitions.index(id)));
    if custom.is_empty() {
        return Vec::new();
    }
    // What itself waits for a custom resource is left out, so that these gates form no cycle.
    let later = links.behind(custom.iter().map(|(id, _)| *id));
    let is_candidate = |id: &NodeId| !later.contains(id) && tree.node(*id).kind != NodeKind::Opaque;
    let elsewhere = Vec::from_iter(tree.nodes().map(|(id, _)| id).filter(is_candidate));
    (custom.iter())
        .filter_map(|(id, group)| definitions.needed_by(*id, group.as_deref(), &elsewhere))
        .collect()
}

impl Definitions<'_, '_> {
    /// Notes a CRD. Returns a manifest that may need one, with its group if the source gives it.
    fn index(&mut self, id: NodeId) -> Option<(NodeId, Option<String>)> {
        if self.text(id, &["kind"]).as_deref() == Some(DEFINITION)
            && let Some(group) = self.text(id, &["spec", "group"])
        {
            self.by_group.entry(group).or_default().push(id);
        }
        let group_of = |version: String| version.split_once('/').unwrap_or_default().0.to_owned();
        let group = self.text(id, &["apiVersion"]).map(group_of);
        (!group.as_deref().is_some_and(is_built_in_group)).then_some((id, group))
    }

    fn text(&mut self, id: NodeId, path: &[&str]) -> Option<String> {
        self.foresight.text(id, "manifest", path)
    }

    fn needed_by(
        &mut self,
        manifest: NodeId,
        group: Option<&str>,
        elsewhere: &[NodeId],
    ) -> Option<CustomResource> {
        let mut found = self.defining(manifest, group);
        if found.is_empty() {
            found = self.upstream(manifest, group);
        }
        // A manifest that cannot be read may well be of a built-in kind.
        let mut limit = group.map_or(Confidence::Likely, |_| Confidence::Certain);
        if found.iter().all(|(_, it)| *it == Confidence::Possible) {
            let unlinked = self.unlinked(manifest, group, elsewhere);
            if !unlinked.is_empty() {
                found = unlinked;
                limit = group.map_or(Confidence::Possible, |_| Confidence::Likely);
            }
        }
        let best = found.iter().map(|(_, confidence)| *confidence).max();
        (best.is_some() || group.is_some()).then(|| CustomResource {
            manifest,
            installers: found.iter().map(|(installer, _)| *installer).collect(),
            confidence: best.map_or(Confidence::Possible, |best| best.min(limit)),
        })
    }

    /// The manifests that define its group, unless they define another kind.
    fn defining(&mut self, manifest: NodeId, group: Option<&str>) -> Candidates {
        let kind = self.text(manifest, &["kind"]);
        let of_group = group.and_then(|group| self.by_group.get(group)).cloned();
        let is_its_own = |id: &NodeId| {
            let defined = self.text(*id, &["spec", "names", "kind"]);
            kind.is_none() || defined.is_none() || defined == kind
        };
        let own = of_group.into_iter().flatten().filter(is_its_own);
        own.map(|id| (id, Confidence::Certain)).collect()
    }

    /// The installers that it depends on.
    fn upstream(&mut self, manifest: NodeId, group: Option<&str>) -> Candidates {
        let tree = self.tree;
        let before = reach([manifest], |from| {
            let edges = tree.node(from).edges.iter();
            edges.filter(|it| it.role != Role::Provider).map(|it| it.to)
        });
        let mut found = self.installers(&before[1..], group);
        let Some(best) = found.iter().map(|(_, confidence)| *confidence).max() else {
            return found;
        };
        found.retain(|(_, confidence)| *confidence >= best.min(Confidence::Likely));
        // What only might install it, and comes before one that surely does, adds nothing.
        let sure = found.iter().filter(|(_, confidence)| *confidence == best);
        let earlier = tree.upstream(sure.map(|(installer, _)| *installer));
        found.retain(|(other, confidence)| *confidence == best || !earlier.contains(other));
        found
    }

    /// The installers that nothing ties it to. Those that its provider needs count only if there
    /// are no others, as they mostly start the cluster.
    fn unlinked(&mut self, manifest: NodeId, group: Option<&str>, among: &[NodeId]) -> Candidates {
        let mut found = self.installers(among, group);
        found.retain(|(_, confidence)| *confidence >= Confidence::Likely);
        let cluster = self.tree.upstream(self.tree.node(manifest).providers());
        if found.iter().any(|(id, _)| !cluster.contains(id)) {
            found.retain(|(id, _)| !cluster.contains(id));
        }
        found
    }

    fn installers(&mut self, among: &[NodeId], group: Option<&str>) -> Candidates {
        let installer = |id: &NodeId| Some((*id, self.installs(*id, group)?));
        among.iter().filter_map(installer).collect()
    }

    /// How sure it is that a node installs CRDs, such as those of `group`.
    fn installs(&mut self, id: NodeId, group: Option<&str>) -> Option<Confidence> {
        let node = self.tree.node(id);
        let confidence = match node.resource_type().filter(|_| node.is_applied()) {
            Some("helm_release") => Confidence::Certain,
            Some(MANIFEST) => match self.text(id, &["kind"]).as_deref() {
                Some(DEFINITION)
                    if group.is_some() && self.text(id, &["spec", "group"]).is_some() =>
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

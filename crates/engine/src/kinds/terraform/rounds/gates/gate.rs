//! Gates: a provider, module or resource that must not be planned until others are applied.

use stack_hcl_parse::syntax::Span;
use stack_hcl_parse::terraform::{ModuleId, ModuleTree, NodeId, NodeKind, NodeSet};

use crate::plan::{GateKind, Reason};

#[derive(Clone, Debug)]
pub(crate) struct Gate {
    /// A provider; for a declared gate also a module's `Call` or a resource.
    pub subject: NodeId,
    /// The managed and opaque nodes that it waits for, however indirectly.
    pub dependencies: NodeSet,
    /// The dependencies with no other managed resource between, and the implicit and declared ones.
    pub direct: NodeSet,
    /// The dependencies of which every change closes it: those that its `gate` block lists, and
    /// those that write a file that it reads.
    pub awaited: NodeSet,
    /// The resources that finish only beside its users, and so count among them.
    pub alongside: NodeSet,
    pub link: Link,
    /// The position of its `gate` block.
    pub declared: Option<usize>,
    /// All that must not be planned while it is closed.
    pub users: NodeSet,
    /// The reference that makes it a gate.
    pub span: Span,
    /// The way from the subject to one dependency.
    pub chain: Chain,
    /// Whether the source leaves no doubt. This is for reports: every gate has to be obeyed.
    pub certain: bool,
}

/// Nodes, each with the span that leads to it.
pub(crate) type Chain = Vec<(NodeId, Span)>;

/// How a gate was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Link {
    Reference,
    File,
    DependsOn,
    /// All users of a Kubernetes provider refer to a cluster that the provider does not.
    Cluster,
    Declared,
}

/// One sign that a subject has to wait.
pub(crate) struct Evidence {
    pub link: Link,
    pub direct: NodeSet,
    pub chain: Chain,
    pub certain: bool,
}

impl Gate {
    pub(crate) fn new(subject: NodeId, evidence: Evidence, span: Span) -> Self {
        Self {
            subject,
            dependencies: NodeSet::new(),
            direct: evidence.direct,
            awaited: NodeSet::new(),
            alongside: NodeSet::new(),
            link: evidence.link,
            declared: None,
            users: NodeSet::new(),
            span,
            chain: evidence.chain,
            certain: evidence.certain,
        }
    }

    pub(super) fn is_declared_on(&self, subject: NodeId) -> bool {
        self.declared.is_some() && self.subject == subject
    }
}

impl Evidence {
    pub(crate) fn with(mut self, other: Self) -> Self {
        self.direct.extend(other.direct);
        self.certain |= other.certain;
        self
    }
}

/// Why what is behind `gate` has to wait.
pub(crate) fn reason(tree: &ModuleTree, gate: &Gate) -> Reason {
    let is_provider = tree.node(gate.subject).provider_type().is_some();
    let name = subject_name(tree, gate.subject);
    let subject = if is_provider && name != tree.label(gate.subject) {
        format!("provider {name}")
    } else {
        name
    };
    let dependency = gate
        .chain
        .last()
        .map(|(dependency, _)| tree.label(*dependency));
    let message = match (gate.link, dependency) {
        (_, None) => format!("{subject} waits for its `gate` block"),
        (Link::Reference, Some(dependency)) => format!("{subject} is configured from {dependency}"),
        (Link::File, Some(dependency)) => {
            format!("{subject} reads a file that {dependency} writes")
        }
        (Link::DependsOn, Some(dependency)) => {
            format!("all that uses {subject} waits for {dependency}")
        }
        (Link::Cluster, Some(dependency)) => {
            format!("all that uses {subject} refers to the cluster {dependency}")
        }
        (Link::Declared, Some(dependency)) => {
            format!("{subject} has a `gate` block that waits for {dependency}")
        }
    };
    let kind = if is_provider {
        GateKind::Provider
    } else {
        GateKind::Declared
    };
    Reason {
        kind,
        message,
        location: Some((&gate.span).into()),
    }
}

/// A node's label, but a provider of the root goes by its bare name: `vault.boot`.
pub(crate) fn subject_name(tree: &ModuleTree, id: NodeId) -> String {
    let node = tree.node(id);
    match &node.kind {
        NodeKind::Provider { name, alias, .. } if node.module == ModuleId::ROOT => alias
            .as_ref()
            .map_or(name.clone(), |alias| format!("{name}.{alias}")),
        NodeKind::Import { to: Some(resource) } => tree.label(*resource),
        _ => tree.label(id),
    }
}

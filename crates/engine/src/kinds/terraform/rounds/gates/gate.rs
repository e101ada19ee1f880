//! Gates: a provider, module or resource that must not be planned until others are applied.

use stack_hcl_parse::stack::GateDeclaration;
use stack_hcl_parse::syntax::{Diagnostics, Span};
use stack_hcl_parse::terraform::{
    Confidence, Foresight, ModuleId, ModuleTree, NodeId, NodeKind, NodeSet, RootValues,
};

use super::declared;
use super::implicit::{self, Writers};
use super::links::{Links, nearest_applied};
use super::providers::may_have_own_server;
use crate::plan::{GateKind, Reason};

#[derive(Clone, Debug)]
pub(crate) struct Gate {
    /// A provider; for a declared gate also a module's `Call` or a resource.
    pub subject: NodeId,
    /// The managed and opaque nodes that it waits for, however indirectly.
    pub feeders: NodeSet,
    /// The feeders with no other managed resource between, and the implicit and declared ones.
    pub direct: NodeSet,
    pub link: Link,
    /// The position of its `gate` block.
    pub declared: Option<usize>,
    /// All that must not be planned while it is closed.
    pub behind: NodeSet,
    /// The reference that makes it a gate.
    pub span: Span,
    /// The way from the subject to one feeder.
    pub chain: Chain,
    /// Whether the source leaves no doubt. This is for reports: every gate has to be obeyed.
    pub certain: bool,
}

/// Nodes, each with the place that leads to it.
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

/// The declared gates, and one for each other provider configuration that has users and
/// feeders. `orphans` are the providers that have users only in the state.
///
/// A declared gate on a provider also waits for the feeders that are found without it.
pub(crate) fn gates(
    tree: &ModuleTree,
    declared: &[GateDeclaration],
    orphans: &NodeSet,
) -> Result<Vec<Gate>, Diagnostics> {
    let mut links = Links::of(tree, &[]);
    let mut gates = declared::gates(tree, declared, &mut links)?;
    let writers = Writers::of(tree);
    let mut foresight = Foresight::new(tree, RootValues::Defaults);
    let mut with_any_values = Foresight::new(tree, RootValues::Any);
    for (provider, _) in tree
        .nodes()
        .filter(|(_, node)| node.provider_type().is_some())
    {
        let users = users(tree, provider);
        let is_declared = gates
            .iter()
            .take(declared.len())
            .any(|gate| gate.is_declared_on(provider));
        if users.is_empty() && !orphans.contains(&provider) && !is_declared {
            continue;
        }
        let by_waiting = may_have_own_server(tree, provider).then(|| {
            // What can have no instance says nothing of where the server is.
            let mut users = users.clone();
            users.retain(|user| with_any_values.exists(*user).is_some());
            implicit::by_waiting(tree, provider, &users)
        });
        let signs = [
            by_reference(tree, provider),
            implicit::by_file(tree, provider, &writers),
            by_waiting.flatten(),
        ];
        let accepted = signs
            .into_iter()
            .flatten()
            .filter_map(|sign| accept(&mut links, provider, sign));
        let Some(mut evidence) = accepted.reduce(Evidence::with) else {
            continue;
        };
        if is_declared {
            for gate in gates
                .iter_mut()
                .filter(|gate| gate.is_declared_on(provider))
            {
                gate.direct.extend(&evidence.direct);
            }
            continue;
        }
        let mut exists = |id: &NodeId| foresight.exists(*id);
        evidence.certain &= users
            .iter()
            .any(|user| exists(user) == Some(Confidence::Certain))
            && evidence
                .direct
                .iter()
                .any(|feeder| exists(feeder).is_some());
        let span = evidence
            .chain
            .first()
            .map_or(&tree.node(provider).span, |(_, span)| span)
            .clone();
        gates.push(Gate::new(provider, evidence, span));
    }
    for gate in &mut gates {
        gate.behind = links.behind([gate.subject]);
        gate.feeders = links.before(gate.direct.iter().copied());
        gate.feeders
            .retain(|id| tree.node(*id).is_applied() && !gate.behind.contains(id));
    }
    Ok(gates)
}

impl Gate {
    pub(crate) fn new(subject: NodeId, evidence: Evidence, span: Span) -> Self {
        let Evidence {
            link,
            direct,
            chain,
            certain,
        } = evidence;
        let (feeders, behind) = (NodeSet::new(), NodeSet::new());
        Self {
            subject,
            feeders,
            direct,
            link,
            declared: None,
            behind,
            span,
            chain,
            certain,
        }
    }

    fn is_declared_on(&self, subject: NodeId) -> bool {
        self.declared.is_some() && self.subject == subject
    }
}

impl Evidence {
    fn with(mut self, other: Self) -> Self {
        self.direct.extend(other.direct);
        self.certain |= other.certain;
        self
    }
}

fn users(tree: &ModuleTree, provider: NodeId) -> Vec<NodeId> {
    let uses = |user: &NodeId| tree.node(*user).providers().any(|used| used == provider);
    tree.dependents(provider)
        .iter()
        .copied()
        .filter(uses)
        .collect()
}

fn by_reference(tree: &ModuleTree, provider: NodeId) -> Option<Evidence> {
    let direct = nearest_applied(tree, [provider]);
    let chain = tree.chain(provider, *direct.first()?);
    Some(Evidence {
        link: Link::Reference,
        direct: direct.into_iter().collect(),
        chain,
        certain: true,
    })
}

/// Adds the sign's links, but for those to a feeder that is itself behind the provider.
fn accept(links: &mut Links, provider: NodeId, mut sign: Evidence) -> Option<Evidence> {
    links.refute_guesses(provider, &links.before(sign.direct.iter().copied()));
    let behind = links.behind([provider]);
    sign.direct.retain(|feeder| !behind.contains(feeder));
    links.add(provider, &sign.direct);
    (!sign.direct.is_empty()).then_some(sign)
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
    let feeder = gate.chain.last().map(|(feeder, _)| tree.label(*feeder));
    let message = match (gate.link, feeder) {
        (_, None) => format!("{subject} waits for its `gate` block"),
        (Link::Reference, Some(feeder)) => format!("{subject} is configured from {feeder}"),
        (Link::File, Some(feeder)) => format!("{subject} reads a file that {feeder} writes"),
        (Link::DependsOn, Some(feeder)) => format!("all that uses {subject} waits for {feeder}"),
        (Link::Cluster, Some(feeder)) => {
            format!("all that uses {subject} refers to the cluster {feeder}")
        }
        (Link::Declared, Some(feeder)) => {
            format!("{subject} has a `gate` block that waits for {feeder}")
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

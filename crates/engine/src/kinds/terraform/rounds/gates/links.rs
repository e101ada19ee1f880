//! The module's graph together with the dependencies that gates add to it.

use std::collections::{HashMap, HashSet, VecDeque};

use stack_hcl_parse::terraform::{ModuleTree, NodeId, NodeKind, NodeSet};

use super::gate::Gate;

/// `seeds` and all that depends on them, by reference or through a gate.
pub(crate) fn behind(
    tree: &ModuleTree,
    gates: &[Gate],
    seeds: impl IntoIterator<Item = NodeId>,
) -> NodeSet {
    Links::of(tree, gates).behind(seeds)
}

#[derive(Clone)]
pub(crate) struct Links<'a> {
    tree: &'a ModuleTree,
    waits_for: HashMap<NodeId, Vec<NodeId>>,
    awaited_by: HashMap<NodeId, Vec<NodeId>>,
    /// An opaque module is only guessed to use a provider, and cannot use one that waits for it.
    refuted: HashSet<(NodeId, NodeId)>,
}

impl<'a> Links<'a> {
    pub fn of(tree: &'a ModuleTree, gates: &[Gate]) -> Self {
        let mut links = Self {
            tree,
            waits_for: HashMap::new(),
            awaited_by: HashMap::new(),
            refuted: HashSet::new(),
        };
        for gate in gates {
            links.add(gate.subject, &gate.direct);
            links.refute_guesses(gate.subject, &gate.dependencies);
            links.hold_back(&gate.alongside, gate.subject);
        }
        links
    }

    pub fn add(&mut self, subject: NodeId, dependencies: &NodeSet) {
        self.waits_for
            .entry(subject)
            .or_default()
            .extend(dependencies);
        for dependency in dependencies {
            self.awaited_by
                .entry(*dependency)
                .or_default()
                .push(subject);
        }
    }

    /// Makes `others` wait whenever `subject` does.
    pub fn hold_back(&mut self, others: &NodeSet, subject: NodeId) {
        for other in others {
            self.add(*other, &NodeSet::from([subject]));
        }
    }

    pub fn refute_guesses(&mut self, subject: NodeId, dependencies: &NodeSet) {
        if self.tree.node(subject).provider_type().is_some() {
            let opaque = dependencies
                .iter()
                .filter(|id| self.tree.node(**id).kind == NodeKind::Opaque);
            self.refuted.extend(opaque.map(|user| (*user, subject)));
        }
    }

    /// The same, where a module that could not be read uses only the providers that it is passed.
    pub fn without_guesses(&self) -> Self {
        let (tree, mut links) = (self.tree, self.clone());
        for (id, node) in tree.nodes().filter(|(id, _)| is_unread_module(tree, *id)) {
            let guessed = node
                .providers()
                .filter(|it| !tree.is_given(node.module, *it));
            links.refuted.extend(guessed.map(|provider| (id, provider)));
        }
        links
    }

    pub fn behind(&self, seeds: impl IntoIterator<Item = NodeId>) -> NodeSet {
        reach(seeds, |id| {
            let dependents = self.tree.dependents(id).iter();
            let dependents = dependents.filter(move |user| !self.refuted.contains(&(**user, id)));
            dependents
                .chain(self.awaited_by.get(&id).into_iter().flatten())
                .copied()
        })
        .into_iter()
        .collect()
    }

    pub fn before(&self, seeds: impl IntoIterator<Item = NodeId>) -> NodeSet {
        reach(seeds, |id| {
            let sources = self.tree.node(id).edges.iter().map(|edge| edge.to);
            let sources = sources.filter(move |source| !self.refuted.contains(&(id, *source)));
            sources.chain(self.waits_for.get(&id).into_iter().flatten().copied())
        })
        .into_iter()
        .collect()
    }
}

/// Whether the node stands for all of a called module, which is not installed or cannot be read.
pub(crate) fn is_unread_module(tree: &ModuleTree, id: NodeId) -> bool {
    let (node, module) = (tree.node(id), tree.module(tree.node(id).module));
    node.kind == NodeKind::Opaque && module.opaque && module.call.is_some()
}

/// The managed and opaque nodes that `seeds` are or depend on with no other between, nearest first.
pub(crate) fn nearest_applied(
    tree: &ModuleTree,
    seeds: impl IntoIterator<Item = NodeId>,
) -> Vec<NodeId> {
    let mut found = reach(seeds, |id| {
        let node = tree.node(id);
        node.edges
            .iter()
            .filter(move |_| !node.is_applied())
            .map(|edge| edge.to)
    });
    found.retain(|id| tree.node(*id).is_applied());
    found
}

/// `seeds` and all that `next` leads to, nearest first.
pub(crate) fn reach<Next: Iterator<Item = NodeId>>(
    seeds: impl IntoIterator<Item = NodeId>,
    next: impl Fn(NodeId) -> Next,
) -> Vec<NodeId> {
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    let mut queue: VecDeque<NodeId> = seeds.into_iter().collect();
    while let Some(id) = queue.pop_front() {
        if seen.insert(id) {
            found.push(id);
            queue.extend(next(id));
        }
    }
    found
}

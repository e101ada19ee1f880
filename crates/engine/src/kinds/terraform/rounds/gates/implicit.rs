//! Signs that a provider needs a resource that its configuration does not refer to.

use stack_hcl_parse::syntax::Span;
use std::collections::{BTreeSet, HashMap};

use stack_hcl_parse::terraform::{FileName, ModuleTree, NodeId, NodeKind, NodeSet, Role};

use super::gate::{Chain, Evidence, Link};
use super::links::reach;
use super::providers::{Peer, has_address, is_cluster, may_start_server, peer_of};

/// The resources that write each file.
pub(crate) struct Writers(HashMap<FileName, Vec<NodeId>>);

impl Writers {
    pub fn of(tree: &ModuleTree) -> Self {
        let mut writers: HashMap<_, Vec<_>> = HashMap::new();
        for (id, _) in tree.nodes() {
            for file in tree.files_written(id) {
                writers.entry(file).or_default().push(id);
            }
        }
        Self(writers)
    }

    /// The resources that write a file that `reader` names, each with the span that names it.
    pub fn for_reader(&self, tree: &ModuleTree, reader: NodeId) -> Chain {
        self.of_files(|| tree.files_read(reader))
    }

    /// As [`Self::for_reader`], for the files that the block's file functions open.
    pub fn for_functions(&self, tree: &ModuleTree, block: NodeId) -> Chain {
        self.of_files(|| tree.files_opened(block))
    }

    fn of_files(&self, files: impl FnOnce() -> Vec<(FileName, Span)>) -> Chain {
        if self.0.is_empty() {
            return Vec::new();
        }
        let writers_of = |(file, span): (FileName, _)| {
            let writers = self.0.get(&file).into_iter().flatten().copied();
            writers.zip(std::iter::repeat(span))
        };
        files().into_iter().flat_map(writers_of).collect()
    }
}

pub(crate) fn by_file(tree: &ModuleTree, provider: NodeId, writers: &Writers) -> Option<Evidence> {
    let found = writers.for_reader(tree, provider);
    (!found.is_empty()).then(|| Evidence {
        link: Link::File,
        direct: found.iter().map(|(writer, _)| *writer).collect(),
        starts: found,
        certain: true,
    })
}

/// What all users of a provider that may have its own server wait for may be that server.
pub(super) fn by_waiting(
    tree: &ModuleTree,
    provider: NodeId,
    users: &[NodeId],
) -> Option<Evidence> {
    let (peer, has_address) = (peer_of(tree, provider), has_address(tree, provider));
    let first_users = first_users(tree, users);
    let first_user = *first_users.first()?;
    let starts = vec![(first_user, tree.node(first_user).span.clone())];
    let waits = first_users.iter().map(|user| awaited(tree, *user));
    let mut shared = shared_upstream(tree, waits);
    // What is put into a cluster does not start it, and nor does a provider's own resource.
    let is_client = |id: NodeId| {
        id == provider || (peer == Peer::Kubernetes && peer_of(tree, id) == Peer::Kubernetes)
    };
    let clients = shared.iter().filter(|id| tree.node(**id).mode().is_some());
    let inside = tree.downstream(
        clients
            .copied()
            .filter(|id| tree.node(*id).providers().any(is_client)),
    );
    shared.retain(|id| !inside.contains(id));
    if shared.iter().any(|id| may_start_server(tree, *id)) {
        let certain = has_address || matches!(peer, Peer::Kubernetes | Peer::Server);
        return Some(Evidence {
            link: Link::DependsOn,
            direct: last_of(tree, shared),
            starts,
            certain,
        });
    }
    if peer != Peer::Kubernetes {
        return None;
    }
    let mut clusters = shared_upstream(tree, first_users.iter().map(|user| [*user].into()));
    let referred = tree.upstream([provider]);
    clusters.retain(|id| {
        tree.node(*id).resource_type().is_some_and(is_cluster) && !referred.contains(id)
    });
    (!clusters.is_empty()).then_some(Evidence {
        link: Link::Cluster,
        direct: clusters,
        starts,
        certain: false,
    })
}

/// The users that depend on no other user: what they wait for, the others do too.
fn first_users(tree: &ModuleTree, users: &[NodeId]) -> Vec<NodeId> {
    let mut seen: Vec<NodeId> = users.to_vec();
    seen.retain(|user| tree.node(*user).mode().is_some());
    if seen.is_empty() {
        // Any opaque module may be a user. One that is made to wait is taken to be the real one.
        let waits = |user: &NodeId| {
            tree.node(*user).kind == NodeKind::Opaque && !awaited(tree, *user).is_empty()
        };
        seen.extend(users.iter().copied().filter(waits));
    }
    let later = tree.downstream(seen.iter().flat_map(|user| tree.dependents(*user)).copied());
    seen.retain(|user| !later.contains(user));
    seen
}

/// What `depends_on` makes `user` wait for: its own, its modules', and that of the outputs and
/// data sources that it reads.
fn awaited(tree: &ModuleTree, user: NodeId) -> NodeSet {
    let sources = reach([user], |id| {
        let is_passed = id == user || !tree.node(id).is_applied();
        let edges = tree.node(id).edges.iter().filter(move |_| is_passed);
        let is_followed = |role: &Role| !matches!(role, Role::Provider | Role::DependsOn);
        edges
            .filter(move |edge| is_followed(&edge.role))
            .map(|edge| edge.to)
    });
    let passed = sources
        .into_iter()
        .filter(|id| *id == user || !tree.node(*id).is_applied());
    let edges = passed.flat_map(|id| &tree.node(id).edges);
    edges
        .filter(|edge| edge.role == Role::DependsOn)
        .map(|edge| edge.to)
        .collect()
}

/// The managed and opaque nodes that are upstream of each of the groups.
fn shared_upstream(tree: &ModuleTree, groups: impl Iterator<Item = NodeSet>) -> NodeSet {
    let mut groups: BTreeSet<NodeSet> = groups.collect();
    // A group that depends on all of another narrows nothing, and a long chain has many such.
    let lone = groups.iter().filter(|group| group.len() == 1).flatten();
    let later = tree.downstream(lone.flat_map(|id| tree.dependents(*id)).copied());
    if groups
        .iter()
        .any(|group| group.len() == 1 && group.is_disjoint(&later))
    {
        groups.retain(|group| group.is_disjoint(&later));
    }
    let mut shared = None::<NodeSet>;
    for group in groups {
        let mut upstream = tree.upstream(group);
        upstream.retain(|id| {
            tree.node(*id).is_applied() && shared.as_ref().is_none_or(|it| it.contains(id))
        });
        if shared.insert(upstream).is_empty() {
            break;
        }
    }
    shared.unwrap_or_default()
}

/// Those of `nodes` that no other of them depends on. All of them, if they form a cycle.
fn last_of(tree: &ModuleTree, nodes: NodeSet) -> NodeSet {
    let earlier = tree.upstream(
        nodes
            .iter()
            .flat_map(|id| &tree.node(*id).edges)
            .map(|edge| edge.to),
    );
    let is_last = |id: &NodeId| !earlier.contains(id) || tree.node(*id).kind == NodeKind::Opaque;
    let last: NodeSet = nodes.iter().copied().filter(is_last).collect();
    if last.is_empty() { nodes } else { last }
}

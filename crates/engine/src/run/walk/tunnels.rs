//! Keeps each tunnel open for as long as a node that may use it has yet to end.

use crate::data::tunnel::Tunnel;
use crate::graph::{NodeId, NodeSet};

#[derive(Default)]
pub(crate) struct Tunnels(Vec<(Tunnel, NodeSet)>);

impl Tunnels {
    pub(crate) fn hold(&mut self, tunnel: Tunnel, users: NodeSet) {
        self.0.push((tunnel, users));
    }

    pub(crate) fn release(&mut self, node: NodeId) {
        self.0.retain_mut(|(_, users)| {
            users.remove(&node);
            !users.is_empty()
        });
    }

    pub(crate) fn addresses(&self) -> Vec<String> {
        self.0.iter().map(|(tunnel, _)| tunnel.address()).collect()
    }
}

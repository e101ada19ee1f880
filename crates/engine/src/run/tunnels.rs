//! Keeps each tunnel open for as long as a node that may use it has yet to end.

use std::collections::BTreeSet;

use crate::data::tunnel::Tunnel;

#[derive(Default)]
pub(super) struct Tunnels(Vec<(Tunnel, BTreeSet<usize>)>);

impl Tunnels {
    pub(super) fn hold(&mut self, tunnel: Tunnel, users: BTreeSet<usize>) {
        self.0.push((tunnel, users));
    }

    pub(super) fn release(&mut self, node: usize) {
        self.0.retain_mut(|(_, users)| {
            users.remove(&node);
            !users.is_empty()
        });
    }

    pub(super) fn addresses(&self) -> Vec<String> {
        self.0.iter().map(|(tunnel, _)| tunnel.address()).collect()
    }
}

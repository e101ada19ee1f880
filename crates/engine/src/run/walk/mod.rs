//! Runs jobs in the order of the graph.

mod data;
pub(super) mod dispatch;
pub(super) mod forward;
pub(super) mod merge;
pub(super) mod read;
pub(super) mod roles;
mod speculation;
mod tunnels;

//! The stack's blocks as a DAG, and what may start when. Nothing here does any I/O.

pub(crate) mod analysis;
mod build;
mod component;
mod cycle;
mod dag;
mod found;
pub(crate) mod groups;
mod node;
mod parts;
pub(crate) mod schedule;
mod view;

pub(crate) use build::build;
pub(crate) use dag::{Graph, stage_of};
pub(crate) use found::StateReads;
pub(crate) use node::{Edges, NodeId, NodeMap, NodeSet};
pub(crate) use parts::{Export, LateLinks, Links};
pub use view::{GraphNode, StageGraph};

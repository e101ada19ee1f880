//! Evaluates blocks into their configs. A mistake is recorded and leaves an unknown value behind,
//! so that one pass finds them all.

pub mod arguments;
mod cluster;
mod defaults;
pub mod duration;
pub mod instances;
pub mod literal;
pub mod reader;
pub mod remote_source;
pub mod scope;
pub mod shape;
pub mod sources;
mod stage;
pub mod values;

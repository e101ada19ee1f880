//! The `terraform` block.

pub mod additions;
mod backend;
pub mod checks;
pub mod configure;
pub mod deep;
pub mod inputs;
pub mod local_module;
pub mod passthrough;
mod readers;
pub mod schema;
pub mod sharing;
mod source;
mod state;

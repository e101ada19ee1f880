//! The `terraform` block.

pub mod additions;
mod backend;
pub mod checks;
pub mod configure;
mod inputs;
mod local_module;
pub mod passthrough;
mod readers;
pub mod schema;
pub mod sharing;
mod source;
mod state;

//! The `terraform` block.

pub mod checks;
pub mod configure;
mod inputs;
mod local_module;
pub mod passthrough;
mod readers;
pub mod schema;
mod source;
mod state;

//! Tests of the `stack` binary that need no Terraform, Helm, Nomad or server.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

#[path = "../../../../tests/e2e/harness/shared/mod.rs"]
mod shared;
mod test;
pub use shared::*;
pub use test::Test;

mod authoring;
mod ledgers;
mod lsp;
mod stack_file;
mod usage;
mod views;

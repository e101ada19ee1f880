//! Tests of the `stack` binary that need no Terraform, Helm, Nomad or server.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

#[path = "../../../../tests/e2e/harness/shared/mod.rs"]
mod shared;
mod test;
pub use shared::*;
pub use test::Test;

mod command_line;
mod error_reports;
mod formatting;
mod graph_views;
mod import_terragrunt;
mod init;
mod json_shapes;
mod labels;
mod ledgers;
mod limits;
mod markdown;
mod ordinary_files;
mod packs;
mod rounds_command;
mod validate;
mod variables;

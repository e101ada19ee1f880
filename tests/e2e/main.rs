//! End-to-end tests: one file per behaviour, against the real tools. Run by `cargo xtask test`.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

// The harness is no library: one that needs the unpublished xtask would fail `cargo package`.
extern crate self as stack_e2e;
mod harness;
pub use harness::*;

mod commands;
mod manual;
mod rounds;
mod runs;
mod safety;
mod stacks;
mod stages;
mod state;
mod tutorial;

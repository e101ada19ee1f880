//! The stack language, through the crate's public interface.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod additions;
mod addresses;
mod checks;
mod defaults;
mod editor;
mod evaluation;
mod folder;
mod helm;
mod loading;
mod mistakes;
mod references;
mod variables;

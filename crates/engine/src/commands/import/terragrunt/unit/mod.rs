//! Makes a stage of one unit's configuration.

mod backend;
mod copied;
mod engine;
mod files;
mod settings;
mod source;
mod stage;

pub(super) use stage::{Unit, is_excluded};

//! What a stack adds to a module for a run: generated files, and configurations of providers.

pub(super) mod given;
pub(super) mod matching;
pub(super) mod paths;
mod read;

//! Runs the engine's commands in a module's folder.

pub(super) mod failure;
mod files;
pub(super) mod init;
mod mirrored;
mod overlay;
mod override_file;
pub(super) mod plan;
pub(super) mod remote;
pub(super) mod scratch;
pub(super) mod stored_state;
pub(super) mod stream;
pub(super) mod unsaved;
pub(super) mod workdir;

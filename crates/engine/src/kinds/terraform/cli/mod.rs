//! Runs the engine's commands in a module's folder.

pub(crate) mod files;
pub(crate) mod init;
pub(crate) mod overlay;
pub(crate) mod plan;
pub(crate) mod remote;
pub(crate) mod scratch;
pub(crate) mod stream;
pub(crate) mod unsaved;
pub(crate) mod workdir;

//! The commands that write files.

pub(super) mod ci;
pub(super) mod format;
pub(super) mod import;
pub(super) mod init;
pub(super) mod lock;
pub(super) mod lsp;

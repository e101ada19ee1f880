//! The commands that write or lay out a stack's files, and what they share with the importers.

pub(crate) mod editor;
pub(crate) mod fmt;
pub(crate) mod identifiers;
pub(crate) mod init;
pub(crate) mod lock;
pub(crate) mod new_file;
pub(crate) mod tool;

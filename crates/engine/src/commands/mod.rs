//! One file or folder for each thing that a [`Project`](project::Project) can do.

pub(crate) mod ci;
pub(crate) mod fmt;
pub(crate) mod init;
pub(crate) mod project;
pub(crate) mod since;
pub(crate) mod status;
pub mod watch;

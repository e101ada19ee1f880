//! One file or folder for each thing that a [`Project`](project::Project) can do.

pub(crate) mod authoring;
mod check;
pub(crate) mod ci;
pub(crate) mod drift;
pub(crate) mod exec;
pub(crate) mod import;
mod output;
pub(crate) mod project;
pub(crate) mod render;
pub(crate) mod since;
pub(crate) mod status;
mod unlock;
pub mod watch;

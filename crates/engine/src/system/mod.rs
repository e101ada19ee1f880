//! The machine: processes, HTTP, git, Kubernetes and folders. It knows nothing of stages or runs.

pub(crate) mod context;
pub(crate) mod durations;
pub(crate) mod env_changes;
pub(crate) mod folders;
pub(crate) mod git;
pub(crate) mod host;
pub(crate) mod http;
pub(crate) mod json;
pub(crate) mod kube;
pub(crate) mod paths;
pub(crate) mod process;
pub(crate) mod shell;
pub(crate) mod sync;

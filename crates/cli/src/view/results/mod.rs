//! The results of the commands other than `plan`, `apply`, `destroy` and `output`.

pub(crate) mod authoring;
pub(crate) mod drift;
pub(crate) mod graph;
pub(crate) mod import;
pub(crate) mod render;
pub(crate) mod rounds;
pub(crate) mod status;
pub(crate) mod validation;

//! Everything that people and scripts see, all made from the same plans and events.

pub(crate) mod ci_job;
pub(crate) mod html;
pub(crate) mod json;
pub(crate) mod markdown;
pub(crate) mod outputs;
pub(crate) mod plan;
pub(crate) mod problems;
pub(crate) mod progress;
pub(crate) mod results;
pub(crate) mod run;
pub(crate) mod screen;
pub(crate) mod text;

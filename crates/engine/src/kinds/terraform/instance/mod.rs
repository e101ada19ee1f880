//! One stage instance: what the run asks of it, its module, its inputs and its engine.

pub(crate) mod engine;
pub(crate) mod inputs;

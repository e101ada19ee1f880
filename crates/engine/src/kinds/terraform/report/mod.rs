//! Turns the engine's plans and errors into what people and other stages read.

pub(crate) mod changes;
pub(crate) mod diagnosis;
pub(crate) mod stage_plan;
pub(crate) mod value;

//! Turns the engine's plans and errors into what people and other stages read.

pub(super) mod changes;
pub(super) mod diagnosis;
pub(super) mod invocations;
pub(super) mod omissions;
pub(super) mod outside;
pub(super) mod stage_plan;
pub(super) mod value;
pub(super) mod waiting;
pub(super) mod warnings;

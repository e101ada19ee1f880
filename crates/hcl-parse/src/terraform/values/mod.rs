//! Evaluates a module's expressions without the engine, from its variables and from whatever is
//! known of its resources. What cannot be worked out is unknown.

pub(super) mod evaluate;
mod reads;
mod settings;

//! Evaluates a module's expressions without the engine, from its variables and from whatever is
//! known of its resources. What cannot be worked out is unknown.

pub(super) mod arguments;
pub(super) mod evaluate;
mod reads;
pub(super) mod seen;
mod settings;

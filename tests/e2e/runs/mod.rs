//! Which stages a run acts on, in what order, and with whose approval.

mod ahead;
pub(crate) mod approved_values;
mod between_stages;
pub(crate) mod changed;
mod memory;
mod parts;
mod retry_and_timeout;
mod saved_plans;
mod saved_ties;
mod scheduling;
mod selection;
mod shared_sources;
mod variables;
mod watch;

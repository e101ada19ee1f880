//! Where a stage's state is kept, who owns it, and how it changes.

mod backends;
mod drift;
mod engines;
mod environments;
mod ledger_logins;
mod module_folder;
pub(crate) mod owners;
mod partial_backends;
mod places;
mod refresh;
mod removal;
mod run_lock;
mod steered_states;

//! Where a stage's state is kept, who owns it, and how it changes.

mod backends;
mod drift;
mod environments;
mod from_terragrunt;
mod ledger_logins;
mod module_folder;
pub(crate) mod owners;
mod places;
mod removal;
mod run_lock;
mod steered_states;

//! Each kind of stage, and what a stage reads or waits for.

mod cluster_access;
mod data_command;
mod data_kubernetes;
mod data_terraform_state;
mod data_vault;
pub(crate) mod helm;
mod logins;
mod nomad;
mod providers;
mod ready;
mod sources;
mod tasks;
mod tunnel;

//! Terraform modules that take more than one apply.

mod awkward_modules;
mod cases;
mod day_two;
mod honest_plan;
mod interleaving;
mod module_graph;
mod order;
mod provider_settings;
mod random_modules;
mod rounds_command;
mod wrong_server;

//! Terraform and OpenTofu, applied in as many `-target` rounds as the module needs.
//!
//! In this folder, "the engine" is whichever of the two runs the module.
//!
//! Each of these imports only from those after it: `driver`, `operations`, `pending`, `report`,
//! `cli`, `state`, `secrets`, `instance`, `rounds`, `formats`.

mod cli;
mod driver;
mod formats;
mod instance;
mod kind;
mod operations;
mod pending;
pub(crate) mod project;
mod replace;
mod report;
pub(crate) mod rounds;
mod secrets;
mod state;

pub(crate) use cli::remote::{Backend, Remote};
pub use instance::engine::choose_engine;
pub(crate) use instance::engine::{base_command, is_redirecting};
pub(crate) use kind::TRAITS;
pub(crate) use replace::parse_replacements;
pub(crate) use state::direct;
pub(crate) use state::given_backend::backend_arguments;

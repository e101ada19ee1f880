//! The harness of the end-to-end tests. Start from [`Test`].
//!
//! Everything here panics when it cannot do its job, which fails the test.

mod http_server;
pub(crate) mod modules;
mod namespaces;
mod sandbox;
pub(crate) mod seeds;
mod servers;
mod shared;
mod shims;
mod skips;
pub(crate) mod state_store;
mod terminal;
mod test;

pub use http_server::{HttpServer, Request};
pub use rustix::process::Signal;
pub use shared::*;
pub use shims::Call;
pub use terminal::Terminal;
pub use test::Test;
pub use xtask::sandbox::http;
pub use xtask::servers::pods::IMAGE;
pub use xtask::servers::{
    Certificates, Consul, Kubernetes, Minio, Moto, Nomad, NomadOptions, Postgres, Vault,
};
pub use xtask::variant::{Engine, Helm};

/// A loopback port that no other test gets. The next one up is free too.
pub fn free_port() -> u16 {
    must(xtask::sandbox::network::free_port())
}

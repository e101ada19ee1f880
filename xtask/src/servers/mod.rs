//! Real servers on loopback. Each is ready when `start` returns and is killed when dropped.

mod certificates;
mod env;
mod kubernetes;
mod moto;
mod nomad;
pub mod pods;
mod stores;
mod vault;

pub use certificates::Certificates;
pub use env::Env;
pub use kubernetes::Kubernetes;
pub use moto::Moto;
pub use nomad::{Nomad, NomadOptions};
pub use stores::{Consul, Minio, Postgres};
pub use vault::Vault;

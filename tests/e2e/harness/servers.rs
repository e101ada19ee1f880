//! The servers that a test can ask for. Each starts on first use.

use std::fs;

use anyhow::Result;
use once_cell::sync::OnceCell;
use xtask::sandbox::Sandbox;
use xtask::sandbox::enclosure;
use xtask::sandbox::network::{Network, free_port};
use xtask::servers::{Env, pods};

use super::namespaces::needs_namespaces;
use super::{Consul, Kubernetes, Minio, Moto, Nomad, NomadOptions, Postgres, Test, Vault, must};

/// These are never dropped: they end with the enclosure.
static SHARED: OnceCell<Servers> = OnceCell::new();
static SHARED_NETWORK: OnceCell<Network> = OnceCell::new();

const OPEN_NOMAD: &str = "its Nomad would run programs for any user of the machine";

pub(crate) struct Servers {
    kubernetes: OnceCell<Kubernetes>,
    pods: OnceCell<Kubernetes>,
    nomad: OnceCell<Nomad>,
    vault: OnceCell<Vault>,
    consul: OnceCell<Consul>,
    postgres: OnceCell<Postgres>,
    minio: OnceCell<Minio>,
    moto: OnceCell<Moto>,
    pub(crate) sandbox: Sandbox,
}

impl Servers {
    pub(crate) fn new(sandbox: Sandbox) -> Self {
        Self {
            kubernetes: OnceCell::new(),
            pods: OnceCell::new(),
            nomad: OnceCell::new(),
            vault: OnceCell::new(),
            consul: OnceCell::new(),
            postgres: OnceCell::new(),
            minio: OnceCell::new(),
            moto: OnceCell::new(),
            sandbox,
        }
    }

    pub(crate) fn enter_shared_network() {
        if enclosure::has_namespaces() {
            must(must(SHARED_NETWORK.get_or_try_init(Network::enter_new)).enter());
        }
    }
}

/// The test's usual servers: its own if it is isolated, else the shared ones.
///
/// Asking for one also sets its usual variables (`KUBECONFIG`, `NOMAD_ADDR`, `VAULT_ADDR`, …).
impl Test {
    /// An API server with no controllers: nothing becomes ready, and namespaces never finish deleting.
    #[track_caller]
    pub fn kubernetes(&self) -> &Kubernetes {
        self.server(|s| &s.kubernetes, Kubernetes::start, Kubernetes::env)
    }

    /// A cluster that runs `hostNetwork` pods of [`super::IMAGE`]. Mount [`Test::tool`] for more.
    ///
    /// `None` means that the machine cannot, and the test is reported as skipped.
    #[track_caller]
    pub fn pods(&self) -> Option<&Kubernetes> {
        if let Err(reason) = pods::check_machine() {
            self.skip(&reason.to_string());
            return None;
        }
        Some(self.server(|s| &s.pods, pods::start, Kubernetes::env))
    }

    #[track_caller]
    pub fn nomad(&self) -> &Nomad {
        needs_namespaces(OPEN_NOMAD);
        let start = |sandbox: &Sandbox| Nomad::start(sandbox, &NomadOptions::default());
        self.server(|s| &s.nomad, start, Nomad::env)
    }

    #[track_caller]
    pub fn vault(&self) -> &Vault {
        let start = |sandbox: &Sandbox| Vault::start_on(sandbox, free_port()?);
        self.server(|s| &s.vault, start, Vault::env)
    }

    #[track_caller]
    pub fn consul(&self) -> &Consul {
        self.server(|s| &s.consul, Consul::start, Consul::env)
    }

    #[track_caller]
    pub fn postgres(&self) -> &Postgres {
        self.server(|s| &s.postgres, Postgres::start, Postgres::env)
    }

    #[track_caller]
    pub fn minio(&self) -> &Minio {
        self.server(|s| &s.minio, Minio::start, Minio::env)
    }

    /// A mock of AWS. It and the aws provider are installed only for tests of the full tier.
    #[track_caller]
    pub fn moto(&self) -> &Moto {
        self.server(|s| &s.moto, Moto::start, Moto::env)
    }

    #[track_caller]
    fn server<T>(
        &self,
        slot: fn(&Servers) -> &OnceCell<T>,
        start: impl FnOnce(&Sandbox) -> Result<T>,
        env: fn(&T) -> Env,
    ) -> &T {
        let servers = if self.is_shared {
            must(SHARED.get_or_try_init(|| Sandbox::new("shared").map(Servers::new)))
        } else {
            &self.servers
        };
        let server = must(slot(servers).get_or_try_init(|| start(&servers.sandbox)));
        self.point_at(env(server));
        server
    }

    /// Sets the variables of a server's `env()`.
    pub fn point_at(&self, env: Env) {
        for (name, value) in env {
            self.set_env(name, value);
        }
    }
}

/// Further servers, never shared. They set no variable, and stop when they are dropped.
impl Test {
    #[track_caller]
    pub fn start_nomad(&self, options: &NomadOptions) -> Nomad {
        needs_namespaces(OPEN_NOMAD);
        must(Nomad::start(self.sandbox(), options))
    }

    #[track_caller]
    pub fn start_vault(&self, port: u16) -> Vault {
        must(Vault::start_on(self.sandbox(), port))
    }

    #[track_caller]
    pub fn start_kubernetes(&self, port: u16, token: &str) -> Kubernetes {
        must(Kubernetes::start_on(self.sandbox(), port, token))
    }

    /// A new authority and certificates for a TLS server of the test's own, outside the project.
    #[track_caller]
    pub fn certificates(&self) -> super::Certificates {
        let dir = must(self.sandbox().subdir("tls"));
        must(super::Certificates::generate(&dir, &[]))
    }

    /// Writes a kubeconfig, outside the project, whose only cluster is at `url`.
    #[track_caller]
    pub fn kubeconfig_for(&self, url: &str) -> std::path::PathBuf {
        let config = serde_json::json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "other",
            "clusters": [{ "name": "other", "cluster": { "server": url } }],
            "users": [{ "name": "other", "user": { "token": "other" } }],
            "contexts": [{ "name": "other", "context": { "cluster": "other", "user": "other" } }],
        });
        let path = must(self.sandbox().subdir("other")).join("kubeconfig");
        must(fs::write(&path, config.to_string()));
        path
    }
}

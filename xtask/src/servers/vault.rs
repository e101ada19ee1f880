//! Vault in dev mode: in memory, unsealed, with KV version 2 at `secret/`.

use anyhow::Result;

use super::env::Env;
use crate::sandbox::{Daemon, Sandbox};

const ROOT_TOKEN: &str = "sandbox-root-token";

pub struct Vault {
    pub url: String,
    pub port: u16,
    /// The root token.
    pub token: String,
    daemon: Daemon,
}

impl Vault {
    /// Vault also takes the next port up.
    pub fn start_on(sandbox: &Sandbox, port: u16) -> Result<Self> {
        let daemon = Daemon::spawn(
            "vault",
            &sandbox.subdir("vault")?,
            sandbox
                .command("vault")
                .args(["server", "-dev", "-dev-no-store-token"])
                .arg(format!("-dev-listen-address=127.0.0.1:{port}"))
                .env("VAULT_DEV_ROOT_TOKEN_ID", ROOT_TOKEN),
        )?;
        // It reports healthy before the root token and the mount exist; this line comes after.
        daemon.wait_until(|| daemon.log().contains("Development mode should NOT"))?;
        Ok(Self {
            url: format!("http://127.0.0.1:{port}"),
            port,
            token: ROOT_TOKEN.to_owned(),
            daemon,
        })
    }

    pub fn env(&self) -> Env {
        vec![
            ("VAULT_ADDR", self.url.clone()),
            ("VAULT_TOKEN", self.token.clone()),
        ]
    }

    pub fn stop(&self) {
        self.daemon.stop();
    }
}

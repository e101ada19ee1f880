//! moto, a mock of AWS.

use anyhow::Result;

use super::env::Env;
use crate::sandbox::network::free_port;
use crate::sandbox::{Daemon, Sandbox, http};

/// Takes any credentials, and keeps what it is told in memory.
pub struct Moto {
    pub url: String,
    daemon: Daemon,
}

impl Moto {
    pub fn start(sandbox: &Sandbox) -> Result<Self> {
        let port = free_port()?.to_string();
        let daemon = Daemon::spawn(
            "moto",
            &sandbox.subdir("moto")?,
            sandbox
                .command("moto_server")
                .args(["--host", "127.0.0.1", "--port", &port])
                .env("MOTO_IAM_LOAD_MANAGED_POLICIES", "true")
                .env("MOTO_EC2_LOAD_DEFAULT_AMIS", "false"),
        )?;
        let url = format!("http://127.0.0.1:{port}");
        daemon.wait_until(|| http::is_up(&format!("{url}/moto-api/")))?;
        Ok(Self { url, daemon })
    }

    pub fn env(&self) -> Env {
        vec![
            ("AWS_ACCESS_KEY_ID", "sandbox-user".to_owned()),
            ("AWS_SECRET_ACCESS_KEY", "sandbox-secret-key".to_owned()),
            ("AWS_REGION", "us-east-1".to_owned()),
            ("AWS_ENDPOINT_URL", self.url.clone()),
        ]
    }

    pub fn stop(&self) {
        self.daemon.stop();
    }
}

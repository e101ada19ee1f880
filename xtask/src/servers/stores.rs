//! Servers that Terraform can keep its state in.

use std::fs;

use anyhow::Result;

use super::env::Env;
use crate::sandbox::network::free_port;
use crate::sandbox::{Daemon, Sandbox, http};
use crate::tools::capture;

pub struct Consul {
    /// `host:port`.
    pub address: String,
    pub url: String,
    daemon: Daemon,
}

impl Consul {
    pub fn start(sandbox: &Sandbox) -> Result<Self> {
        let (port, server) = (free_port()?, free_port()?);
        let ports = format!(
            "ports {{ http = {port}, server = {server}, serf_lan = {}, serf_wan = -1, dns = -1, grpc = -1 }}",
            server + 1
        );
        let daemon = Daemon::spawn(
            "consul",
            &sandbox.subdir("consul")?,
            sandbox
                .command("consul")
                .args(["agent", "-dev", "-bind=127.0.0.1", "-log-level=info"])
                .args(["-hcl", "disable_update_check = true", "-hcl", &ports]),
        )?;
        let address = format!("127.0.0.1:{port}");
        let url = format!("http://{address}");
        // A lock is a session, and a session needs the node's health check to pass.
        let passing = format!("{url}/v1/health/state/passing");
        daemon.wait_until(|| http::get(&passing).is_ok_and(|r| r.body.contains("serfHealth")))?;
        Ok(Self {
            address,
            url,
            daemon,
        })
    }

    pub fn env(&self) -> Env {
        vec![("CONSUL_HTTP_ADDR", self.address.clone())]
    }

    pub fn stop(&self) {
        self.daemon.stop();
    }
}

/// Trusts the user `postgres` without a password.
pub struct Postgres {
    pub port: u16,
    /// A connection string.
    pub url: String,
    daemon: Daemon,
}

impl Postgres {
    pub fn start(sandbox: &Sandbox) -> Result<Self> {
        let dir = sandbox.subdir("postgres")?;
        let port = free_port()?;
        let data = dir.join("data");
        // The other kinds of shared memory outlive a killed server.
        let memory = [
            "-cshared_memory_type=mmap",
            "-cdynamic_shared_memory_type=mmap",
        ];
        capture(
            sandbox
                .unprivileged_command("initdb")
                .args(["--no-sync", "--auth=trust", "--username=postgres"])
                .args(memory)
                .arg(&data),
        )?;
        let daemon = Daemon::spawn(
            "postgres",
            &dir,
            sandbox
                .unprivileged_command("postgres")
                .args(["-h", "127.0.0.1", "-p", &port.to_string(), "-k", "", "-F"])
                .args(memory)
                .arg("-D")
                .arg(&data),
        )?;
        daemon.wait_until(|| daemon.log().contains("ready to accept connections"))?;
        Ok(Self {
            port,
            url: format!("postgres://postgres@127.0.0.1:{port}/postgres?sslmode=disable"),
            daemon,
        })
    }

    pub fn env(&self) -> Env {
        vec![
            ("PGHOST", "127.0.0.1".to_owned()),
            ("PGPORT", self.port.to_string()),
            ("PGUSER", "postgres".to_owned()),
            ("PGSSLMODE", "disable".to_owned()),
        ]
    }

    pub fn stop(&self) {
        self.daemon.stop();
    }
}

/// An S3 server with one bucket.
pub struct Minio {
    pub url: String,
    daemon: Daemon,
}

impl Minio {
    pub const BUCKET: &str = "state";
    pub const ACCESS_KEY: &str = "sandbox-user";
    pub const SECRET_KEY: &str = "sandbox-secret-key";

    pub fn start(sandbox: &Sandbox) -> Result<Self> {
        let dir = sandbox.subdir("minio")?;
        let address = format!("127.0.0.1:{}", free_port()?);
        fs::create_dir_all(dir.join("data").join(Self::BUCKET))?;
        let daemon = Daemon::spawn(
            "minio",
            &dir,
            sandbox
                .command("minio")
                .args(["server", "--address", &address, "--certs-dir=certs"])
                .arg(dir.join("data"))
                .env("MINIO_ROOT_USER", Self::ACCESS_KEY)
                .env("MINIO_ROOT_PASSWORD", Self::SECRET_KEY)
                .env("MINIO_UPDATE", "off")
                .env("MINIO_BROWSER", "off"),
        )?;
        let url = format!("http://{address}");
        daemon.wait_until(|| http::is_up(&format!("{url}/minio/health/cluster")))?;
        Ok(Self { url, daemon })
    }

    pub fn env(&self) -> Env {
        vec![
            ("AWS_ACCESS_KEY_ID", Self::ACCESS_KEY.to_owned()),
            ("AWS_SECRET_ACCESS_KEY", Self::SECRET_KEY.to_owned()),
            ("AWS_REGION", "us-east-1".to_owned()),
            ("AWS_ENDPOINT_URL", self.url.clone()),
            ("AWS_ALLOW_HTTP", "true".to_owned()),
        ]
    }

    /// The arguments of an `s3` backend, in HCL, but for `key` and the credentials.
    pub fn backend_arguments(&self) -> String {
        format!(
            r#"
  bucket                      = "{}"
  region                      = "us-east-1"
  endpoints                   = {{ s3 = "{}" }}
  use_path_style              = true
  use_lockfile                = true
  skip_credentials_validation = true
  skip_requesting_account_id  = true
  skip_metadata_api_check     = true
  skip_region_validation      = true
  skip_s3_checksum            = true
"#,
            Self::BUCKET,
            self.url
        )
    }

    pub fn stop(&self) {
        self.daemon.stop();
    }
}

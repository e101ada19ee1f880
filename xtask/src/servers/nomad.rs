//! A Nomad agent in dev mode, with the `raw_exec` driver only.

use std::fs;

use anyhow::{Context, Result};
use serde_json::Value;

use super::certificates::Certificates;
use super::env::Env;
use crate::sandbox::network::free_port;
use crate::sandbox::{Daemon, Sandbox};
use crate::tools::capture;

#[derive(Clone, Debug, Default)]
pub struct NomadOptions {
    /// Turns ACLs on and bootstraps them.
    pub acl: bool,
    /// Serves HTTPS and asks for a client certificate.
    pub mtls: bool,
    /// More of the agent's configuration, in HCL.
    pub config: String,
}

pub struct Nomad {
    pub url: String,
    /// The management token, with ACLs.
    pub token: Option<String>,
    /// With mTLS. The server is also valid as `server.global.nomad`.
    pub certificates: Option<Certificates>,
    daemon: Daemon,
}

impl Nomad {
    pub fn start(sandbox: &Sandbox, options: &NomadOptions) -> Result<Self> {
        let dir = sandbox.subdir("nomad")?;
        let (http, rpc) = (free_port()?, free_port()?);
        fs::write(dir.join("agent.hcl"), agent_config(http, rpc, options))?;
        fs::write(dir.join("extra.hcl"), format!("{}\n", options.config))?;
        let names = ["server.global.nomad", "client.global.nomad"];
        let certificates = options.mtls.then(|| Certificates::generate(&dir, &names));
        let certificates = certificates.transpose()?;

        let daemon = Daemon::spawn(
            "nomad",
            &dir,
            sandbox
                .unprivileged_command("nomad")
                .args(["agent", "-dev", "-config=agent.hcl", "-config=extra.hcl"])
                .arg("-data-dir")
                .arg(dir.join("data")),
        )?;
        daemon.wait_until(|| daemon.log().contains("node registration complete"))?;

        let scheme = if options.mtls { "https" } else { "http" };
        let mut nomad = Self {
            url: format!("{scheme}://127.0.0.1:{http}"),
            token: None,
            certificates,
            daemon,
        };
        if options.acl {
            let mut bootstrap = sandbox.command("nomad");
            bootstrap
                .envs(nomad.env())
                .args(["acl", "bootstrap", "-json"]);
            let answer: Value = serde_json::from_str(&capture(&mut bootstrap)?)?;
            let token = answer["SecretID"].as_str().context("Nomad gave no token")?;
            nomad.token = Some(token.to_owned());
        }
        Ok(nomad)
    }

    pub fn env(&self) -> Env {
        let mut env = vec![("NOMAD_ADDR", self.url.clone())];
        env.extend(self.token.clone().map(|token| ("NOMAD_TOKEN", token)));
        if let Some(certificates) = &self.certificates {
            let files = [
                ("NOMAD_CACERT", &certificates.ca),
                ("NOMAD_CLIENT_CERT", &certificates.client_certificate),
                ("NOMAD_CLIENT_KEY", &certificates.client_key),
            ];
            env.extend(files.map(|(name, path)| (name, path.display().to_string())));
        }
        env
    }

    pub fn stop(&self) {
        self.daemon.stop();
    }
}

fn agent_config(http: u16, rpc: u16, options: &NomadOptions) -> String {
    let NomadOptions { acl, mtls, .. } = options;
    let serf = rpc + 1;
    let loopback = if cfg!(target_os = "linux") {
        "lo"
    } else {
        "lo0"
    };
    let tls = r#"
tls {
  http                = true
  rpc                 = true
  verify_https_client = true
  ca_file             = "ca.crt"
  cert_file           = "server.crt"
  key_file            = "server.key"
}"#;
    let tls = if *mtls { tls } else { "" };
    format!(
        r#"
bind_addr            = "127.0.0.1"
disable_update_check = true
log_level            = "INFO"
ports {{
  http = {http}
  rpc  = {rpc}
  serf = {serf}
}}
acl {{ enabled = {acl} }}
consul {{
  auto_advertise   = false
  server_auto_join = false
  client_auto_join = false
}}
client {{
  network_interface = "{loopback}"
  cpu_total_compute = 16000
  memory_total_mb   = 32768
  # Keeps finished allocations, and their logs, on a disk that is nearly full.
  gc_disk_usage_threshold  = 100
  gc_inode_usage_threshold = 100
  gc_max_allocs            = 1000
  options = {{
    # These would call cloud metadata addresses, and a Consul or Vault on its default port.
    "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault"
    "driver.allowlist"     = "raw_exec"
  }}
}}
plugin "raw_exec" {{
  config {{ enabled = true }}
}}
{tls}
"#
    )
}

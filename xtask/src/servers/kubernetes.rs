//! etcd and kube-apiserver. Objects are stored and validated, but nothing acts on them.

use std::fs;
use std::net::{Ipv4Addr, TcpStream};
use std::path::PathBuf;

use anyhow::Result;
use rcgen::KeyPair;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::certificates::Certificates;
use super::env::Env;
use crate::sandbox::network::free_port;
use crate::sandbox::{Daemon, Sandbox};
use crate::tools::capture;

pub struct Kubernetes {
    pub url: String,
    /// An administrator's bearer token.
    pub token: String,
    /// Has one context, `sandbox`.
    pub kubeconfig: PathBuf,
    pub certificates: Certificates,
    pub(super) dir: PathBuf,
    pub(super) daemons: Vec<Daemon>,
}

impl Kubernetes {
    /// Starts on a free port, with a random token.
    pub fn start(sandbox: &Sandbox) -> Result<Self> {
        let random = Sha256::digest(KeyPair::generate()?.serialize_der());
        Self::start_on(sandbox, free_port()?, &hex::encode(&random[..16]))
    }

    pub fn start_on(sandbox: &Sandbox, port: u16, token: &str) -> Result<Self> {
        let dir = sandbox.subdir("kube")?;
        let url = format!("https://127.0.0.1:{port}");
        let certificates = Certificates::generate(&dir, &[])?;
        let signing_key = KeyPair::generate()?;
        fs::write(dir.join("accounts.key"), signing_key.serialize_pem())?;
        fs::write(dir.join("accounts.pub"), signing_key.public_key_pem())?;
        let tokens = format!("{token},admin,admin,system:masters\n");
        fs::write(dir.join("tokens.csv"), tokens)?;
        let kubeconfig = dir.join("kubeconfig");
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "sandbox",
            "clusters": [{
                "name": "sandbox",
                "cluster": { "server": url, "certificate-authority": certificates.ca },
            }],
            "users": [{ "name": "admin", "user": { "token": token } }],
            "contexts": [{ "name": "sandbox", "context": { "cluster": "sandbox", "user": "admin" } }],
        });
        fs::write(&kubeconfig, format!("{config:#}"))?;

        let etcd_port = free_port()?;
        let etcd_url = format!("http://127.0.0.1:{etcd_port}");
        let etcd = Daemon::spawn(
            "etcd",
            &dir,
            sandbox
                .command("etcd")
                .args(["--data-dir=etcd", "--unsafe-no-fsync"])
                .args(["--heartbeat-interval=20", "--election-timeout=100"])
                .args(["--listen-client-urls", &etcd_url])
                .args(["--advertise-client-urls", &etcd_url])
                .arg(format!(
                    "--listen-peer-urls=http://127.0.0.1:{}",
                    etcd_port + 1
                )),
        )?;
        let listens = |port| TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok();
        etcd.wait_until(|| listens(etcd_port))?;

        let api_server = Daemon::spawn(
            "kube-apiserver",
            &dir,
            sandbox
                .command("kube-apiserver")
                .arg(format!("--etcd-servers={etcd_url}"))
                .arg(format!("--secure-port={port}"))
                .arg(format!("--service-account-issuer={url}"))
                .args([
                    "--bind-address=127.0.0.1",
                    "--advertise-address=127.0.0.1",
                    "--tls-cert-file=server.crt",
                    "--tls-private-key-file=server.key",
                    "--client-ca-file=ca.crt",
                    "--token-auth-file=tokens.csv",
                    "--authorization-mode=RBAC",
                    "--service-account-key-file=accounts.pub",
                    "--service-account-signing-key-file=accounts.key",
                    "--service-cluster-ip-range=198.51.100.0/24",
                    // There is no Service routing and no DNS.
                    "--endpoint-reconciler-type=none",
                    "--kubelet-preferred-address-types=InternalIP",
                ]),
        )?;
        let mut cluster = Self {
            url,
            token: token.to_owned(),
            kubeconfig,
            certificates,
            dir,
            daemons: Vec::new(),
        };
        let serves = |path| cluster.kubectl(sandbox, &["get", "--raw", path]).is_ok();
        api_server.wait_until(|| {
            listens(port) && serves("/readyz") && serves("/api/v1/namespaces/default")
        })?;
        cluster.daemons = vec![api_server, etcd];
        Ok(cluster)
    }

    pub fn env(&self) -> Env {
        vec![("KUBECONFIG", self.kubeconfig.display().to_string())]
    }

    pub fn stop(&self) {
        self.daemons.iter().for_each(Daemon::stop);
    }

    pub(super) fn kubectl(&self, sandbox: &Sandbox, args: &[&str]) -> Result<String> {
        capture(sandbox.command("kubectl").envs(self.env()).args(args))
    }
}

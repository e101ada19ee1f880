//! A Kubernetes node, so that pods really run.
//!
//! Pods must use `hostNetwork`, and the only image is [`IMAGE`]. Other programs come in by
//! `hostPath`. A network namespace has room for one node.

use std::fs;
use std::net::Ipv4Addr;
use std::path::Path;

use anyhow::{Result, ensure};
use rustix::process::geteuid;

use super::kubernetes::Kubernetes;
use crate::sandbox::{Daemon, Sandbox, enclosure, network};
use crate::tools::on_path;

/// busybox.
pub const IMAGE: &str = "localhost/base:1";

/// The kubelet refuses 127.0.0.1. This one is reserved for documentation.
const NODE_ADDRESS: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 1);

/// Fails, with the reason, where pods cannot run.
pub fn check_machine() -> Result<()> {
    ensure!(enclosure::has_namespaces(), "pods need namespaces");
    ensure!(geteuid().is_root(), "pods need root");
    ensure!(cfg!(target_arch = "x86_64"), "pods need x86-64");
    let has_cgroup_v1 = Path::new("/sys/fs/cgroup/memory/tasks").exists();
    ensure!(has_cgroup_v1, "pods need cgroup v1");
    let has_apt = on_path("apt-get").is_some();
    ensure!(has_apt, "pods need containerd, which comes through apt-get");
    Ok(())
}

/// Starts a cluster of one node.
pub fn start(sandbox: &Sandbox) -> Result<Kubernetes> {
    network::add_loopback_address(NODE_ADDRESS)?;
    let mut cluster = Kubernetes::start(sandbox)?;
    let dir = cluster.dir.clone();
    let controller = |program: &str, args: &[&str]| {
        let mut command = sandbox.command(program);
        command.args(["--kubeconfig=kubeconfig", "--leader-elect=false"]);
        Daemon::spawn(program, &dir, command.arg("--secure-port=0").args(args))
    };
    let scheduler = controller("kube-scheduler", &[])?;
    let manager = controller(
        "kube-controller-manager",
        &[
            "--service-account-private-key-file=accounts.key",
            "--root-ca-file=ca.crt",
            "--flex-volume-plugin-dir=volume-plugins",
        ],
    )?;

    let script = dir.join("node.sh");
    fs::write(&script, include_str!("node.sh"))?;
    let node = Daemon::spawn(
        "node",
        &dir,
        sandbox
            .command("bash")
            .arg(&script)
            .env("NODE_ADDRESS", NODE_ADDRESS.to_string())
            .env(
                "CGROUP_LIST",
                enclosure::current_dir()?.join(enclosure::CGROUP_LIST),
            ),
    )?;

    let get = |object, query: &str| {
        cluster.kubectl(sandbox, &["get", object, &format!("-o=jsonpath={query}")])
    };
    manager.wait_until(|| get("serviceaccount/default", "{.kind}").is_ok())?;
    let ready_and_taints = r#"{.status.conditions[?(@.type=="Ready")].status}{.spec.taints}"#;
    node.wait_until(|| get("node/sandbox", ready_and_taints).is_ok_and(|state| state == "True"))?;
    cluster.daemons.extend([node, manager, scheduler]);
    Ok(cluster)
}

//! The harness itself: what the other tests take for granted.

use std::fs;
use std::net::TcpListener;
use std::path::Path;

use stack_e2e::{Engine, IMAGE, NomadOptions, Test, http, wait_until};

#[test]
fn an_isolated_test_has_only_its_own_loopback() {
    let _first = Test::isolated();
    let _taken = TcpListener::bind("127.0.0.1:8200").unwrap();
    let t = Test::isolated();
    TcpListener::bind("127.0.0.1:8200").expect("the port is free in another network");
    let routes = t.run("cat", &["/proc/net/route"]).success().stdout;
    assert_eq!(routes.lines().skip(1).count(), 0);
}

#[test]
fn a_detached_process_ends_with_its_test() {
    let t = Test::isolated();
    let started = t
        .run("sh", &["-c", "setsid sleep 9999 & echo $!"])
        .success();
    wait_until("sleep to start", || t.processes() == ["sleep 9999 "]);
    let project = t.dir().to_owned();
    drop(t);
    let process = Path::new("/proc").join(started.stdout.trim());
    wait_until("sleep to be reaped", || !process.exists());
    let is_kept = std::env::var_os(xtask::variant::KEEP_VARIABLE).is_some();
    assert_eq!(fs::exists(project).unwrap(), is_kept);
}

#[test]
fn applies_are_traced_to_the_targets_of_their_plans() {
    for engine in [Engine::Terraform, Engine::Tofu] {
        let t = Test::isolated().with_engine(engine);
        t.write("main.tf", r#"resource "random_pet" "a" {}"#);
        let script = "$0 init && $0 plan -target=random_pet.a -out=p && $0 apply p && $0 apply -auto-approve";
        t.run("sh", &["-c", script, engine.program()]).success();
        assert_eq!(t.applies(), [vec!["random_pet.a"], vec![]]);
    }
}

#[test]
fn the_decoy_records_every_connection() {
    let t = Test::isolated();
    let decoy = t.decoy();
    decoy.assert_untouched();
    let answer = http::request("PUT", &format!("{}/v1/x", decoy.url), &[], "hello").unwrap();
    assert_eq!(answer.status, 404);
    let port = decoy.port.to_string();
    t.run("psql", &["-h", "127.0.0.1", "-p", &port]).exits(2);
    let requests = decoy.requests();
    assert_eq!(
        (&*requests[0].path, &*requests[0].body),
        ("/v1/x", &b"hello"[..])
    );
    assert_eq!(requests[1].method, "");
}

#[test]
#[ignore = "full tier"]
fn the_stores_serve_their_clients() {
    let t = Test::isolated();
    t.postgres();
    t.run("psql", &["-tc", "select 6 * 7"]).success().says("42");
    t.consul();
    t.run("consul", &["kv", "put", "a", "b"]).success();
    t.vault();
    t.run("vault", &["kv", "put", "secret/a", "b=c"]).success();
}

#[test]
#[ignore = "full tier"]
fn minio_serves_as_a_backend() {
    let t = Test::isolated();
    if !t.has_s3_locking() {
        return;
    }
    let arguments = t.minio().backend_arguments();
    t.write(
        "main.tf",
        format!("terraform {{\nbackend \"s3\" {{\nkey = \"a\"{arguments}}}\n}}"),
    );
    t.terraform(".", &["init"]).success();
    t.terraform(".", &["apply", "-auto-approve"]).success();
}

#[test]
#[ignore = "full tier"]
fn a_secured_nomad_wants_a_token_and_a_certificate() {
    let t = Test::isolated();
    let nomad = t.start_nomad(&NomadOptions {
        acl: true,
        mtls: true,
        ..NomadOptions::default()
    });
    t.point_at(nomad.env());
    let status = || t.command("nomad", &["node", "status"]);
    status().run().success().says("ready");
    status()
        .env_remove("NOMAD_TOKEN")
        .run()
        .exits(1)
        .says("403");
    let anonymous = status().env_remove("NOMAD_CLIENT_CERT");
    anonymous.env_remove("NOMAD_CLIENT_KEY").run().exits(1);
}

#[test]
#[ignore = "full tier"]
fn a_pod_runs_a_program_of_the_host() {
    let t = Test::shared();
    let Some(_) = t.pods() else { return };
    let name = t.unique("pod");
    let pod = serde_json::json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": { "name": name },
        "spec": {
            "hostNetwork": true,
            "restartPolicy": "Never",
            "containers": [{
                "name": "main",
                "image": IMAGE,
                "command": ["vault", "version"],
                "volumeMounts": [{ "name": "vault", "mountPath": "/bin/vault" }],
            }],
            "volumes": [{ "name": "vault", "hostPath": { "path": t.tool("vault") } }],
        },
    });
    t.write("pod.json", pod.to_string());
    t.run("kubectl", &["create", "-f", "pod.json"]).success();
    let succeeded = "--for=jsonpath={.status.phase}=Succeeded";
    t.run(
        "kubectl",
        &["wait", succeeded, "--timeout=5m", "-f", "pod.json"],
    )
    .success();
    t.run("kubectl", &["logs", &name]).success().says("Vault v");
}

//! `data "vault"`, against a real Vault.

use std::sync::Mutex;

use stack_e2e::{HttpServer, Run, Test, free_port, wait_until};

/// Applies a stack that copies the secret's `password` into a file.
fn read(t: &Test, arguments: &str) -> Run {
    t.write(
        "stack.hcl",
        format!(
            r#"
data "vault" "db" {{
  {arguments}
}}
task "use" {{
  unless  = ["false"]
  command = ["sh", "-c", "echo $PASSWORD | tee password"]
  env     = {{ PASSWORD = data.vault.db.data.password }}
}}"#
        ),
    );
    let run = t.stack(&["apply", "--auto-approve", "-v"]);
    run.never_says("canary-");
    assert!(t.files_containing(".stack", "canary-").is_empty());
    run
}

fn vault(t: &Test, line: &str) -> String {
    t.run("vault", &line.split(' ').collect::<Vec<_>>())
        .success()
        .stdout
        .trim()
        .to_owned()
}

#[test]
fn both_kv_versions_are_read() {
    let t = Test::isolated();
    t.vault();
    vault(&t, "secrets enable -path=team/old -version=1 kv");
    vault(&t, "kv put team/old/db password=canary-one");
    vault(&t, "kv put secret/app/db#1 password=canary-two");
    for (path, password) in [
        ("team/old/db", "canary-one\n"),
        ("secret/app/db#1", "canary-two\n"),
        ("/secret/data/app/db#1", "canary-two\n"),
    ] {
        read(&t, &format!("path = \"{path}\"")).success();
        assert_eq!(t.read("password"), password);
    }
    read(&t, r#"path = "secret/nope""#)
        .exits(1)
        .says("data.vault.db")
        .says("no such secret");
    vault(&t, "kv delete secret/app/db#1");
    read(&t, r#"path = "secret/app/db#1""#)
        .exits(1)
        .says("has been deleted");
    vault(&t, "operator seal");
    read(&t, r#"path = "team/old/db""#)
        .exits(1)
        .says("Vault is sealed");
}

#[test]
fn a_refused_token_is_named_with_the_cause() {
    let t = Test::isolated();
    let root = t.vault().token.clone();
    vault(&t, "kv put secret/db password=canary-one");
    let weak = vault(&t, "token create -policy=default -field=token");
    let revoked = vault(&t, "token create -field=token");
    vault(&t, &format!("token revoke {revoked}"));
    let path = r#"path = "secret/db""#;

    t.set_env("VAULT_TOKEN", &revoked);
    read(&t, path)
        .exits(1)
        .says("data.vault.db")
        .says("token from VAULT_TOKEN has expired")
        .never_says(&revoked);
    t.set_env("VAULT_TOKEN", &weak);
    read(&t, path).exits(1).says("has no permission");
    t.unset_env("VAULT_TOKEN").set_env("HOME", t.path("home"));
    read(&t, path)
        .exits(1)
        .says("there is no token")
        .says("vault login");
    t.write("home/.vault-token", format!("{root}\n"));
    read(&t, path).success();
}

#[test]
fn a_missing_address_is_never_a_fallback() {
    let t = Test::isolated();
    read(&t, r#"path = "secret/db""#)
        .exits(1)
        .says("set `address` or VAULT_ADDR");
    let decoy = t.decoy();
    t.set_env("VAULT_ADDR", &decoy.url);
    for address in ["null", r#""""#] {
        read(&t, &format!("path = \"secret/db\"\naddress = {address}"))
            .exits(1)
            .says("address");
    }
    let closed = format!(
        "path = \"secret/db\"\naddress = \"http://127.0.0.1:{}\"",
        free_port()
    );
    read(&t, &closed).exits(1).says("Connection refused");
    decoy.assert_untouched();
}

#[test]
#[ignore = "full tier"]
fn the_namespace_is_sent() {
    let t = Test::isolated();
    let server = t.decoy();
    t.set_env("VAULT_ADDR", &server.url)
        .set_env("VAULT_NAMESPACE", "team-a");
    for (argument, sent) in [("", "team-a"), (r#"namespace = "team-b""#, "team-b")] {
        read(&t, &format!("path = \"secret/db\"\n{argument}")).exits(1);
        assert_eq!(
            server
                .requests()
                .last()
                .unwrap()
                .header("x-vault-namespace"),
            Some(sent)
        );
    }
}

#[test]
#[ignore = "full tier"]
fn a_private_authority_is_trusted_only_when_it_is_named() {
    let t = Test::isolated();
    let address = format!("127.0.0.1:{}", free_port());
    std::fs::create_dir(t.path("tls")).unwrap();
    let listen = format!("-dev-listen-address={address}");
    let args = [
        "server",
        "-dev-tls",
        "-dev-tls-cert-dir=tls",
        "-dev-no-store-token",
        "-dev-root-token-id=tls-root-token",
        &listen,
    ];
    let server = t.command("vault", &args).spawn();
    wait_until("Vault", || {
        server.output().contains("Development mode should NOT")
    });
    t.set_env("VAULT_ADDR", format!("https://{address}"))
        .set_env("VAULT_TOKEN", "tls-root-token");
    let path = r#"path = "secret/db""#;

    t.set_env("VAULT_CACERT", t.certificates().ca);
    read(&t, path).exits(1).says("set VAULT_CACERT");
    t.set_env("VAULT_CACERT", t.path("tls/vault-ca.pem"));
    vault(&t, "kv put secret/db password=canary-one");
    read(&t, path).success();
    t.unset_env("VAULT_CACERT")
        .set_env("VAULT_CACERT_BYTES", t.read("tls/vault-ca.pem"));
    read(&t, path).success();
    t.set_env("VAULT_TLS_SERVER_NAME", "another.example");
    read(&t, path).exits(1).says("certificate");
}

/// A KV 2 engine at `secret/`, whose first answers have the statuses in `failures`.
fn mock(t: &Test, failures: &'static [u16]) -> HttpServer {
    let failures = Mutex::new(failures.iter());
    t.http_server(move |request| match failures.lock().unwrap().next() {
        Some(status) => (*status, "{}"),
        None if request.path.contains("/mounts/") => (
            200,
            r#"{"data": {"path": "secret/", "options": {"version": "2"}}}"#,
        ),
        None if request.path == "/v1/secret/data/db" => {
            (200, r#"{"data": {"data": {"password": "canary-one"}}}"#)
        }
        None => (404, "{}"),
    })
}

#[test]
fn a_failing_server_is_asked_again_and_never_means_a_missing_secret() {
    let t = Test::isolated();
    let (brief, lasting) = (mock(&t, &[412, 429]), mock(&t, &[502; 4]));
    t.set_env("VAULT_ADDR", &brief.url);
    read(&t, r#"path = "secret/db""#).success();
    t.set_env("VAULT_ADDR", &lasting.url);
    read(&t, r#"path = "secret/db""#)
        .exits(1)
        .says("502")
        .never_says("no such secret");
}

#[test]
fn an_agent_and_a_token_helper_are_used_as_vault_uses_them() {
    let t = Test::isolated();
    let (agent, other) = (mock(&t, &[]), mock(&t, &[]));
    t.set_env("VAULT_AGENT_ADDR", &agent.url)
        .set_env("VAULT_ADDR", "http://127.0.0.1:1");
    t.set_env("HOME", t.dir())
        .write(".vault-token", "canary-stale")
        .write(
            ".vault",
            format!("token_helper = {:?}\r\n", t.path("helper")),
        )
        .write("helper", "#!/bin/sh\necho \"canary-$1-${VAULT_ADDR##*:}\"");
    let token = |server: &HttpServer| {
        server.requests()[0]
            .header("x-vault-token")
            .unwrap()
            .to_owned()
    };
    read(&t, r#"path = "secret/db""#).success();
    assert_eq!(token(&agent), "canary-get-1");
    read(
        &t,
        &format!("path = \"secret/db\"\naddress = {:?}", other.url),
    )
    .success();
    assert_eq!(token(&other), format!("canary-get-{}", other.port));
    t.write(
        "helper",
        "#!/bin/sh\necho the keyring is locked >&2; exit 1",
    );
    read(&t, r#"path = "secret/db""#)
        .exits(1)
        .says("token helper")
        .says("keyring is locked");
}

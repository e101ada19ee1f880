//! `stacks/examples/vault-on-kubernetes`, with real pods.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use stack_e2e::{IMAGE, Run, Test, http, wait_until};

const VAULT: &str = "http://127.0.0.1:8200";
const KEYS: &str = "keys/default.txt";
const BEHIND_THE_SEAL: [&str; 3] = ["terraform.vault_config", "helm.app", "nomad.billing"];

/// The example as it is, with variables for a node that has no registry, network or storage.
fn example() -> Option<Test> {
    let t = Test::isolated();
    let kubernetes = t.pods()?.url.clone();
    t.copy_example("vault-on-kubernetes");
    let variables = json!({
        "image": IMAGE,
        "vault_address": VAULT,
        "nomad_address": t.nomad().url,
        "kubernetes_address": kubernetes,
        "nomad_driver": "raw_exec",
        "chart_values": {
            "hostNetwork": true,
            "dataVolume": { "hostPath": { "path": t.path("volume"), "type": "DirectoryOrCreate" } },
            "volumes": [{ "name": "binary", "hostPath": { "path": t.tool("vault") } }],
            "volumeMounts": [{ "name": "binary", "mountPath": "/bin/vault" }],
        },
    });
    t.write("test.json", variables.to_string());
    Some(t)
}

fn stack(t: &Test, args: &[&str]) -> Run {
    t.stack(&[args, &["--var-file", "test.json"]].concat())
}

fn apply(t: &Test) -> Run {
    stack(t, &["apply", "--auto-approve"])
}

/// The stages that the plan does not call unchanged, each as `ADDRESS ACTION`. One that has to
/// wait for another counts as `deferred`, even if it can show some of its fields.
fn pending(t: &Test) -> Vec<String> {
    let plan = stack(t, &["plan", "--json"]).success().json();
    let stages = plan["stages"].as_array().unwrap().iter();
    let line = |stage: &Value| {
        let action = if stage["deferred"] == json!([]) {
            stage["action"].as_str().unwrap()
        } else {
            "deferred"
        };
        format!("{} {action}", stage["address"].as_str().unwrap())
    };
    stages
        .filter(|stage| stage["action"] != "none")
        .map(line)
        .collect()
}

fn seal_status() -> Option<Value> {
    http::get(&format!("{VAULT}/v1/sys/seal-status"))
        .ok()?
        .json()
        .ok()
}

fn restart_vault(t: &Test) {
    t.run("kubectl", &["delete", "pod", "-n", "vault", "vault-0"])
        .success();
    wait_until("Vault to be back, sealed", || {
        seal_status().is_some_and(|status| status["sealed"] == true)
    });
}

fn key_file_values(t: &Test) -> Vec<String> {
    let keys = t.read(KEYS);
    let values = keys
        .lines()
        .filter(|line| line.starts_with("Unseal Key") || line.starts_with("Initial Root Token"));
    values
        .map(|line| line.split_once(": ").unwrap().1.to_owned())
        .collect()
}

/// Returns the secret.
fn assert_both_read_the_secret(t: &Test) -> String {
    let token = key_file_values(t).pop().unwrap();
    let answer = http::request(
        "GET",
        &format!("{VAULT}/v1/apps/data/database"),
        &[("X-Vault-Token", &token)],
        "",
    );
    let secret = answer.unwrap().json().unwrap()["data"]["data"]["password"]
        .as_str()
        .unwrap()
        .to_owned();
    let digest = t
        .command("sha256sum", &[])
        .stdin(&secret)
        .run()
        .success()
        .stdout;
    t.run("kubectl", &["logs", "-n", "apps", "deploy/app"])
        .success()
        .says(&digest);
    t.run("nomad", &["alloc", "logs", "-job", "billing"])
        .success()
        .says(&digest);
    secret
}

/// What any change to a release, the job or the state would move.
fn versions(t: &Test) -> [Value; 3] {
    let state: Value = serde_json::from_str(&t.read("vault-config/terraform.tfstate")).unwrap();
    [
        t.run("helm", &["list", "-A", "-o", "json"])
            .success()
            .json(),
        t.run("nomad", &["operator", "api", "/v1/job/billing"])
            .success()
            .json()["JobModifyIndex"]
            .take(),
        state["serial"].clone(),
    ]
}

fn assert_destroys_in_order(t: &Test) {
    let events = stack(t, &["destroy", "--auto-approve", "--json"])
        .success()
        .events();
    let last_event_of = |step: &str| {
        let found = events
            .iter()
            .rposition(|event| event["step"] == step && event["type"] == "resource");
        found.unwrap_or_else(|| panic!("{step} destroyed nothing"))
    };
    for (earlier, later) in [
        ("helm.app", "terraform.vault_config"),
        ("nomad.billing", "terraform.vault_config"),
        ("terraform.vault_config", "helm.vault"),
    ] {
        assert!(
            last_event_of(earlier) < last_event_of(later),
            "{later} went before {earlier}"
        );
    }

    assert_eq!(
        t.run("helm", &["list", "-A", "-o", "json"])
            .success()
            .json(),
        json!([])
    );
    assert_eq!(
        t.run("nomad", &["operator", "api", "/v1/jobs"])
            .success()
            .json(),
        json!([])
    );
    let state: Value = serde_json::from_str(&t.read("vault-config/terraform.tfstate")).unwrap();
    assert_eq!(state["resources"], json!([]));
    wait_until("the pods to go", || {
        t.run("kubectl", &["get", "pods", "-A", "-o", "name"])
            .success()
            .stdout
            .is_empty()
    });
}

#[test]
fn a_sealed_vault_is_installed_unsealed_used_recovered_and_destroyed() {
    let Some(t) = example() else { return };
    let first = stack(&t, &["apply", "--auto-approve", "-v"]).success();
    let status = seal_status().unwrap();
    assert_eq!(
        (&status["sealed"], &status["storage_type"]),
        (&json!(false), &json!("file"))
    );
    assert_eq!(
        t.path(KEYS).metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
    let mut secrets = key_file_values(&t);
    assert_eq!(secrets.len(), 6);
    secrets.push(assert_both_read_the_secret(&t));
    for secret in &secrets {
        first.never_says(secret);
        assert!(t.files_containing(".stack", secret).is_empty());
    }

    let before = (versions(&t), t.read(KEYS));
    apply(&t).success();
    assert_eq!((versions(&t), t.read(KEYS)), before);

    restart_vault(&t);
    let mut expected = BEHIND_THE_SEAL
        .map(|stage| format!("{stage} deferred"))
        .to_vec();
    expected.push("task.unseal run".to_owned());
    let mut planned = pending(&t);
    expected.sort();
    planned.sort();
    assert_eq!(planned, expected);
    assert_eq!(seal_status().unwrap()["sealed"], true);
    apply(&t).success();
    assert_eq!(seal_status().unwrap()["sealed"], false);
    assert_eq!((versions(&t), t.read(KEYS)), before);

    restart_vault(&t);
    assert_destroys_in_order(&t);
}

#[test]
#[ignore = "full tier"]
fn each_kind_of_bad_input_stops_its_dependents_until_it_is_mended() {
    let Some(t) = example() else { return };
    let has_release = |name| {
        t.run("helm", &["list", "-A", "-q"])
            .success()
            .stdout
            .lines()
            .any(|line| line == name)
    };
    assert_eq!(pending(&t).len(), 5);

    let chart = "charts/vault/templates/broken.yaml";
    t.write(chart, "{{ .Values.no.such.value }}\n");
    apply(&t)
        .exits(1)
        .says("helm.vault")
        .says("broken.yaml")
        .says("skipped");
    assert!(!has_release("vault") && !t.exists(KEYS));
    std::fs::remove_file(t.path(chart)).unwrap();

    // After Vault is initialised: the rerun has only the stored keys to go by.
    let (script, unseal, failure) = (
        "scripts/init-and-unseal.sh",
        "# On stdin",
        "echo no quorum >&2; exit 7\n# On stdin",
    );
    t.edit(script, unseal, failure);
    apply(&t)
        .exits(1)
        .says("task.unseal")
        .says("no quorum")
        .says("skipped");
    assert!(has_release("vault") && t.exists(KEYS));
    assert!(!has_release("app") && !t.exists("vault-config/terraform.tfstate"));
    t.edit(script, failure, unseal);

    let (job, secret, other) = ("jobs/billing.sh", r#""$SECRET""#, "apps/payroll");
    t.edit(job, secret, other);
    t.edit("jobs/billing.nomad.hcl", r#""1m""#, r#""20s""#)
        .edit("jobs/billing.nomad.hcl", r#""2m""#, r#""21s""#);
    let dependent =
        "task \"after\" {\n  depends_on = [nomad.billing]\n  command = [\"touch\", \"after\"]\n}\n";
    t.write("stack.hcl", t.read("stack.hcl") + dependent);
    apply(&t)
        .exits(1)
        .says("nomad.billing")
        .says("permission denied")
        .says("skipped");
    assert!(has_release("app") && !t.exists("after"));
    t.edit(job, other, secret);

    apply(&t).success();
    assert!(t.exists("after"));
    assert_eq!(pending(&t), [""; 0]);
    assert_destroys_in_order(&t);
}

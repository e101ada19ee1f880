//! `stacks/examples/flagship`, from nothing to running and back.

use std::net::TcpStream;

use serde_json::{Value, json};
use stack_e2e::{Test, http, wait_until};

const VAULT: &str = "127.0.0.1:8200";

#[test]
fn one_apply_converges_a_second_changes_nothing_and_destroy_leaves_nothing() {
    let t = Test::isolated();
    t.copy_example("flagship");
    t.kubernetes();
    let nomad = t.nomad();
    let job = || http::get(&format!("{}/v1/job/billing", nomad.url)).unwrap();
    let releases = || t.run("helm", &["list", "-A", "-o=json"]).success().json();

    let plan = t.plan();
    let stages = plan["stages"].as_array().unwrap();
    let addresses: Vec<_> = stages.iter().map(|stage| &stage["address"]).collect();
    assert_eq!(addresses, ["terraform.vault", "helm.web", "nomad.billing"]);
    assert_eq!(stages[0]["rounds"].as_array().unwrap().len(), 2);
    crate::tutorial::follow_readme(&t, "Its graph and its plan");
    assert!(t.applies().is_empty(), "a plan applies nothing");

    let applied = t.apply();
    let applies = t.applies();
    assert_eq!(applies.len(), 2, "{applies:?}");
    assert!(applies[0].contains(&"terraform_data.server".to_owned()));
    assert!(applies[1].is_empty());

    let password = read_password_as_the_release(&t);
    applied.never_says(&password);
    let digest = t.command("sha256sum", &[]).stdin(&password).run().success();
    let fingerprint = &digest.stdout[..12];
    let output = t
        .stack(&["output", "--raw", "password_fingerprint"])
        .success();
    assert_eq!(output.stdout.trim(), fingerprint);
    let job_log = || {
        t.run(
            "nomad",
            &["alloc", "logs", "-job", "-task=billing", "billing"],
        )
    };
    wait_until("the job's first line", || job_log().stdout.contains('\n'));
    job_log().says(fingerprint);

    t.forget_calls();
    t.apply();
    assert!(t.applies().iter().all(Vec::is_empty), "{:?}", t.applies());
    assert_eq!(releases()[0]["revision"], "1");
    assert_eq!(job().json().unwrap()["Version"], 0);
    t.stack(&["plan", "--detailed-exitcode"]).success();

    t.destroy();
    assert_eq!(releases(), json!([]));
    let kinds = "deployments,serviceaccounts,secrets,clusterrolebindings";
    let objects = t.run("kubectl", &["get", kinds, "-A", "-o=name"]).success();
    objects.never_says("/web").never_says(".web.");
    assert_eq!(job().status, 404);
    assert_eq!(
        t.terraform("vault", &["state", "list"]).success().stdout,
        ""
    );
    assert!(TcpStream::connect(VAULT).is_err(), "Vault has stopped");
    let tasks: Vec<_> = t
        .processes()
        .into_iter()
        .filter(|p| p.contains("sleep"))
        .collect();
    assert_eq!(tasks, [""; 0]);
}

/// Does what the pod would: logs in with its service account, at the address and role it was given.
fn read_password_as_the_release(t: &Test) -> String {
    let deployment = t
        .run("kubectl", &["get", "deployment/web", "-o=json"])
        .success()
        .json();
    let pod = &deployment["spec"]["template"]["spec"];
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let env = |name: &str| {
        let mut variables = pod["containers"][0]["env"].as_array().unwrap().iter();
        text(&variables.find(|variable| variable["name"] == name).unwrap()["value"])
    };
    let address = env("VAULT_ADDR");
    assert_eq!(address, format!("http://{VAULT}"));

    let account = text(&pod["serviceAccountName"]);
    let jwt = t
        .run("kubectl", &["create", "token", &account])
        .success()
        .stdout;
    let login = json!({ "role": env("VAULT_ROLE"), "jwt": jwt.trim() }).to_string();
    let url = format!("{address}/v1/auth/kubernetes/login");
    let session = http::request("POST", &url, &[], &login).unwrap();
    assert_eq!(session.status, 200, "{session:?}");
    let token = text(&session.json().unwrap()["auth"]["client_token"]);
    let url = format!("{address}/v1/apps/data/database");
    let secret = http::request("GET", &url, &[("X-Vault-Token", &token)], "").unwrap();
    text(&secret.json().unwrap()["data"]["data"]["password"])
}

#[test]
fn plain_terraform_cannot_plan_its_module() {
    let t = Test::isolated();
    t.copy_example("flagship");
    t.set_env("TF_VAR_port", "8200");
    for name in ["nomad_address", "kubernetes_host", "kubernetes_ca"] {
        t.set_env(&format!("TF_VAR_{name}"), "unused");
    }
    t.terraform("vault", &["init"]).success();
    let plan = t.terraform("vault", &["plan", "-no-color"]).exits(1);
    plan.says("failed to configure Vault address");
}

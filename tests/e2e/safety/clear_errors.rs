//! A mistake, a missing tool or an unreachable server: exit 1, with the cause, and nothing applied.

use stack_e2e::{Run, Test, free_port};

const JOB: &str = r#"
job "idle" {
  group "idle" {
    task "idle" {
      driver = "raw_exec"
      config { command = "true" }
    }
  }
}
"#;

/// Both commands fail in the same way.
fn failures(t: &Test) -> [Run; 2] {
    [&["plan"][..], &["apply", "--auto-approve"]].map(|args| {
        let run = t.stack(args).exits(1);
        run.never_says("panicked");
        assert!(t.applies().is_empty(), "{:?}", t.applies());
        run
    })
}

fn helm_stack(t: &Test) {
    t.write("stack.hcl", r#"helm "web" { chart = "./chart" }"#);
    t.write(
        "chart/Chart.yaml",
        "{apiVersion: v2, name: web, version: 0.1.0}",
    );
}

fn nomad_stack(t: &Test) {
    t.write("stack.hcl", r#"nomad "idle" { file = "./idle.nomad.hcl" }"#);
    t.write("idle.nomad.hcl", JOB);
}

#[test]
fn a_mistake_in_a_module_applies_nothing() {
    let fine = r#"resource "terraform_data" "fine" {}"#;
    let mistake = r#"resource "terraform_data" "wrong" { count = -1 }"#;
    let needs_a_round =
        r#"resource "terraform_data" "later" { count = length(terraform_data.fine.id) }"#;
    for module in [&[fine, mistake][..], &[fine, mistake, needs_a_round]] {
        let t = Test::isolated();
        t.write("main.tf", module.join("\n"));
        for run in failures(&t) {
            run.says("Invalid count argument").says("main.tf");
        }
        assert!(t.files_containing(".", r#""instances""#).is_empty());
    }
}

#[test]
fn a_missing_engine_is_named() {
    let t = Test::isolated();
    t.write("main.tf", r#"resource "terraform_data" "a" {}"#);
    t.remove_tool("terraform");
    t.remove_tool("tofu");
    for run in failures(&t) {
        run.says("terraform").says("PATH");
    }
}

#[test]
fn a_missing_helm_is_named() {
    let t = Test::shared();
    t.kubernetes();
    helm_stack(&t);
    t.remove_tool("helm");
    for run in failures(&t) {
        run.says("helm.web").says("PATH");
    }
}

#[test]
fn a_missing_nomad_is_named() {
    let t = Test::shared();
    t.nomad();
    nomad_stack(&t);
    t.remove_tool("nomad");
    for run in failures(&t) {
        run.says("nomad.idle").says("PATH");
    }
}

#[test]
fn a_bad_stack_file_is_shown_at_its_line_before_any_tool_runs() {
    let stage = "terraform \"a\" {\n  source = \"./a\"\n";
    let files = [
        (format!("{stage}  inputs = {{ = }}\n}}\n"), "inputs = { = }"),
        (format!("{stage}  imputs = {{}}\n}}\n"), "inputs"),
        (
            format!("{stage}  depends_on = [helm.nope]\n}}\n"),
            "helm.nope",
        ),
    ];
    for (file, mention) in files {
        let t = Test::isolated();
        t.write("stack.hcl", file).write("a/main.tf", "");
        for run in failures(&t) {
            run.says("stack.hcl:3").says(mention);
        }
        assert!(t.calls().is_empty(), "{:?}", t.calls());
    }
}

#[test]
fn an_unreachable_cluster_is_named() {
    let t = Test::isolated();
    let address = format!("127.0.0.1:{}", free_port());
    t.set_env(
        "KUBECONFIG",
        t.kubeconfig_for(&format!("https://{address}")),
    );
    helm_stack(&t);
    for run in failures(&t) {
        run.says("helm.web").says(&address);
    }
}

#[test]
fn an_unreachable_nomad_is_named() {
    let t = Test::isolated();
    let address = format!("127.0.0.1:{}", free_port());
    t.set_env("NOMAD_ADDR", format!("http://{address}"));
    nomad_stack(&t);
    for run in failures(&t) {
        run.says("nomad.idle").says(&address);
    }
}

#[test]
fn a_providers_unreachable_server_is_named() {
    let t = Test::isolated();
    t.write(
        "main.tf",
        r#"
provider "vault" {
  address     = "http://127.0.0.1:8200"
  token       = "unused"
  max_retries = 0
}
data "vault_auth_backends" "all" {}
resource "terraform_data" "unrelated" {}
"#,
    );
    for run in failures(&t) {
        run.says("127.0.0.1:8200").says("connection refused");
    }
}

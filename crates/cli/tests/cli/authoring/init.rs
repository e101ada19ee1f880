//! `stack init`.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::Value;

use crate::Test;

const RESOURCE: &str = "resource \"terraform_data\" \"r\" {}\n";

fn chart(name: &str) -> String {
    format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n")
}

/// Runs it, holds the file against `validate` and `fmt`, and gives `ADDRESS PATH` for each stage.
fn init(t: &Test) -> Vec<String> {
    let document = t.stack(&["init", "--json"]).success().json();
    assert_eq!(document["text"], t.read("stack.hcl"));
    t.stack(&["validate"]).success();
    t.stack(&["fmt", "--check"]).success();
    let line = |it: &Value| {
        format!(
            "{} {}",
            it["address"].as_str().unwrap(),
            it["path"].as_str().unwrap()
        )
    };
    document["stages"]
        .as_array()
        .unwrap()
        .iter()
        .map(line)
        .collect()
}

#[test]
fn a_repository_gives_its_roots_charts_and_jobs_and_nothing_else() {
    let t = Test::new();
    let network = r#"
        terraform {
          backend "s3" { key = "network.tfstate" }
        }
        variable "region" { type = string }
        variable "cidr" {}
        module "vpc" { source = "../../shared/vpc" }
        resource "helm_release" "cni" { chart = "${path.module}/../../charts/cni" }
        output "vpc_id" { value = 1 }
        output "db_host" { value = 1 }
        output "region" { value = var.region }"#;
    let app = r#"
        variable "region" { type = string }
        variable "vpc_id" { description = "Where to \"live\": $${here}" }
        variable "db_host" { default = "" }
        variable "for" {
          type      = map(object({ a = string, b = optional(number, 1) }))
          sensitive = true
        }
        data "terraform_remote_state" "n" {
          backend = "s3"
          config  = { key = "network.tfstate" }
        }
        resource "terraform_data" "r" {}"#;
    let job =
        "variable \"db_host\" { type = string }\nvariable \"n\" { default = 1 }\njob \"b\" {}\n";
    let web = chart("web") + "dependencies:\n- {name: base, repository: \"file://../base\"}\n";
    for (path, text) in [
        (".gitignore", "build/\n*.auto.tfvars\n"),
        ("infra/network/main.tf", network),
        ("infra/network/local.auto.tfvars", "cidr = \"x\"\n"),
        ("infra/app/main.tf", app),
        ("infra/app/prod.tfvars", ""),
        ("infra/app/.terraform/environment", "blue"),
        ("infra/app/.terraform/modules/x/main.tf", RESOURCE),
        ("shared/vpc/main.tf", RESOURCE),
        ("modules/unused/main.tf", RESOURCE),
        ("examples/basic/main.tf", RESOURCE),
        ("build/copy/main.tf", RESOURCE),
        ("node_modules/x/main.tf", RESOURCE),
        ("other/stack.hcl", ""),
        ("other/m/main.tf", RESOURCE),
        ("charts/web/Chart.yaml", &web),
        (
            "charts/web/values.yaml",
            "db:\n  host: \"\"\n  port: 5432\nunrelated:\n",
        ),
        ("charts/web/values-prod.yaml", ""),
        (
            "charts/web/templates/a.yaml",
            "a: {{ required \"a \\\"tag\\\"\" .Values.image.tag }}",
        ),
        ("charts/web/charts/sub/Chart.yaml", &chart("sub")),
        ("charts/base/Chart.yaml", &chart("base")),
        ("charts/cni/Chart.yaml", &chart("cni")),
        ("charts/lib/Chart.yaml", &(chart("lib") + "type: library\n")),
        ("jobs/billing.nomad.hcl", job),
        ("jobs/agent.hcl", "server { enabled = true }\n"),
        ("jobs/template.nomad", "job [[ .name ]] {}\n"),
    ] {
        t.write(path, text);
    }
    let said = t.stack(&["init"]).success().stdout;
    let text = t.read("stack.hcl");
    fs::remove_file(t.path("stack.hcl")).unwrap();
    t.run("git", &["init", "-q"]).success();
    assert_eq!(init(&t).len(), 4);
    assert_eq!(t.read("stack.hcl"), text);
    insta::assert_snapshot!(format!("{said}\n{text}"));
}

#[test]
fn odd_and_clashing_names_become_valid_ones() {
    let t = Test::new();
    for dir in [
        ".",
        "01 Core (new)",
        "2024",
        "a\"${b}\nc",
        "dev/app",
        "prod/app",
        "Réseau",
        "x/terraform",
    ] {
        t.write(format!("{dir}/main.tf"), RESOURCE);
    }
    for dir in ["my-app", "my_app", "helm"] {
        t.write(format!("{dir}/Chart.yaml"), chart("shop"));
    }
    symlink(".", t.path("loop")).unwrap();
    assert_eq!(
        init(&t),
        [
            "terraform.main .",
            "terraform.core_new 01 Core (new)",
            "terraform.stage_2024 2024",
            "terraform.réseau Réseau",
            "terraform.a_b_c a\"${b}\nc",
            "terraform.dev_app dev/app",
            "terraform.prod_app prod/app",
            "terraform.x x/terraform",
            "helm.shop helm",
            "helm.my-app my-app",
            "helm.my_app_2 my_app",
        ]
    );
}

#[test]
fn the_examples_and_the_cases_give_stacks_that_validate() {
    for (example, stages) in [("flagship", 3), ("teams", 2), ("vault-on-kubernetes", 4)] {
        let t = Test::new();
        t.copy_example(example);
        fs::remove_file(t.path("stack.hcl")).unwrap();
        assert_eq!(init(&t).len(), stages, "{example}");
    }
    let t = Test::new();
    let entries = fs::read_dir(t.copy("cases", ".").dir()).unwrap().flatten();
    let cases = entries.filter(|entry| entry.path().is_dir()).count();
    let stages = init(&t);
    assert_eq!(stages.len(), cases, "{stages:#?}");
}

#[test]
fn nothing_is_overwritten() {
    let t = Test::new();
    assert!(init(&t).is_empty());
    t.write("stack.hcl", "mine").write("m/main.tf", RESOURCE);
    t.stack(&["init"]).exits(1).says("left as it is");
    t.stack(&["init", "--stdout"])
        .success()
        .says("source = \"./m\"");
    assert_eq!(t.read("stack.hcl"), "mine");

    symlink("nowhere", t.path("link.hcl")).unwrap();
    t.stack(&["init", "-f", "link.hcl"]).exits(1);
    assert!(!t.exists("nowhere"));

    t.write("deploy/README", "")
        .stack(&["init", "-f", "deploy/new.hcl"])
        .success();
    assert!(t.read("deploy/new.hcl").contains("source = \"../m\""));
}

//! `stack rounds` predicts the `-target` rounds from source.

use serde_json::{Value, json};

use crate::Test;

fn stage(t: &Test, args: &[&str]) -> Value {
    let report = t
        .stack(&[&["rounds", "--json"], args].concat())
        .success()
        .json();
    assert_eq!(report["format_version"], "1");
    report["stages"][0].clone()
}

#[test]
fn the_staging_cases_take_the_rounds_that_were_measured() {
    let t = Test::new();
    let cases = xtask::workspace_root().join("tests/e2e/cases");
    let mut checked = 0;
    for case in cases
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|it| it.is_dir())
    {
        let name = case.file_name().unwrap().to_str().unwrap();
        t.copy(&format!("cases/{name}"), name);
        let expected: Value =
            serde_json::from_str(&t.read(format!("{name}/expected.json"))).unwrap();
        let measured = expected["rounds"].as_array().unwrap().len();
        let rounds = match &name[..2] {
            // These get by only if a provider is configured before its server is there.
            "01" | "03" | "22" | "30" => measured + 1,
            // Nothing in the source ties the provider to its server.
            "04" => 1,
            _ => measured,
        };
        let stage = stage(&t, &[name]);
        assert_eq!(
            stage["rounds"].as_array().unwrap().len(),
            rounds,
            "{name}: {stage:#}"
        );
        assert_eq!(
            stage["gates"] == json!([]),
            rounds == 1,
            "{name}: {stage:#}"
        );
        checked += 1;
    }
    assert!(checked >= 33);
}

#[test]
fn a_module_that_is_not_installed_is_opaque_and_named() {
    let t = Test::new();
    t.write(
        "main.tf",
        r#"module "vpc" { source = "acme/vpc/aws" }
module "eks" {
  source  = "acme/eks/aws"
  subnets = module.vpc.subnets
}
locals { host = module.eks.endpoint }
provider "helm" {
  kubernetes { host = local.host }
}
resource "helm_release" "x" {}
"#,
    );
    let stage = stage(&t, &[]);
    let gate = &stage["gates"][0];
    assert_eq!(
        json!([
            gate["kind"],
            gate["subject"],
            gate["fed_by"],
            gate["blocks"],
            gate["certain"]
        ]),
        json!(["provider", "helm", ["module.eks"], ["helm_release.x"], true])
    );
    assert_eq!(
        gate["chain"][0],
        json!({"address": "local.host", "file": "main.tf", "line": 8})
    );
    assert_eq!(stage["opaque_modules"], json!(["module.vpc", "module.eks"]));
    t.stack(&["rounds"])
        .success()
        .says("main.tf:6")
        .says("apply -target=module.eks -target=module.vpc")
        .says("destroy -target=helm_release.x");
}

#[test]
fn a_file_that_cannot_be_read_is_a_warning() {
    let t = Test::new();
    t.write(
        "main.tf",
        "provider \"vault\" { address = local.url }\nresource \"vault_mount\" \"kv\" {}\n",
    );
    t.write("server.tf", "resource \"terraform_data\" \"server\" {}\nlocals { url = “${terraform_data.server.id}” }\n");
    let run = t.stack(&["rounds"]).success();
    run.says("server.tf")
        .says("curly quote")
        .says("-target=terraform_data.server");
}

#[test]
fn gate_blocks_count_and_are_checked() {
    let t = Test::new();
    t.copy("cases/04-provider-static-no-signal", "module");
    t.write(
        "stack.hcl",
        r#"terraform "main" {
          source = "./module"
          gate "provider.vault" { after = ["terraform_data.server"] }
        }"#,
    );
    assert_eq!(
        stage(&t, &[])["rounds"][0]["targets"],
        json!(["terraform_data.server"])
    );
    t.edit("stack.hcl", "terraform_data.server", "vault_policy.p");
    t.stack(&["rounds"]).exits(1).says("forms a cycle");
}

const CLUSTER: &str = r#"resource "aws_eks_cluster" "main" {}
resource "aws_eks_node_group" "nodes" { cluster_name = aws_eks_cluster.main.name }
provider "helm" { host = aws_eks_cluster.main.endpoint }
provider "kubernetes" { host = aws_eks_cluster.main.endpoint }
resource "helm_release" "network" {}
resource "kubernetes_namespace" "apps" {}
"#;

#[test]
fn one_cause_is_told_once_and_the_destroy_follows() {
    let t = Test::new();
    t.write("main.tf", CLUSTER);
    assert_eq!(
        t.stack(&["rounds"]).success().stdout,
        "\
terraform.main  2 rounds

  Gate  providers helm and kubernetes are configured from aws_eks_cluster.main
        → aws_eks_cluster.main  main.tf:3
        blocks helm_release.network and kubernetes_namespace.apps

  Round 1  aws_eks_cluster.main and aws_eks_node_group.nodes
           because providers helm and kubernetes are configured from aws_eks_cluster.main (main.tf:3)
  Round 2  everything else

  The same by hand
    terraform apply -target=aws_eks_cluster.main -target=aws_eks_node_group.nodes
    terraform apply

  A destroy takes the users of a gate first, while all that they need is there
  Round 1  helm_release.network and kubernetes_namespace.apps
  Round 2  everything else

  The same by hand
    terraform destroy -target=helm_release.network -target=kubernetes_namespace.apps
    terraform destroy
"
    );
    t.stack(&["rounds", "-v"])
        .success()
        .says("Gate  provider kubernetes is configured from");
    let stage = stage(&t, &[]);
    assert_eq!(stage["causes"][0]["gates"], json!([0, 1]));
    assert_eq!(stage["causes"][0]["reasons"][0]["line"], 3);
    assert_eq!(stage["destroy_rounds"][1]["targets"], json!([]));
}

#[test]
fn a_module_that_is_not_installed_has_no_known_round() {
    let t = Test::new();
    let addons = r#"module "addons" { source = "acme/addons/aws" }"#;
    t.write("infra/main.tf", format!("{CLUSTER}{addons}"));
    t.write("stack.hcl", r#"terraform "main" { source = "./infra" }"#);
    t.stack(&["rounds"])
        .success()
        .says("2 rounds so far, with 1 module unknown")
        .says("Unknown  the round of module.addons")
        .says("The order of a destroy is unknown")
        .says("run `terraform get` in the folder infra");
}

#[test]
fn a_stage_with_commands_says_how_to_run_them_with_what_it_gives() {
    let t = Test::new();
    t.write("infra/main.tf", CLUSTER);
    t.write("stack.hcl", r#"terraform "main" { source = "./infra" }"#);
    t.stack(&["rounds"])
        .success()
        .says("put `stack exec terraform.main --` before each");
    t.write("infra/main.tf", r#"resource "terraform_data" "a" {}"#);
    t.stack(&["rounds"]).success().never_says("stack exec");
}

#[test]
fn a_gate_block_is_explained_by_all_that_it_says() {
    let t = Test::new();
    t.write("infra/main.tf", CLUSTER);
    t.write(
        "stack.hcl",
        r#"task "login" { command = ["true"] }
        terraform "main" {
          source = "./infra"
          gate "provider.helm" {
            depends_on = [task.login]
            alongside  = ["aws_eks_node_group.nodes"]
          }
        }"#,
    );
    let stage = stage(&t, &[]);
    assert_eq!(
        stage["rounds"][0]["targets"],
        json!(["aws_eks_cluster.main"])
    );
    assert_eq!(
        stage["gates"][0]["alongside"],
        json!(["aws_eks_node_group.nodes"])
    );
    t.stack(&["rounds"])
        .success()
        .says("from aws_eks_cluster.main, and its `gate` block waits for task.login")
        .says("because the `gate` block on provider helm applies aws_eks_node_group.nodes alongside its users");
}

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
        .says("apply -target=module.eks -target=module.vpc");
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

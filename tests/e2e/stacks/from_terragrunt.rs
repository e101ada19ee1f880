//! `stack import terragrunt`, on what the real Terragrunt has applied.

use stack_e2e::{Test, http};

use crate::modules::*;

const VERIFY: [&str; 3] = ["import", "terragrunt", "--verify"];

/// Applies every unit below `dir`.
fn terragrunt_applies(t: &Test, dir: &str) {
    let engine = match t.engine() {
        stack_e2e::Engine::Tofu => "tofu",
        _ => "terraform",
    };
    t.set_env("TG_TF_PATH", engine);
    let arguments = [
        "run",
        "--all",
        "--non-interactive",
        "--parallelism=1",
        "apply",
    ];
    let apply = t.command(t.terragrunt_program(), &arguments);
    apply.dir(dir).run().success();
}

const ROOT_ON_AWS: &str = r#"
locals {
  env = read_terragrunt_config(find_in_parent_folders("env.hcl")).locals
}
remote_state {
  backend  = "s3"
  generate = { path = "backend.tf", if_exists = "overwrite_terragrunt" }
  config = {
    bucket                 = "states"
    key                    = "${path_relative_to_include()}/terraform.tfstate"
    region                 = local.env.region
    use_path_style         = true
    skip_bucket_versioning = true
  }
}
generate "provider" {
  path      = "provider.tf"
  if_exists = "overwrite_terragrunt"
  contents  = <<-EOF
    provider "aws" {
      region = "${local.env.region}"
      default_tags {
        tags = ${jsonencode({ team = get_env("TEAM", "nobody") })}
      }
    }
  EOF
}
inputs = { env = local.env.name, unused = true }
"#;

const PARAMETER: &str = r#"
variable "env" { type = string }
variable "name" { type = string }
variable "value" { type = string }
resource "aws_ssm_parameter" "this" {
  name           = "/${var.env}/${var.name}"
  type           = "String"
  insecure_value = var.value
}
output "value" { value = aws_ssm_parameter.this.insecure_value }
"#;

/// One test, as each command of the aws provider costs seconds.
#[test]
#[ignore = "full tier"]
fn a_repository_on_aws_moves_in_and_its_wiring_works() {
    let t = Test::isolated();
    if !t.has_s3_locking() {
        return;
    }
    http::request("PUT", &format!("{}/states", t.moto().url), &[], "").unwrap();
    let unit = |rest: &str| {
        let include = "include \"root\" { path = find_in_parent_folders(\"root.hcl\") }";
        format!("{include}\nterraform {{ source = \"../../modules//parameter\" }}\n{rest}")
    };
    let reader = r#"dependency "network" {
  config_path  = "../network"
  mock_outputs = { value = "mock" }
}
inputs = { name = "app", value = "on-${dependency.network.outputs.value}" }
"#;
    t.write("root.hcl", ROOT_ON_AWS)
        .write("modules/parameter/main.tf", PARAMETER)
        .write(
            "prod/env.hcl",
            "locals {\n  name = \"prod\"\n  region = \"us-east-1\"\n}\n",
        )
        .write(
            "prod/network/terragrunt.hcl",
            unit("inputs = { name = \"network\", value = \"first\" }\n"),
        )
        .write("prod/app/terragrunt.hcl", unit(reader))
        .set_env("TEAM", "payments");
    terragrunt_applies(&t, "prod");

    let import = t.stack_command(&VERIFY).dir("prod").run().success();
    import
        .says("Proved 2 of 2 stages")
        .never_says("Not carried over");
    let file = t.read("prod/stack.hcl");
    assert!(
        !file.contains("mock") && !file.contains("payments"),
        "{file}"
    );
    assert_eq!(file.matches("provider \"aws\"").count(), 1, "{file}");

    t.edit("prod/stack.hcl", "\"first\"", "\"second\"");
    let plan = t.stack(&["-C", "prod", "plan", "--json"]).success().json();
    assert_eq!(
        actions(&plan),
        ["update terraform.network", "update terraform.app"]
    );
    let downstream = stage(&plan, "terraform.app");
    assert_eq!(changes(downstream), ["update aws_ssm_parameter.this"]);
    assert!(
        downstream.to_string().contains("on-second"),
        "{downstream:#}"
    );
}

/// It keeps all that it is given, so any difference shows in a plan.
const RECORDER: &str = r#"
variable "untyped" { default = null }
variable "zones" {
  type    = list(string)
  default = []
}
variable "settings" {
  type    = any
  default = {}
}
variable "size" { default = "from the default" }
resource "terraform_data" "all" {
  input = [var.untyped, var.zones, var.settings, var.size]
}
output "id" { value = terraform_data.all.id }
"#;

#[test]
#[ignore = "full tier"]
fn inputs_files_and_local_states_mean_what_they_meant_to_terragrunt() {
    let t = Test::isolated();
    let root = r#"
generate "extra" {
  path      = "extra.tf"
  if_exists = "overwrite"
  contents  = "resource \"terraform_data\" \"generated\" { input = \"${basename(get_terragrunt_dir())}\" }"
}
inputs = { settings = { list = [1], map = { a = 1, b = 1 } }, size = "from the root", unknown = 1 }
"#;
    let unit = |rest: &str| {
        let include = "include {\n  path = find_in_parent_folders(\"root.hcl\")\n  merge_strategy = \"deep\"\n}";
        format!("{include}\nterraform {{ source = \"../../module\" }}\n{rest}")
    };
    let base = r#"remote_state {
  backend  = "local"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { path = "${get_terragrunt_dir()}/terraform.tfstate" }
}
"#;
    let app = r#"dependency "base" { config_path = "../../shared/base" }
locals { data = yamldecode(file("data.yaml")) }
inputs = {
  untyped  = [dependency.base.outputs.id, run_cmd("echo", "said")]
  zones    = "[\"a\", \"b\"]"
  settings = { list = [2], map = { b = local.data.b } }
  size     = null
}
"#;
    t.write("root.hcl", root)
        .write("module/main.tf", RECORDER)
        .write("shared/base/terragrunt.hcl", unit(base))
        .write("live/app/terragrunt.hcl", unit(app))
        .write("live/app/data.yaml", "b: 2\n")
        .write(
            "live/app/own.tf",
            "resource \"terraform_data\" \"beside\" {}\n",
        )
        .write("live/db/terragrunt.hcl", unit("inputs = { untyped = 3 }\n"))
        .write("live/db/terraform.tfvars", "size = \"from tfvars\"\n");
    terragrunt_applies(&t, ".");

    let import = t.stack_command(&VERIFY).dir("live").run().success();
    import
        .says("3 resources, no changes")
        .says("Proved 2 of 2 stages");
    assert!(
        t.read("live/stack.hcl")
            .contains("data \"terraform_state\" \"base\"")
    );

    t.write("live/app/data.yaml", "b: 3\n");
    let again = t.stack_command(&VERIFY).dir("live").run().exits(2);
    again
        .says("its plan has changes")
        .says("Proved 1 of 2 stages");
}

#[test]
fn no_changes_is_no_proof_for_an_empty_state_or_another_one() {
    let t = Test::isolated();
    t.write("full/main.tf", RECORDER)
        .write(
            "full/terragrunt.hcl",
            "inputs = { untyped = [1], zones = \"[\\\"a\\\"]\", size = \"loses\", other = 1 }\n",
        )
        .write("full/terraform.tfvars", "size = \"wins\"\n")
        .write("empty/main.tf", "variable \"a\" { default = 1 }\n")
        .write("empty/terragrunt.hcl", "")
        .set_env("TG_TF_PATH", t.tool(t.engine().program()));
    t.terraform("full", &["init"]).success();
    let variables = ["-var=untyped=[1]", "-var=zones=[\"a\"]"];
    t.terraform(
        "full",
        &[&["apply", "-auto-approve"], &variables[..]].concat(),
    )
    .success();
    let reasons = || {
        let report = t
            .stack(&[&VERIFY[..], &["--json"]].concat())
            .exits(2)
            .json();
        let verdicts = report["verdicts"].as_array().unwrap().iter();
        Vec::from_iter(verdicts.map(|it| it["reason"].as_str().unwrap().to_owned()))
    };
    assert_eq!(
        reasons(),
        [
            "its state is empty",
            "the old state, 1 resource, no changes"
        ]
    );

    std::fs::rename(t.path("full/terraform.tfstate"), t.path("copy.tfstate")).unwrap();
    let elsewhere = "source = \"./full\"\n  backend \"local\" { path = \"copy.tfstate\" }";
    t.edit("stack.hcl", "source = \"./full\"", elsewhere);
    assert_eq!(
        reasons()[1],
        "its state is copy.tfstate, and was full/terraform.tfstate"
    );
}

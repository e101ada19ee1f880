//! A stage whose input is not known yet is planned with that input truly unknown.

use serde_json::json;
use stack_e2e::Test;

use crate::modules::*;

const TWO_STAGES: &str = r#"
variable "seed" { default = "one" }
terraform "a" {
  source = "./a"
  inputs = { seed = var.seed }
}
terraform "b" {
  source = "./b"
  inputs = { upstream = terraform.a.outputs.id }
}
"#;

const UPSTREAM: &str = r#"
variable "seed" {}
resource "terraform_data" "a" { triggers_replace = var.seed }
output "id" { value = terraform_data.a.id }
"#;

fn two_stages(downstream: &str) -> Test {
    let t = Test::isolated();
    t.write("stack.hcl", TWO_STAGES)
        .write("a/main.tf", UPSTREAM)
        .write("b/main.tf", downstream);
    t
}

const REPLACED_BY_INPUT: &str = r#"
variable "upstream" {
  type = string
  validation {
    condition     = length(var.upstream) == 36
    error_message = "Must be a UUID."
  }
}
resource "terraform_data" "b" { triggers_replace = var.upstream }
"#;

#[test]
fn a_new_output_is_unknown_in_the_plan_and_real_in_the_apply() {
    let t = two_stages(REPLACED_BY_INPUT);
    let plan = t.plan();
    let b = stage(&plan, "terraform.b");
    assert_eq!(changes(b), ["create terraform_data.b"]);
    let fields = b["changes"][0]["fields"].as_array().unwrap();
    let field = fields
        .iter()
        .find(|field| field["path"] == "triggers_replace")
        .unwrap();
    assert_eq!(field["after"], json!({ "kind": "unknown" }));
    assert!(!t.exists("b/terraform.tfstate"));

    t.apply();
    assert_eq!(
        attribute(&t, "b", "b", "triggers_replace")["value"],
        attribute(&t, "a", "a", "id")
    );
}

#[test]
fn a_replacement_downstream_is_in_the_plan() {
    let t = two_stages(REPLACED_BY_INPUT);
    t.apply();
    t.stack(&["plan", "--detailed-exitcode"]).success();
    let before = attribute(&t, "b", "b", "id");

    t.set_env("STACK_VAR_seed", "two");
    assert_eq!(
        changes(stage(&t.plan(), "terraform.b")),
        ["replace terraform_data.b"]
    );
    t.stack(&["plan"])
        .success()
        .says("(known after apply)")
        .says("forces replacement");
    assert_eq!(attribute(&t, "b", "b", "id"), before);
    t.apply();
    assert_ne!(attribute(&t, "b", "b", "id"), before);
}

#[test]
fn a_stage_whose_input_may_change_is_never_unchanged() {
    let t = two_stages("variable \"upstream\" {}\nresource \"terraform_data\" \"b\" {}\n");
    t.apply();
    t.set_env("STACK_VAR_seed", "two");
    let plan = t.plan();
    assert_eq!(stage(&plan, "terraform.b")["action"], "deferred");
    assert_eq!(
        deferred(stage(&plan, "terraform.b")),
        ["terraform.b <- terraform.a"]
    );
}

#[test]
fn only_what_cannot_be_planned_is_deferred_and_known_parts_stay_known() {
    let t = two_stages(
        r#"
variable "upstream" {
  type = object({ id = string, names = set(string), size = optional(number, 3) })
}
resource "terraform_data" "known" {
  for_each = var.upstream.names
  input    = var.upstream.size
}
resource "terraform_data" "keyed" { for_each = toset([var.upstream.id]) }
module "shared" { source = "../shared" }
"#,
    );
    t.write(
        "shared/main.tf",
        r#"resource "terraform_data" "x" { input = file("${path.module}/../note.txt") }"#,
    );
    t.write("note.txt", "beside the modules");
    t.edit(
        "stack.hcl",
        "terraform.a.outputs.id",
        r#"{ id = terraform.a.outputs.id, names = ["p"] }"#,
    );
    let plan = t.plan();
    let b = stage(&plan, "terraform.b");
    assert_eq!(
        changes(b),
        [
            r#"create terraform_data.known["p"]"#,
            "create module.shared.terraform_data.x"
        ]
    );
    assert_eq!(deferred(b), ["terraform_data.keyed <- terraform.a"]);
    assert!(
        b["changes"][0]
            .to_string()
            .contains(r#"{"kind":"known","value":3}"#),
        "{b}"
    );
    t.apply();
    assert_eq!(
        t.applies(),
        [[""; 0]; 2],
        "with the input known, no round is needed"
    );
}

#[test]
fn a_provider_never_sees_an_unknown_input() {
    let t = two_stages(&format!(
        "variable \"upstream\" {{}}\n{}{}data \"vault_auth_backends\" \"all\" {{}}\n\
         resource \"terraform_data\" \"free\" {{}}\n",
        vault_provider("var.upstream"),
        policy("p"),
    ));
    let output =
        "variable \"seed\" {}\noutput \"id\" { value = terraform_data.server.output.url }\n";
    t.write("a/main.tf", format!("{SERVER}{output}"));
    write_vault_script(&t, "a");
    let decoy = t.decoy();
    t.set_env("VAULT_ADDR", &decoy.url);

    let plan = t.plan();
    let b = stage(&plan, "terraform.b");
    assert_eq!(changes(b), ["create terraform_data.free"]);
    assert_eq!(
        deferred(b),
        [
            "data.vault_auth_backends.all <- terraform.a",
            "vault_policy.p <- terraform.a"
        ]
    );
    t.apply();
    assert!(vault_has_policy("p"));
    t.destroy();
    decoy.assert_untouched();
}

#[test]
fn an_unknown_for_each_is_one_deferred_entry() {
    let t = two_stages("variable \"upstream\" {}\nresource \"terraform_data\" \"b\" {}\n");
    t.edit(
        "stack.hcl",
        r#"source = "./b""#,
        "source = \"./b\"\n  for_each = toset([terraform.a.outputs.id])",
    );
    let plan = t.plan();
    assert_eq!(plan["stages"].as_array().unwrap().len(), 2);
    assert_eq!(
        deferred(stage(&plan, "terraform.b")),
        ["terraform.b <- terraform.a"]
    );
    t.apply();
    let id = attribute(&t, "a", "a", "id");
    assert_eq!(
        stage(&t.plan(), &format!("terraform.b[{id}]"))["action"],
        "none"
    );
}

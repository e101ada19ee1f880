//! All that the engine's own plan shows is in ours, in every format.

use serde_json::{Value, json};
use stack_e2e::{Engine, Test};

const SECRET: &str = "correct-horse";

const STACK: &str = r#"
variable "release" { default = 1 }
variable "token" {
  default   = "correct-horse"
  sensitive = true
}
terraform "app" {
  source    = "./app"
  inputs    = { release = var.release, token = var.token }
  var_files = ["app.tfvars"]
}
"#;

const MODULE: &str = r#"
variable "release" {}
variable "token" {}
locals { is_new = var.release > 1 }

resource "terraform_data" "firewall" {
  input = toset([
    { cidr = "0.0.0.0/0", from = 443, to = 443 },
    { cidr = local.is_new ? "0.0.0.0/0" : "10.1.0.0/16", from = 8443, to = 8443 },
  ])
}
resource "terraform_data" "table" {
  count = local.is_new ? 0 : 1
  input = "customer-orders"
}
resource "terraform_data" "outage" { triggers_replace = var.release }
resource "terraform_data" "rolling" {
  triggers_replace = var.release
  lifecycle { create_before_destroy = true }
}
data "null_data_source" "policy" {
  inputs = { queue = terraform_data.rolling.id, grants = "everything-${var.release}" }
}
resource "terraform_data" "policy" { input = jsonencode(data.null_data_source.policy.outputs) }
check "backups" {
  assert {
    condition     = !local.is_new
    error_message = "There are no backups."
  }
}
check "private" {
  assert {
    condition     = !local.is_new
    error_message = "It is public."
  }
}
"#;

const KEY: &str = r#"resource "terraform_data" "key" { input = upper(var.token) }"#;

const IMPORT: &str = r#"
import {
  to = terraform_data.adopted
  id = "found-in-the-wild"
}
resource "terraform_data" "adopted" {}
"#;

/// Each text that a JSON plan has in a change or a warning.
fn texts(json: &Value, found: &mut Vec<String>) {
    match json {
        Value::Array(items) => items.iter().for_each(|item| texts(item, found)),
        Value::Object(entries) => {
            for (key, value) in entries {
                match (key.as_str(), value) {
                    ("address" | "note" | "message" | "value", Value::String(text))
                        if !text.contains('"') =>
                    {
                        found.push(text.clone());
                    }
                    _ => texts(value, found),
                }
            }
        }
        _ => {}
    }
}

#[test]
fn reads_checks_deletes_imports_and_members_are_in_every_format() {
    let t = Test::isolated();
    t.write("stack.hcl", STACK)
        .write("app.tfvars", "relaese = 3");
    t.write("app/main.tf", MODULE).write("app/key.tf", KEY);
    t.apply();
    t.write("app/key.tf", IMPORT)
        .set_env("STACK_VAR_release", "2");

    let plan = t.plan();
    let stage = &plan["stages"][0];
    let change = |name: &str| {
        let mut changes = stage["changes"].as_array().unwrap().iter();
        let address = format!("terraform_data.{name}");
        changes.find(|it| it["address"] == *address).unwrap()
    };
    assert_eq!(change("outage")["replacement"], "delete_first");
    assert_eq!(change("rolling")["replacement"], "create_first");
    assert_eq!(change("adopted")["import_id"]["value"], "found-in-the-wild");
    assert_eq!(change("table[0]")["note"], "its index is beyond the count");
    assert_eq!(change("key")["note"], "no longer in the module");
    assert_eq!(
        change("firewall")["fields"][0]["members"][0]["unchanged"],
        json!({"from": 8443, "to": 8443})
    );
    assert_eq!(stage["reads"][0]["address"], "data.null_data_source.policy");
    assert!(!plan.to_string().to_lowercase().contains(SECRET));

    let mut everything = Vec::new();
    for part in ["reads", "changes", "warnings"] {
        texts(&stage[part], &mut everything);
    }
    for format in ["text", "markdown", "html"] {
        let run = t.stack(&["plan", "-v", "--format", format]).success();
        everything.iter().for_each(|text| _ = run.says(text));
        assert!(!run.stdout.to_lowercase().contains(SECRET));
    }

    let brief = t.stack(&["plan"]).success();
    brief.says("everything-2").says("customer-orders");
    brief.says("input[1] has from = 8443, to = 8443");
    brief.says("its id is \"found-in-the-wild\"");
    let (_, beside_the_totals) = brief.stdout.rsplit_once('─').unwrap();
    for text in [
        "terraform_data.table[0] will be deleted",
        "terraform_data.outage will be replaced (deleted first)",
        "terraform_data.rolling will be replaced (the new one is created first)",
        "There are no backups.",
        "It is public.",
        "\"relaese\"",
    ] {
        assert!(beside_the_totals.contains(text), "{text}");
    }
}

#[test]
fn an_action_is_shown_and_held_to_the_approval() {
    let t = Test::isolated().with_engine(Engine::Terraform);
    t.write("word", "hello").write(
        "stack.hcl",
        r#"
data "command" "word" {
  command   = ["cat", "word"]
  sensitive = false
}
terraform "app" {
  source = "./app"
  inputs = { word = data.command.word.stdout }
}"#,
    );
    t.write(
        "app/main.tf",
        r#"
variable "word" {}
terraform {
  required_providers { local = { source = "hashicorp/local" } }
}
action "local_command" "greet" {
  config {
    command   = "echo"
    arguments = [var.word]
  }
}
resource "terraform_data" "release" {
  lifecycle {
    action_trigger {
      events  = [after_create]
      actions = [action.local_command.greet]
    }
  }
}
check "later" {
  assert {
    condition     = terraform_data.release.id == ""
    error_message = "It fails once it is known."
  }
}"#,
    );
    let plan = t.stack(&["plan", "--out", "saved"]).success();
    plan.says("action.local_command.greet will be invoked")
        .says("after the create of terraform_data.release")
        .says("arguments = [\"hello\"]")
        .says("1 to create, 1 to invoke");
    t.write("word", "goodbye");
    let refused = t.stack(&["apply", "saved"]).exits(3);
    refused.says("`arguments[0]` of action.local_command.greet");
    t.apply().says("It fails once it is known.");
}

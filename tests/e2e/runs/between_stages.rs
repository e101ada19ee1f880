//! A module that reads an earlier stage's state, or a file of its making, is planned with that stage's changes.

use serde_json::{Value, json};
use stack_e2e::{Test, free_port};

use crate::modules::*;

const NETWORK: &str = r#"
variable "name" {}
variable "tag" { default = "" }
resource "terraform_data" "network" { input = var.name }
resource "terraform_data" "tag" { input = var.tag }
output "id" { value = terraform_data.network.output }
output "name" { value = var.name }
output "zones" { value = toset(["a", var.name]) }
output "fixed" { value = tolist(["x"]) }
output "pin" {
  value     = "p${var.name}"
  sensitive = true
}
"#;

const READS_NAME: &str = r#"
variable "backend" { default = "local" }
variable "config" { type = any }
data "terraform_remote_state" "it" {
  backend = var.backend
  config  = var.config
}
resource "terraform_data" "name" { triggers_replace = data.terraform_remote_state.it.outputs.name }
"#;

/// Saves a plan, applies it to the end, and gives it.
#[track_caller]
fn plan_and_apply(t: &Test, flags: &[&str]) -> Value {
    let args = [&["plan", "--json", "--out", "saved"], flags].concat();
    let plan = t.stack(&args).success().json();
    t.stack(&["apply", "saved"]).success();
    plan
}

#[track_caller]
fn after(stage: &Value, address: &str, path: &str) -> Value {
    let mut changes = stage["changes"].as_array().unwrap().iter();
    let change = changes.find(|it| it["address"] == address).unwrap();
    let mut fields = change["fields"].as_array().unwrap().iter();
    fields.find(|it| it["path"] == path).unwrap()["after"].clone()
}

fn known(value: &str) -> Value {
    json!({ "kind": "known", "value": value })
}

#[test]
fn a_remote_state_shows_the_outputs_that_it_is_about_to_have() {
    let t = Test::isolated();
    let app = r#"
data "terraform_remote_state" "it" {
  backend  = "local"
  config   = { path = "../network/terraform.tfstate" }
  defaults = { suffix = "default" }
}
locals { all = data.terraform_remote_state.it.outputs }
resource "terraform_data" "id" { triggers_replace = data.terraform_remote_state.it.outputs.id }
resource "terraform_data" "fixed" { triggers_replace = [local.all.fixed, local.all.suffix] }
resource "terraform_data" "zone" { for_each = data.terraform_remote_state.it.outputs.zones }
resource "terraform_data" "name" { input = local.all.name }
resource "terraform_data" "pin" { input = upper(data.terraform_remote_state.it.outputs.pin) }
resource "terraform_data" "pin_too" { input = upper(local.all.pin) }
module "child" {
  source = "../child"
  config = { path = "../network/terraform.tfstate" }
}"#;
    let stack = r#"
variable "name" { default = "one" }
variable "tag" { default = "" }
terraform "app" { source = "./app" }
terraform "network" {
  source = "./network"
  inputs = { name = var.name, tag = var.tag }
}"#;
    let own_path = r#"resource "terraform_data" "path" { triggers_replace = path.module }"#;
    let child = format!("{READS_NAME}{own_path}");
    t.write("network/main.tf", NETWORK)
        .write("app/main.tf", app)
        .write("child/main.tf", &child)
        .write("stack.hcl", stack);
    let name = |plan: &Value| {
        let app = stage(plan, "terraform.app");
        after(app, "module.child.terraform_data.name", "triggers_replace")
    };
    assert_eq!(name(&plan_and_apply(&t, &[])), known("one"));

    let tagged = t.stack(&["plan", "--json", "--var", "tag=x"]).success();
    assert_eq!(stage(&tagged.json(), "terraform.app")["action"], "none");

    let plan = plan_and_apply(&t, &["--var", "name=two"]);
    let app = stage(&plan, "terraform.app");
    let mut shown = changes(app);
    shown.sort();
    let expected = [
        "create terraform_data.zone[\"two\"]",
        "delete terraform_data.zone[\"one\"]",
        "replace module.child.terraform_data.name",
        "replace terraform_data.id",
        "update terraform_data.name",
        "update terraform_data.pin",
        "update terraform_data.pin_too",
    ];
    assert_eq!(shown, expected);
    assert_eq!(name(&plan), known("two"));
    let kind = |address, path| after(app, address, path)["kind"].clone();
    assert_eq!(kind("terraform_data.id", "triggers_replace"), "unknown");
    assert_eq!(kind("terraform_data.pin", "input"), "sensitive");
    assert_eq!(kind("terraform_data.pin_too", "input"), "sensitive");
    assert_eq!(after(app, "terraform_data.name", "input"), known("two"));
    assert_eq!(t.read("child/main.tf"), child);

    let only_network = ["destroy", "--auto-approve", "--only", "terraform.network"];
    t.stack(&only_network).exits(1).says("terraform.app");
}

#[test]
#[ignore = "full tier"]
fn each_instance_reads_its_own_state_and_one_that_is_open_is_unknown() {
    let t = Test::isolated();
    let app = r#"
data "terraform_remote_state" "it" {
  for_each = toset(["a", "b"])
  backend  = "local"
  config   = { path = "../states/${each.key}.tfstate" }
}
resource "terraform_data" "name" {
  for_each         = data.terraform_remote_state.it
  triggers_replace = each.value.outputs.name
}
resource "terraform_data" "path" { input = "../states/a.tfstate" }
module "open" {
  source = "../child"
  config = { path = terraform_data.path.output }
}"#;
    let stack = r#"
variable "a" { default = "one" }
terraform "app" { source = "./app" }
terraform "network" {
  for_each = { a = var.a, b = "other" }
  source   = "./network"
  inputs   = { name = each.value }
  backend "local" { path = "states/${each.key}.tfstate" }
}"#;
    t.write("network/main.tf", NETWORK.replace("sensitive = true", ""))
        .write("app/main.tf", app)
        .write("child/main.tf", READS_NAME)
        .write("stack.hcl", stack);
    plan_and_apply(&t, &[]);
    let plan = plan_and_apply(&t, &["--var", "a=two"]);
    let app = stage(&plan, "terraform.app");
    let (each, open) = (
        "terraform_data.name[\"a\"]",
        "module.open.terraform_data.name",
    );
    assert_eq!(changes(app), [each, open].map(|it| format!("replace {it}")));
    assert_eq!(after(app, each, "triggers_replace"), known("two"));
    assert_eq!(after(app, open, "triggers_replace")["kind"], "unknown");
}

fn follows_a_state_in(t: &Test, backend: &str, arguments: &str) {
    let stack = format!(
        r#"
variable "name" {{ default = "one" }}
terraform "app" {{
  source = "./app"
  inputs = {{
    backend = "{backend}"
    config = {{
      {arguments}
    }}
  }}
}}
terraform "network" {{
  source = "./network"
  inputs = {{ name = var.name }}
  backend "{backend}" {{
    {arguments}
  }}
}}"#
    );
    t.write("network/main.tf", NETWORK)
        .write("app/main.tf", READS_NAME)
        .write("stack.hcl", stack);
    for name in ["one", "two"] {
        let plan = plan_and_apply(t, &["--var", &format!("name={name}")]);
        let app = stage(&plan, "terraform.app");
        let shown = after(app, "terraform_data.name", "triggers_replace");
        assert_eq!(shown, known(name));
    }
    t.destroy();
}

#[test]
#[ignore = "full tier"]
fn a_state_in_consul_is_followed() {
    let t = Test::shared();
    let (address, path) = (&t.consul().address, t.unique("between"));
    follows_a_state_in(
        &t,
        "consul",
        &format!("address = {address:?}\npath = {path:?}"),
    );
}

#[test]
#[ignore = "full tier"]
fn a_state_on_s3_is_followed() {
    let t = Test::shared();
    if t.has_s3_locking() {
        let (key, rest) = (t.unique("between"), t.minio().backend_arguments());
        follows_a_state_in(&t, "s3", &format!("key = {key:?}\n{rest}"));
    }
}

#[test]
#[ignore = "full tier"]
fn a_provider_gets_no_output_that_is_unknown() {
    let t = Test::isolated();
    let address = NETWORK.replace("output \"id\"", "output \"address\"");
    let app = r#"
data "terraform_remote_state" "it" {
  backend = "local"
  config  = { path = "../network/terraform.tfstate" }
}
resource "terraform_data" "free" { input = data.terraform_remote_state.it.outputs.name }
"#;
    let (vault, decoy) = (t.start_vault(free_port()), t.decoy());
    let provider = vault_provider("try(data.terraform_remote_state.it.outputs.address, null)");
    let app = format!("{app}{provider}{}", policy("it"));
    let stack = r#"
variable "name" {}
terraform "app" { source = "./app" }
terraform "network" {
  source = "./network"
  inputs = { name = var.name }
}"#;
    t.write("network/main.tf", address)
        .write("app/main.tf", app)
        .write("stack.hcl", stack);
    t.edit("app/main.tf", "\"root\"", &format!("{:?}", vault.token));
    let url = &vault.url;
    t.set_env("VAULT_ADDR", &decoy.url);
    for (name, action) in [(url.clone(), "create"), (format!("{url}/"), "update")] {
        let plan = plan_and_apply(&t, &["--var", &format!("name={name}")]);
        let app = stage(&plan, "terraform.app");
        assert_eq!(changes(app), [format!("{action} terraform_data.free")]);
        assert_eq!(deferred(app), ["vault_policy.it <- terraform.network"]);
    }
    decoy.assert_untouched();
}

#[test]
fn a_file_that_a_pending_task_writes_is_unknown() {
    let t = Test::isolated();
    let app = r#"
locals { hash = filesha256("${path.module}/function.zip") }
resource "terraform_data" "function" { triggers_replace = local.hash }
resource "terraform_data" "fixed" { triggers_replace = file("fixed.txt") }
resource "terraform_data" "plain" {}
"#;
    // Only the file's age tells that the task writes it.
    let stack = r#"
task "build" {
  command  = ["sh", "-c", "cp source app/function.$(echo zip)"]
  triggers = file("source")
}
terraform "app" {
  source     = "./app"
  depends_on = [task.build]
}"#;
    t.write("app/fixed.txt", "fixed")
        .write("app/main.tf", app)
        .write("source", "one")
        .write("stack.hcl", stack);
    plan_and_apply(&t, &[]);

    t.write("source", "two");
    let plan = plan_and_apply(&t, &["--changed"]);
    let app = stage(&plan, "terraform.app");
    assert_eq!(changes(app), ["replace terraform_data.function"]);
    let waiting = ["fixed", "function"].map(|it| format!("terraform_data.{it} <- task.build"));
    assert_eq!(deferred(app), waiting);

    std::fs::remove_file(t.path("app/function.zip")).unwrap();
    t.stack(&["plan"]).exits(1).says("function.zip");
    t.write("source", "three")
        .edit("app/main.tf", "local.hash }", "local.mistyped }");
    t.stack(&["plan"]).exits(1).says("mistyped");
}

#[test]
#[ignore = "full tier"]
fn so_is_one_that_an_earlier_module_writes() {
    let t = Test::isolated();
    let writer = r#"
variable "text" {}
resource "local_file" "it" {
  filename = "${path.module}/../shared.txt"
  content  = var.text
}"#;
    let app = r#"
data "local_file" "it" { filename = "../shared.txt" }
resource "terraform_data" "data" { triggers_replace = data.local_file.it.content }
resource "terraform_data" "other" { triggers_replace = file("fixed.txt") }
resource "terraform_data" "template" { input = templatefile("../shared.txt", {}) }
"#;
    let stack = r#"
variable "text" { default = "one" }
terraform "writer" {
  source = "./writer"
  inputs = { text = var.text }
}
terraform "app" {
  source     = "./app"
  depends_on = [terraform.writer]
}"#;
    t.write("writer/main.tf", writer)
        .write("app/fixed.txt", "fixed")
        .write("app/main.tf", app)
        .write("stack.hcl", stack);
    plan_and_apply(&t, &[]);
    let plan = plan_and_apply(&t, &["--var", "text=two"]);
    let expected = [
        "replace terraform_data.data",
        "update terraform_data.template",
    ];
    assert_eq!(changes(stage(&plan, "terraform.app")), expected);
}

#[test]
#[ignore = "full tier"]
fn what_cannot_be_planned_without_the_file_is_deferred() {
    let t = Test::isolated();
    let stack = r#"
task "write" {
  command = ["sh", "-c", "echo 'seed = 1' >a.tfvars; echo 2 >count"]
}
terraform "var_file" {
  source     = "./thing"
  var_files  = ["a.tfvars"]
  depends_on = [task.write]
}
terraform "count" {
  source     = "./counted"
  depends_on = [task.write]
}
terraform "json" {
  source     = "./json"
  depends_on = [task.write]
}"#;
    let counted = r#"
resource "terraform_data" "many" { count = tonumber(trimspace(file("../count"))) }
resource "terraform_data" "one" {}"#;
    let json = r#"{"resource": {"terraform_data": {"it": {"input": "${file(\"../count\")}"}}}}"#;
    t.write("thing/main.tf", THING)
        .write("counted/main.tf", counted)
        .write("json/main.tf.json", json)
        .write("stack.hcl", stack);
    let plan = plan_and_apply(&t, &[]);
    for (name, waiting) in [("var_file", "thing"), ("count", "many"), ("json", "it")] {
        let waiting = format!("terraform_data.{waiting} <- task.write");
        assert_eq!(
            deferred(stage(&plan, &format!("terraform.{name}"))),
            [waiting]
        );
    }
}

//! Terraform modules and questions that several tests share.

use serde_json::Value;
use stack_e2e::{Test, http};

pub const VAULT_URL: &str = "http://127.0.0.1:8210";

/// Starts a Vault. `note` changes it in place, and `generation` replaces it with an empty one.
pub const SERVER: &str = r#"
variable "note" { default = "one" }
variable "generation" { default = "one" }
resource "terraform_data" "server" {
  input            = { url = "http://127.0.0.1:8210", note = var.note }
  triggers_replace = var.generation
  provisioner "local-exec" { command = "sh ./vault.sh start 8210" }
  provisioner "local-exec" {
    when    = destroy
    command = "sh ./vault.sh stop 8210"
  }
}
"#;

/// A Vault provider whose address is the expression `address`.
pub fn vault_provider(address: &str) -> String {
    format!(
        "provider \"vault\" {{\n  address = {address}\n  token = \"root\"\n  \
         skip_child_token = true\n  max_retries = 0\n}}\n"
    )
}

pub fn policy(name: &str) -> String {
    format!(
        "resource \"vault_policy\" \"{name}\" {{\n  name = \"{name}\"\n  policy = \"# one\"\n}}\n"
    )
}

/// A root in `dir` that starts Vault, configures its provider from it, and holds `rest`.
pub fn write_vault_root(t: &Test, dir: &str, rest: &str) {
    let provider = vault_provider("terraform_data.server.output.url");
    t.write(format!("{dir}/server.tf"), format!("{SERVER}{provider}"));
    t.write(format!("{dir}/main.tf"), rest);
    write_vault_script(t, dir);
}

pub fn write_vault_script(t: &Test, dir: &str) {
    t.write(format!("{dir}/vault.sh"), include_str!("../cases/vault.sh"));
}

pub fn vault_has_policy(name: &str) -> bool {
    let url = format!("{VAULT_URL}/v1/sys/policies/acl/{name}");
    http::request("GET", &url, &[("X-Vault-Token", "root")], "")
        .is_ok_and(|reply| reply.status == 200)
}

fn state(t: &Test, dir: &str) -> Value {
    serde_json::from_str(&t.read(format!("{dir}/terraform.tfstate"))).unwrap()
}

/// The address of every managed resource in the local state of `dir`, without its instance key.
pub fn resources(t: &Test, dir: &str) -> Vec<String> {
    let state = state(t, dir);
    let managed = state["resources"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|one| one["mode"] == "managed");
    let address = |one: &Value| {
        let parts = ["module", "type", "name"].map(|part| one[part].as_str());
        parts.into_iter().flatten().collect::<Vec<_>>().join(".")
    };
    managed.map(address).collect()
}

/// An attribute of the first instance of the resource called `name`.
pub fn attribute(t: &Test, dir: &str, name: &str, attribute: &str) -> Value {
    let state = state(t, dir);
    let resource = state["resources"]
        .as_array()
        .unwrap()
        .iter()
        .find(|one| one["name"] == name);
    resource.unwrap()["instances"][0]["attributes"][attribute].clone()
}

#[track_caller]
pub fn assert_converged(t: &Test, dir: &str) {
    t.terraform(dir, &["plan", "-detailed-exitcode", "-no-color"])
        .success();
}

#[track_caller]
pub fn stage<'a>(plan: &'a Value, address: &str) -> &'a Value {
    let mut stages = plan["stages"].as_array().unwrap().iter();
    stages
        .find(|stage| stage["address"] == address)
        .unwrap_or_else(|| panic!("no {address} in {plan:#}"))
}

/// Each change of a stage's plan as `action address`.
pub fn changes(stage: &Value) -> Vec<String> {
    let line = |change: &Value| format!("{} {}", text(&change["action"]), text(&change["address"]));
    stage["changes"]
        .as_array()
        .unwrap()
        .iter()
        .map(line)
        .collect()
}

/// Each deferred entry of a stage's plan as `address <- what it waits for`.
pub fn deferred(stage: &Value) -> Vec<String> {
    let line = |entry: &Value| {
        let waits: Vec<_> = entry["waits_for"]
            .as_array()
            .unwrap()
            .iter()
            .map(text)
            .collect();
        format!("{} <- {}", text(&entry["address"]), waits.join(" "))
    };
    let mut lines: Vec<String> = stage["deferred"]
        .as_array()
        .unwrap()
        .iter()
        .map(line)
        .collect();
    lines.sort();
    lines
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// One resource, which a change of `seed` replaces and a change of `note` updates.
pub const THING: &str = r#"
variable "seed" { default = "one" }
variable "note" { default = "" }
resource "terraform_data" "thing" {
  input            = var.note
  triggers_replace = var.seed
}
output "id" { value = terraform_data.thing.id }
"#;

/// Each stage of a plan as `action address`.
pub fn actions(plan: &Value) -> Vec<String> {
    let line = |stage: &Value| format!("{} {}", text(&stage["action"]), text(&stage["address"]));
    plan["stages"]
        .as_array()
        .unwrap()
        .iter()
        .map(line)
        .collect()
}

/// The value of an output, or of a path into a stage.
#[track_caller]
pub fn output(t: &Test, name: &str) -> String {
    t.stack(&["output", "--raw", name]).success().stdout
}

/// Commits all of `dir`, which becomes a repository if it is none.
pub fn commit(t: &Test, dir: &str) {
    let script = "git init -q && git add -A && git -c user.name=test -c user.email=test@example.com commit -qm change";
    t.command("sh", &["-c", script]).dir(dir).run().success();
}

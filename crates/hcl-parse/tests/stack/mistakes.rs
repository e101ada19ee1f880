//! Each stack holds many mistakes, and one pass must report each of them once.

use insta::assert_snapshot;

use crate::folder::Folder;

#[test]
fn in_the_structure() {
    let folder = Folder::new(
        r#"region = "eu"
stack {
  engine = "opentofu"
  ledger = "s3://b/${env("X", "y")}"
}
stack {}
teraform "a" {}
resource "a" "b" {}
terraform {}
data "valut" "v" {}
task "my task" { command = ["true"] }
task "a" {
  comand = ["true"]
  count  = 2
  run_on = [2]
  env {}
  retry = {}
  ready {}
  ready {
    tcp    = "a:1"
    status = 200
  }
}
task "a" { command = ["true"] }
cluster "c" {
  kubeconfig = "x"
  host       = "y"
}
nomad "n" {}
backend "s4" {}
environment "../prod" {}
variable "v" { sensitive = "perhaps" }
variable "v" {}
"#,
    );
    assert_snapshot!(folder.validate());
}

#[test]
fn in_references() {
    let folder = Folder::new(
        r#"variable "region" { default = var.other }
helm "vault" { chart = "oci://r/vault" }
helm "app" {
  for_each = { a = each.key }
  chart    = "oci://r/app"
  wait     = helm.vault.namespace == "x"
}
task "t" {
  depends_on = ["helm.vault", var.region]
  command    = ["echo"]
}
locals {
  a = [var.regoin, helm.valt, terraform.vault, helm.vault.relase, helm.app.release, helm.vault["x"]]
  b = [region, path.module, locl.a, task.t.stdout, stack.env, stage.id, each.key, var, data.command]
  c = uper(var.nope)
}
"#,
    );
    assert_snapshot!(folder.validate());
}

#[test]
fn in_values() {
    let folder = Folder::new(
        r#"variable "secret" {
  default   = "hunter2"
  sensitive = true
}
cluster "c" {
  host           = ""
  ca_certificate = "./ca.pem"
  token          = null
}
helm "h" {
  cluster   = "c"
  chart     = "oci://r/c"
  version   = 1.10
  release   = "My_App"
  values    = "a: 1"
  wait      = "yes"
  timeout   = 300
  retry { on = ["("] }
  ready { http = "localhost:8200" }
}
terraform "t" { source = "git::https://example.com/r.git//../x" }
task "shell" { command = "echo hi" }
task "leaky" {
  command = ["echo", var.secret]
  env     = { A = [] }
}
tunnel "t" {
  target      = "vault-0"
  remote_port = 70000
}
output "o" { value = { a = var.secret } }
"#,
    );
    assert_snapshot!(folder.validate());
}

#[test]
fn in_for_each() {
    let collections = [
        "[\"a\"]",
        "toset([1])",
        "sensitive({ a = 1 })",
        "toset([sensitive(\"a\")])",
        "null",
        "toset([\"a\", null])",
    ];
    let too_many = "toset(flatten([for a in range(101) : [for b in range(100) : \"${a}-${b}\"]]))";
    let tasks = collections.into_iter().chain([too_many]).enumerate();
    let tasks = tasks.map(|(n, each)| {
        format!("task \"t{n}\" {{\n  for_each = {each}\n  command = [\"true\"]\n}}\n")
    });
    assert_snapshot!(Folder::new(&tasks.collect::<String>()).validate());
}

#[test]
fn in_moves_and_removals() {
    let moves = [
        ("\"task.old\"", "task.a"),
        ("helm.old", "task.a"),
        ("task.a", "task.b"),
        ("task.old", "task.bb"),
        ("task.old", "task.b[\"k\"]"),
        ("task.x", "task.y"),
        ("task.y", "task.x"),
    ];
    let moves: String = moves
        .map(|(from, to)| format!("moved {{\n  from = {from}\n  to = {to}\n}}\n"))
        .concat();
    let folder = Folder::new(&format!(
        r#"{moves}task "a" {{ command = ["true"] }}
task "b" {{ command = [helm.gone.release] }}
removed "task" "a" {{ destroy = false }}
removed "helm" "gone" {{}}
removed "terraform" "t" {{ destroy = true }}
"#
    ));
    assert_snapshot!(folder.validate());
}

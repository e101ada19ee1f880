//! An approval binds: what was not shown is not done.

use stack_e2e::{Terminal, Test};

use crate::modules::*;

const STACK: &str = r#"
environment "dev" {}
environment "prod" {}
variable "note" { default = "" }
variable "token" {
  sensitive = true
  default   = "not-given-at-all"
}
terraform "a" {
  source = "./thing"
  inputs = { note = "${var.note} ${var.token}", seed = env("SEED", "one") }
}
terraform "b" {
  source = "./other"
  inputs = { seed = terraform.a.outputs.id }
}
"#;

fn project() -> Test {
    let t = Test::isolated();
    t.write("stack.hcl", STACK)
        .write("thing/main.tf", THING)
        .write("other/main.tf", THING);
    t
}

const A: &str = "thing/terraform.tfstate.d/dev";
const B: &str = "other/terraform.tfstate.d/dev";

#[test]
fn it_keeps_variables_but_no_secret_and_no_invented_value() {
    let t = project();
    t.stack(&[
        "plan",
        "-e",
        "dev",
        "--var",
        "note=kept",
        "--var",
        "token=first-secret",
        "--out",
        "plan",
    ])
    .success();
    assert!(!t.read("plan").contains("first-secret"));
    t.stack(&["apply", "plan"])
        .exits(3)
        .says("var.token is sensitive");
    t.stack(&["apply", "plan", "--var", "token=fresh-secret"])
        .success()
        .never_says("fresh-secret");
    assert_eq!(
        attribute(&t, A, "thing", "input")["value"],
        "kept fresh-secret"
    );
    assert_eq!(
        attribute(&t, B, "thing", "triggers_replace")["value"],
        attribute(&t, A, "thing", "id")
    );
}

#[test]
fn whatever_differs_is_named_and_nothing_is_applied() {
    let t = project();
    t.write("thing/template.txt", "one");
    commit(&t, ".");
    t.stack(&["plan", "-e", "dev", "--out", "plan"]).success();
    t.forget_calls();
    let refused = |args: &[&str], why: &str| {
        t.stack(&[&["apply", "plan", "--auto-approve"], args].concat())
            .exits(3)
            .says(why);
    };
    refused(&["-e", "prod"], "the plan is for `dev`");
    refused(&["--var", "note=other"], "var.note has another value");
    refused(&["--only", "terraform.a"], "selection");
    t.write("thing/template.txt", "two")
        .write("other/new.tf", "")
        .write("stack.hcl", format!("{STACK}# edited\n"));
    for file in [
        "thing/template.txt has changed",
        "other/new.tf is new",
        "stack.hcl has changed",
    ] {
        refused(&[], file);
    }
    assert!(t.calls().is_empty());
    t.stack(&["apply", "stack.hcl"])
        .exits(1)
        .says("not a saved plan");
    t.stack(&["plan", "-e", "dev", "--out", "stack.hcl"])
        .exits(1)
        .says("is not a saved plan");
}

#[test]
fn a_replacement_that_was_not_shown_stops_the_apply() {
    let t = project();
    t.set_env("STACK_ENV", "dev").apply();
    t.stack(&["plan", "--var", "note=new", "--out", "plan"])
        .success();
    t.set_env("SEED", "two").forget_calls();
    t.stack(&["apply", "plan", "--auto-approve"])
        .exits(3)
        .says("terraform_data.thing");
    assert!(t.applies().is_empty());
}

/// The delete only comes to light after the first round.
const HIDDEN_DELETE: &str = r#"
variable "seed" { default = "one" }
resource "terraform_data" "a" { triggers_replace = var.seed }
resource "terraform_data" "x" { for_each = toset([terraform_data.a.id]) }
"#;

#[test]
fn a_delete_in_a_deferred_part_needs_an_approval_of_its_own() {
    let t = Test::isolated();
    t.write("main.tf", HIDDEN_DELETE).apply();
    let first = attribute(&t, ".", "x", "id");
    t.stack(&["plan", "--var", "seed=two", "--out", "plan"])
        .success();
    t.stack(&["apply", "plan"])
        .exits(3)
        .says("terraform_data.x[");
    assert_eq!(attribute(&t, ".", "x", "id"), first);

    let mut terminal = Terminal::start(t.stack_command(&["apply", "--var", "seed=three"]), 120);
    terminal.wait_for("is accepted");
    terminal.type_in("yes\n");
    terminal.wait_for("Apply these changes too?");
    assert_eq!(attribute(&t, ".", "x", "id"), first);
    terminal.type_in("yes\n");
    assert_eq!(terminal.wait(), Some(0));
    assert_ne!(attribute(&t, ".", "x", "id"), first);
}

#[test]
fn a_branch_that_has_moved_is_not_the_approved_commit() {
    let t = Test::isolated();
    t.write("upstream/main.tf", THING);
    commit(&t, "upstream");
    t.write(
        "stack.hcl",
        format!(
            "terraform \"app\" {{ source = \"git::file://{}\" }}",
            t.path("upstream").display()
        ),
    );
    t.stack(&["plan", "--out", "plan"]).success();
    t.write("upstream/README", "moved on");
    commit(&t, "upstream");
    t.stack(&["apply", "plan"])
        .exits(3)
        .says("terraform.app: the commit is");
    assert!(t.applies().is_empty());
}

#[test]
fn what_is_read_is_tied_but_credentials_are_not() {
    let t = Test::isolated();
    let stack = r#"
task "t" { command = ["echo", file("said.txt")] }
terraform "a" {
  source    = "./thing"
  var_files = ["own.tfvars"]
}
"#;
    t.write("stack.hcl", stack)
        .write("said.txt", "one")
        .write(".gitignore", "*.tfvars\n")
        .write("own.tfvars", "note = \"one\"\ntoken = \"first\"\n")
        .write(
            "thing/main.tf",
            format!("{THING}variable \"token\" {{ sensitive = true }}\n"),
        );
    commit(&t, ".");
    t.set_env("TF_VAR_seed", "one")
        .stack(&["plan", "--out", "plan"])
        .success();
    t.set_env("TF_VAR_seed", "two")
        .write("said.txt", "two")
        .edit("own.tfvars", "one", "two");
    t.stack(&["apply", "plan"])
        .exits(3)
        .says("said.txt has changed")
        .says("own.tfvars has changed")
        .says("TF_VAR_seed has changed");
    t.set_env("TF_VAR_seed", "one")
        .write("said.txt", "one")
        .edit("own.tfvars", "two", "one");
    t.edit("own.tfvars", "first", "fresh")
        .stack(&["apply", "plan"])
        .success();
}

#[test]
fn another_workspace_is_not_the_approved_one() {
    let t = Test::shared();
    t.consul();
    let backend = format!(
        "backend \"consul\" {{ path = {:?} }}",
        t.unique("workspaces")
    );
    t.write("main.tf", format!("{THING}terraform {{\n  {backend}\n}}\n"));
    t.stack(&["plan", "--out", "plan"]).success();
    t.set_env("TF_WORKSPACE", "prod")
        .stack(&["apply", "plan"])
        .exits(3)
        .says("the workspace is prod");
}

#[test]
fn it_does_not_destroy_what_was_built_after_it() {
    let t = Test::isolated();
    t.write(
        "stack.hcl",
        "task \"t\" {\n  command = [\"touch\", \"built\"]\n  destroy = [\"rm\", \"built\"]\n}\n",
    )
    .apply();
    t.stack(&["plan", "--destroy", "--out", "plan"]).success();
    t.stack(&["apply", "plan"]).success();
    t.apply();
    t.stack(&["apply", "plan"])
        .exits(3)
        .says("task.t has been applied since");
    assert!(t.exists("built"));
}

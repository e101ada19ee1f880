//! A state's location is the one that the engine really uses, whatever leads it there.

use stack_e2e::{Engine, Test};

use crate::modules::*;

const APPLY: [&str; 2] = ["apply", "--auto-approve"];

/// `terraform.up` with these arguments, and a stage that reads its output.
fn chain(t: &Test, arguments: &str) {
    t.write("up/main.tf", THING).write("down/main.tf", THING).write(
        "stack.hcl",
        format!(
            "terraform \"up\" {{\nsource = \"./up\"\n{arguments}\n}}\n\
             terraform \"down\" {{\nsource = \"./down\"\ninputs = {{ note = terraform.up.outputs.id }}\n}}\n"
        ),
    );
}

#[track_caller]
fn assert_lives_in(t: &Test, dir: &str) {
    t.apply();
    assert_eq!(
        attribute(t, "down", "thing", "input")["value"],
        attribute(t, dir, "thing", "id")
    );
    t.stack(&["plan", "--detailed-exitcode"]).success();
    t.destroy();
    assert!(resources(t, dir).is_empty());
}

#[test]
fn a_workspace_in_env_counts_for_every_purpose() {
    let t = Test::isolated();
    chain(&t, r#"env = { TF_WORKSPACE = "blue" }"#);
    t.apply();
    t.edit("stack.hcl", "blue", "green");
    t.stack(&APPLY).exits(1).says("blue").says("green");
    t.edit("stack.hcl", "green", "blue");
    assert_lives_in(&t, "up/terraform.tfstate.d/blue");
}

#[test]
fn backend_flags_in_env_count_whether_they_name_a_value_or_a_file() {
    for flag in [
        "-backend-config=path=../one/terraform.tfstate",
        "-backend-config=own.tfbackend",
    ] {
        let t = Test::isolated();
        chain(&t, &format!("env = {{ TF_CLI_ARGS_init = \"{flag}\" }}"));
        t.write("up/backend.tf", "terraform {\nbackend \"local\" {}\n}\n")
            .write("up/own.tfbackend", "path = \"../one/terraform.tfstate\"\n")
            .apply();
        let file = if flag.contains("path=") {
            "stack.hcl"
        } else {
            "up/own.tfbackend"
        };
        t.edit(file, "../one/", "../two/");
        t.stack(&APPLY).exits(1).says("one/terraform.tfstate");
        assert!(!t.exists("two/terraform.tfstate"));
        t.edit(file, "../two/", "../one/");
        assert_lives_in(&t, "one");
    }
}

#[test]
fn a_form_that_cannot_be_followed_is_refused_before_anything_is_applied() {
    let t = Test::isolated();
    for (arguments, why) in [
        (
            r#"env = { TF_CLI_ARGS = "-state=other.tfstate" }"#,
            "has `-state`",
        ),
        (
            r#"env = { TF_WORKSPACE = sensitive("blue") }"#,
            "is sensitive",
        ),
        (
            "workspace = \"red\"\nenv = { TF_WORKSPACE = \"blue\" }",
            "the stage's own is `red`",
        ),
    ] {
        chain(&t, arguments);
        t.stack(&APPLY).exits(1).says(why);
    }
    assert!(t.applies().is_empty());
}

#[test]
fn a_variable_in_a_backend_keeps_instances_apart_and_its_change_is_noticed() {
    let t = Test::isolated().with_engine(Engine::Tofu);
    t.consul();
    let backend = "variable \"name\" {}\nterraform {\nbackend \"consul\" { path = \"states/${var.name}\" }\n}\n";
    t.write("a/main.tf", format!("{backend}{THING}")).write(
        "stack.hcl",
        r#"
variable "name" { default = "one" }
terraform "a" {
  source = "./a"
  inputs = { name = var.name }
}
terraform "b" {
  source = "./a"
  inputs = { name = "two" }
}"#,
    );
    t.apply();
    t.stack(&["apply", "--auto-approve", "--var", "name=three"])
        .exits(1)
        .says("states/one");
    let keys = t
        .run("consul", &["kv", "get", "-keys", "states/"])
        .success();
    assert_eq!(keys.stdout, "states/one\nstates/two\n");
    assert_ne!(
        output(&t, "terraform.a.outputs.id"),
        output(&t, "terraform.b.outputs.id")
    );
}

#[test]
fn a_state_that_lacks_what_was_just_applied_is_an_error_and_never_null() {
    let t = Test::isolated();
    chain(&t, "");
    let wrapper = r#"[ "$1" = apply ] && [ -z "$INNER" ] && { INNER=1 "$0" "$@"; rm terraform.tfstate; exit 0; }"#;
    t.intercept(t.engine().program(), wrapper);
    t.stack(&APPLY)
        .exits(1)
        .says("was applied, but its state lacks");
    assert!(!t.exists("down/terraform.tfstate"));
}

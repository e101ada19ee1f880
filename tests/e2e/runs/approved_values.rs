//! An approval covers the values that were shown.

use stack_e2e::{Run, Terminal, Test};

use crate::modules::*;

fn project(note: &str) -> Test {
    let t = Test::isolated();
    t.write("a/main.tf", THING).write(
        "stack.hcl",
        format!("terraform \"a\" {{\nsource = \"./a\"\ninputs = {{ note = {note} }}\n}}\n"),
    );
    t
}

/// Saves a plan with `NOTE=shown`. Gives its refusal with another value, and its apply with that one.
#[track_caller]
pub fn apply_unseen_then_shown(t: &Test) -> (Run, Run) {
    t.set_env("NOTE", "shown")
        .stack(&["plan", "--out", "plan"])
        .success();
    let refused = t
        .set_env("NOTE", "unseen")
        .stack(&["apply", "plan"])
        .exits(3);
    (
        refused,
        t.set_env("NOTE", "shown")
            .stack(&["apply", "plan"])
            .success(),
    )
}

#[test]
fn an_edit_while_the_question_waits_stops_the_stage_and_the_field_is_named() {
    // Behind a change, the stage is planned again after the answer.
    let t = project("\"\"");
    t.edit("stack.hcl", "inputs", "depends_on = [task.first]\ninputs");
    t.write(
        "stack.hcl",
        t.read("stack.hcl") + r#"task "first" { command = ["true"] }"#,
    );
    t.write(
        "a/more.tf",
        r#"resource "terraform_data" "more" { input = { size = 1 } }"#,
    );
    let mut terminal = Terminal::start(t.stack_command(&["apply"]), 200);
    terminal.wait_for("Only yes is accepted:");
    t.edit("a/more.tf", "size = 1", "size = 100");
    terminal.type_in("yes\n");
    assert_eq!(terminal.wait(), Some(3));
    assert!(
        terminal
            .text()
            .contains("`input.size` of terraform_data.more")
    );
    assert!(t.applies().is_empty());
}

#[test]
fn a_saved_plan_is_held_to_a_value_from_the_environment_or_a_data_source() {
    for note in ["env(\"NOTE\")", "data.command.note.stdout"] {
        let t = project(note);
        let data = "data \"command\" \"note\" {\ncommand = [\"printenv\", \"NOTE\"]\nsensitive = false\n}\n";
        t.write("stack.hcl", t.read("stack.hcl") + data);
        let (refused, _) = apply_unseen_then_shown(&t);
        refused.says("`input` of terraform_data.thing");
        assert_eq!(attribute(&t, "a", "thing", "input")["value"], "shown");
    }
}

#[test]
fn a_tasks_command_is_a_value_too() {
    let t = Test::isolated();
    t.write(
        "stack.hcl",
        r#"task "a" { command = ["touch", env("FILE")] }"#,
    );
    t.set_env("FILE", "shown")
        .stack(&["plan", "--out", "plan"])
        .success();
    t.set_env("FILE", "unseen")
        .stack(&["apply", "plan"])
        .exits(3)
        .says("command");
    assert!(!t.exists("unseen"));
}

#[test]
fn what_differs_on_every_plan_stays_open_and_opens_nothing_else() {
    let t = project("env(\"NOTE\")");
    t.write(
        "a/time.tf",
        r#"resource "terraform_data" "time" { input = { at = plantimestamp(), note = var.note } }"#,
    );
    let (refused, _) = apply_unseen_then_shown(&t);
    refused
        .says("`input.note`")
        .never_says("`input.at` of terraform_data.time is not");
    assert_eq!(resources(&t, "a").len(), 2);
}

#[test]
fn a_secret_that_only_the_module_marks_is_not_saved_and_may_rotate() {
    let t = project("\"\"");
    let module = "variable \"password\" { sensitive = true }\nresource \"terraform_data\" \"thing\" { input = var.password }\n";
    t.write("a/main.tf", module).write(
        "stack.hcl",
        "variable \"password\" {}\nterraform \"a\" {\nsource = \"./a\"\ninputs = { password = \"x${var.password}\" }\n}\n",
    );
    t.stack(&["plan", "--var", "password=sesame", "--out", "plan"])
        .success();
    assert!(!t.read("plan").contains("sesame"));
    t.stack(&["apply", "plan"]).says("var.password");
    assert!(t.applies().is_empty());
    t.stack(&["apply", "plan", "--var", "password=rotated"])
        .success();
    assert_eq!(attribute(&t, "a", "thing", "input")["value"], "xrotated");
}

#[test]
fn a_time_in_a_json_document_leaves_its_other_fields_held_and_the_run_says_what_is_open() {
    let t = project("env(\"NOTE\")");
    t.edit(
        "a/main.tf",
        "= var.note",
        "= jsonencode({ at = plantimestamp(), access = var.note })",
    );
    let (refused, applied) = apply_unseen_then_shown(&t);
    refused.says("`input.access`");
    applied.says("differ on every plan").says("`input.at`");
}

#[test]
fn a_url_with_a_user_in_it_is_shown_and_held() {
    let t = project("\"https://acme@git.example.com/${env(\"REPO\")}\"");
    t.set_env("REPO", "staging")
        .stack(&["plan", "--out", "plan"])
        .success()
        .says("/staging");
    t.set_env("REPO", "prod").stack(&["apply", "plan"]).exits(3);
}

#[test]
fn a_path_above_the_stack_and_an_upstreams_time_are_good_for_each_part_in_a_clone() {
    let t = Test::isolated();
    let up = "output \"note\" { value = plantimestamp() }\n";
    t.write("first/up/main.tf", up)
        .write("first/down/main.tf", THING)
        .write(
            "first/live/stack.hcl",
            r#"
terraform "up" { source = "../up" }
terraform "down" {
  source = "../down"
  inputs = { note = terraform.up.outputs.note, seed = abspath("${stack.root}/../common") }
}"#,
        );
    commit(&t, "first");
    t.stack(&["-C", "first/live", "plan", "--out", "../../plan"])
        .success();
    t.run("git", &["clone", "-q", "first", "second"]).success();
    for part in ["begin", "terraform.up", "terraform.down", "end"] {
        t.stack(&["-C", "second/live", "apply", "../../plan", "--part", part])
            .success();
    }
    assert_eq!(resources(&t, "second/down").len(), 1);
}

#[test]
fn a_modules_secret_in_the_values_of_a_for_each_is_not_saved_and_its_keys_are() {
    let t = project("\"\"");
    t.write("a/main.tf", "variable \"password\" { sensitive = true }\n")
        .write(
            "stack.hcl",
            r#"
variable "passwords" { type = map(string) }
variable "names" { type = set(string) }
terraform "a" {
  for_each = var.passwords
  source   = "./a"
  inputs   = { password = each.value }
}
terraform "b" {
  for_each = var.names
  source   = "./a"
  inputs   = { password = "of-${each.key}" }
}"#,
        );
    t.stack(&[
        "plan",
        "--var",
        r#"passwords={x="sesame"}"#,
        "--var",
        r#"names=["y"]"#,
        "--out",
        "plan",
    ])
    .success();
    let saved: serde_json::Value = serde_json::from_str(&t.read("plan")).unwrap();
    assert_eq!(saved["variables"], serde_json::json!({"names": ["y"]}));
}

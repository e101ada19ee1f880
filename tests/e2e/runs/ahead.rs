//! Terraform stages are initialised and planned before their turn, and a wrong guess leaves no trace.

use stack_e2e::Test;

use crate::modules::*;

const UP: &str = r#"
variable "word" { default = "first" }
variable "note" { default = "first" }
resource "terraform_data" "note" {
  triggers_replace = var.note
  provisioner "local-exec" { command = "printf ${var.note} > ../note" }
}
output "word" { value = var.word }
"#;

const DOWN: &str = r#"
variable "word" {}
resource "terraform_data" "word" { input = var.word }
output "word" { value = var.word }
"#;

fn write_stack(t: &Test, up: &str, down: &str) {
    t.write(
        "stack.hcl",
        format!(
            r#"
terraform "up" {{
  source = "./up"
  {up}
}}
locals {{ word = terraform.up.outputs.word }}
terraform "down" {{
  source = "./down"
  inputs = {{ word = local.word }}
  {down}
}}
"#
        ),
    );
}

fn pair() -> Test {
    let t = Test::isolated();
    t.write("up/main.tf", UP).write("down/main.tf", DOWN);
    write_stack(&t, "", "");
    t.run("mkfifo", &["meeting"]).success();
    t
}

/// The next `first` of `up` does not begin until the next `second` of `down` has ended.
fn meet(t: &Test, first: &str, second: &str) {
    t.write("up.armed", "").write("down.armed", "");
    let hook = format!(
        r#"case "${{PWD##*/}} $1" in
"up {first}") if rm ../up.armed 2>/dev/null; then cat ../meeting >/dev/null; fi ;;
"down {second}") if rm ../down.armed 2>/dev/null; then "$real" "$@"; code=$?; echo >../meeting; exit $code; fi ;;
esac"#
    );
    t.intercept(t.engine().program(), &hook);
    t.forget_calls();
}

fn count(t: &Test, dir: &str, subcommand: &str) -> usize {
    let calls = t.calls().into_iter();
    calls
        .filter(|call| call.dir.ends_with(dir) && call.subcommand() == subcommand)
        .count()
}

#[test]
fn a_stage_is_initialised_and_planned_while_its_upstream_is_at_work() {
    let t = pair();
    meet(&t, "apply", "init");
    t.apply();
    assert_eq!(
        [count(&t, "down", "init"), count(&t, "down", "plan")],
        [1, 1]
    );

    for run in [&["plan"][..], &["apply", "--auto-approve"]] {
        meet(&t, "plan", "plan");
        t.stack(run).success();
        assert_eq!(t.calls().len(), 3, "one `version`, and a plan for each");
    }
}

#[test]
fn drift_takes_the_plan_that_was_made_ahead() {
    let t = pair();
    t.apply();
    meet(&t, "plan", "plan");
    t.stack(&["drift"]).success();
    assert_eq!(count(&t, "down", "plan"), 1);
}

#[test]
fn a_wrong_guess_is_neither_shown_nor_applied() {
    let t = pair();
    t.apply();
    let echo = "resource \"terraform_data\" \"echo\" { for_each = toset([\"of-${var.word}\"]) }";
    t.write("down/echo.tf", echo);
    write_stack(&t, "inputs = { word = \"second\" }", "");
    for run in [&["plan", "-v"][..], &["apply", "--auto-approve", "-v"]] {
        meet(&t, "plan", "plan");
        let run = t.stack(run).success();
        run.says("of-second").never_says("of-first");
        assert_eq!(count(&t, "down", "plan"), 2);
    }
    assert!(t.files_containing(".", "of-first").is_empty());
    assert_converged_as_a_stack(&t);
}

#[test]
fn a_right_guess_is_dropped_once_an_upstream_has_changed_the_world() {
    let t = pair();
    t.apply();
    let reader = "resource \"terraform_data\" \"read\" { input = file(\"../note\") }";
    t.write("down/reader.tf", reader);
    write_stack(&t, "inputs = { note = \"second\" }", "");
    meet(&t, "plan", "show");
    t.apply();
    assert_eq!(attribute(&t, "down", "read", "input")["value"], "second");
}

#[test]
fn nothing_is_planned_early_behind_a_gate_a_task_or_a_check() {
    let t = Test::isolated();
    let provider = vault_provider("\"http://127.0.0.1:1/${var.word}\"");
    let held = [
        ("provider", "", provider.as_str()),
        ("env", "env = { WORD = local.word }", ""),
        ("task", "depends_on = [task.between]", ""),
        ("data", "depends_on = [data.command.between]", ""),
        ("ready", "depends_on = [terraform.checked]", ""),
        (
            "gate",
            "gate \"terraform_data.word\" {\nready { command = [\"true\"] }\n}",
            "",
        ),
        // Last, so that it is planned after any of the others would have been.
        ("down", "", ""),
    ];
    let mut stack = String::from(
        r#"
variable "note" {}
terraform "up" {
  source = "./up"
  inputs = { note = var.note }
}
locals { word = terraform.up.outputs.word }
task "between" { command = ["true", local.word] }
data "command" "between" { command = ["echo", local.word] }
terraform "checked" {
  source     = "./checked"
  depends_on = [terraform.up]
  ready { command = ["true"] }
}
"#,
    );
    for (name, argument, module) in held {
        t.write(format!("{name}/main.tf"), format!("{DOWN}{module}"));
        stack += &format!(
            "terraform \"{name}\" {{\nsource = \"./{name}\"\ninputs = {{ word = local.word }}\n{argument}\n}}\n"
        );
    }
    t.write("up/main.tf", UP).write("checked/main.tf", THING);
    t.write("stack.hcl", stack)
        .run("mkfifo", &["meeting"])
        .success();
    t.set_env("STACK_VAR_note", "first").apply();

    meet(&t, "plan", "plan");
    t.set_env("STACK_VAR_note", "second").apply();
    let plans = held.map(|(name, ..)| count(&t, name, "plan"));
    assert_eq!(plans, [1, 1, 1, 1, 1, 1, 2]);
}

#[test]
fn a_guess_is_called_off_when_its_upstream_fails() {
    let t = pair();
    t.apply();
    let hook = r#"case "${PWD##*/} $1" in
"up plan") cat ../meeting; exit 1 ;;
"down plan") trap 'touch ../interrupted; exit 1' INT; echo >../meeting; while :; do sleep 0.1; done ;;
esac"#;
    t.intercept(t.engine().program(), hook);
    t.stack(&["plan"])
        .exits(1)
        .says("skipped")
        .never_says("timed out");
    assert!(t.exists("interrupted"));
}

#[test]
fn work_ahead_keeps_to_the_parallelism() {
    let t = pair();
    t.apply();
    let hook = r#"mkdir "$HOME/busy" || touch "$HOME/overlapped"
"$real" "$@"; code=$?; rmdir "$HOME/busy"; exit $code"#;
    t.intercept(
        t.engine().program(),
        &hook.replace("$HOME", &t.dir().to_string_lossy()),
    );
    t.stack(&["plan", "--parallelism", "1"]).success();
    assert!(!t.exists("overlapped"));
}

fn assert_converged_as_a_stack(t: &Test) {
    t.stack(&["plan", "--detailed-exitcode"]).success();
}

#[test]
fn no_program_gets_a_guess_and_no_init_runs_before_a_task() {
    let t = pair();
    let logged = r#"
data "external" "log" {
  program = ["sh", "-c", "echo $0 >> ../log; echo {}", var.word]
}"#;
    t.write("down/main.tf", format!("{DOWN}{logged}")).apply();
    t.write("log", "").edit(
        "up/main.tf",
        "\"word\" { default = \"first\"",
        "\"word\" { default = \"second\"",
    );
    t.apply();
    assert!(t.read("log").lines().all(|word| word == "second"));

    let stack = r#"
terraform "early" { source = "./early" }
task "first" {
  depends_on = [terraform.early]
  command    = ["test", "!", "-e", "late/.terraform"]
}
terraform "late" {
  source     = "./late"
  depends_on = [task.first]
}"#;
    t.write("other/early/main.tf", THING)
        .write("other/late/main.tf", THING)
        .write("other/stack.hcl", stack);
    t.stack(&["-C", "other", "apply", "--auto-approve"])
        .success();
}

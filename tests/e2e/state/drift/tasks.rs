use stack_e2e::Test;

use super::{assert_clean, findings};

const STACK: &str = r#"
task "first" {
  command  = ["true"]
  triggers = 1
}
task "second" {
  depends_on = [task.first]
  unless     = ["test", "-e", "done"]
  command    = ["touch", "done"]
}"#;

#[test]
fn an_unless_that_no_longer_holds_is_drift_even_behind_an_edit() {
    let t = Test::isolated();
    t.write("stack.hcl", STACK);
    let unapplied = |name| format!("task.{name}: unapplied run command");
    assert_eq!(findings(&t, 0), [unapplied("first"), unapplied("second")]);
    t.stack(&["drift"]).success().says("there is no ledger");
    t.apply();
    assert_clean(&t);

    std::fs::remove_file(t.path("done")).unwrap();
    t.edit("stack.hcl", "triggers = 1", "triggers = 2");
    assert_eq!(
        findings(&t, 2),
        [&unapplied("first"), "task.second: command undone"]
    );
    t.stack(&["drift"])
        .exits(2)
        .says("Drift in 1 of 2 stages. Unapplied changes in 1 stage.");
    assert!(!t.exists("done"));
}

#[test]
fn an_edited_unless_is_no_drift_and_a_broken_one_is_an_error() {
    let t = Test::isolated();
    t.write("stack.hcl", STACK).apply();
    t.edit("stack.hcl", "\"done\"", "\"done-again\"");
    assert_eq!(findings(&t, 0), ["task.second: unapplied run command"]);

    t.edit("stack.hcl", "\"-e\"", "\"-no-such-test\"");
    let report = t.stack(&["drift", "--json"]).exits(1).json();
    assert_eq!(report["complete"], false);
    assert_eq!(report["failures"][0]["address"], "task.second");
}

#[test]
fn a_task_whose_edit_may_hide_drift_fails_the_check() {
    let t = Test::isolated();
    let stack = STACK.replace("unless ", "env = { A = 1 }\n  dir = \".\"\n  unless ");
    t.write("other/file", "").write("stack.hcl", &stack).apply();
    t.edit("stack.hcl", "A = 1", "A = 2");
    assert_clean(&t);

    let unsure = [
        "task.second: unapplied run command",
        "task.second: unchecked",
    ];
    t.write("stack.hcl", stack.replace("\".\"", "\"other\""));
    assert_eq!(findings(&t, 1), unsure);

    std::fs::remove_file(t.path("done")).unwrap();
    t.write("stack.hcl", stack.replace("A = 1", "A = 2"));
    assert_eq!(findings(&t, 1), unsure);
    t.write("stack.hcl", stack.replace("\"touch\"", "\"mkdir\""));
    assert_eq!(findings(&t, 2)[0], "task.second: command undone");
}

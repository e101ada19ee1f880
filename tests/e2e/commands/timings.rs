//! `--timings`, and the estimate in the progress. No test here depends on how long anything takes.

use serde_json::Value;
use stack_e2e::{Terminal, Test};

/// The step of each link of the critical path, with a `*` if it waited for a slot.
fn path(timings: &Value) -> Vec<String> {
    let links = timings["critical_path"].as_array().unwrap().iter();
    let name = |link: &Value| {
        let mark = if link["queued"] == true { "*" } else { "" };
        format!("{}{mark}", link["step"].as_str().unwrap())
    };
    links.map(name).collect()
}

fn apply(t: &Test, more: &[&str]) -> Value {
    let args = [&["apply", "--auto-approve", "--timings", "--json"], more].concat();
    t.stack(&args).success().events().pop().unwrap()["timings"].take()
}

#[test]
fn time_is_put_down_to_each_activity_once() {
    let t = Test::isolated();
    t.write("m/main.tf", r#"resource "terraform_data" "x" {}"#);
    let stack = r#"
terraform "a" {
  source = "./m"
  ready { command = ["sleep", "0.01"] }
}
task "b" {
  depends_on = [terraform.a]
  command    = ["true"]
}"#;
    let timings = apply(t.write("stack.hcl", stack), &[]);
    assert_eq!(path(&timings), ["terraform.a", "task.b"]);
    let stage = &timings["steps"][0];
    let seconds = |name: &str| stage[format!("{name}_seconds")].as_f64().unwrap();
    let parts = ["init", "plan", "apply", "wait"].map(seconds);
    assert!(parts.iter().all(|part| *part > 0.0), "{stage}");
    let sum = parts.iter().sum::<f64>() + seconds("other");
    assert!((sum - seconds("elapsed")).abs() < 0.01, "{stage}");

    let plan = t.stack(&["plan", "--timings", "--json"]).success().json();
    assert_eq!(plan["timings"]["critical_path"][0]["phase"], "plan");
    assert!(t.plan().get("timings").is_none());
    let destroy = t.stack(&["destroy", "--auto-approve", "--timings"]);
    let (_, table) = destroy.stderr.split_once("Timings: ").unwrap();
    assert!(table.contains("total    init    plan   apply    wait   other"));
    assert!(table.contains("Critical path") && table.contains("terraform.a  destroy"));
}

#[test]
fn the_critical_path_follows_what_ended_last_and_shows_a_wait_for_a_slot() {
    let t = Test::isolated();
    let stack = r#"
task "quick" { command = ["true"] }
task "slow" { command = ["sh", "-c", "until test -e release; do sleep 0.02; done"] }
task "last" {
  depends_on = [task.quick, task.slow]
  command    = ["true"]
}"#;
    t.write("stack.hcl", stack);
    let args = ["apply", "--auto-approve", "--timings", "--json"];
    let mut run = t.stack_command(&args).spawn();
    run.wait_for_output(r#""type":"step_finished","step":"task.quick""#);
    t.write("release", "");
    let summary = run.wait().success().events().pop().unwrap();
    assert_eq!(path(&summary["timings"]), ["task.slow", "task.last"]);

    t.destroy();
    let queued = path(&apply(&t, &["--parallelism", "1"]));
    let marks: Vec<bool> = queued.iter().map(|step| step.ends_with('*')).collect();
    assert_eq!(marks, [false, true, false], "{queued:?}");
}

#[test]
fn progress_has_an_estimate_from_the_last_apply() {
    let t = Test::isolated();
    let stack =
        r#"task "a" { command = ["sh", "-c", "until test -e first; do sleep 0.02; done"] }"#;
    t.write("stack.hcl", stack).write("first", "").apply();
    // As if it had taken ten minutes.
    let [ledger] = &t.files_containing(".stack", "\"seconds\"")[..] else {
        panic!("not one ledger")
    };
    let took = regex::Regex::new(r#""seconds": *[0-9.e-]+"#).unwrap();
    t.write(ledger, &*took.replace(&t.read(ledger), r#""seconds": 600"#));
    t.edit("stack.hcl", "first", "two");
    let mut terminal = Terminal::start(t.stack_command(&["apply", "--auto-approve"]), 100);
    terminal.wait_for("of about 10m00s");
    t.write("two", "");
    assert_eq!(terminal.wait(), Some(0));
}

//! What a run does with a policy's answer. Tasks stand for any stage.

use serde_json::json;
use stack_e2e::Test;

use super::policy;

const TASKS: &str = r#"
task "a" {
  command = ["touch", "a"]
  destroy = ["rm", "a"]
  retry {
    attempts = 3
    delay    = "1ms"
  }
}
task "b" {
  depends_on = [task.a]
  command    = ["touch", "b"]
  destroy    = ["rm", "b"]
}
"#;
const ON_A: &str = r#"stages = ["task.a"]"#;

fn project(policies: &str) -> Test {
    let t = Test::isolated();
    t.write("stack.hcl", format!("{TASKS}{policies}"));
    t
}

#[test]
fn a_refusal_stands_in_the_plan_in_every_format() {
    let t = project(&policy(
        "p",
        ON_A,
        "echo not $STACK_STAGE; echo ask $STACK_ENV >&2; exit 2",
    ));
    for format in ["text", "markdown", "html"] {
        let run = t
            .stack(&["plan", "--format", format, "--out", "saved"])
            .exits(1);
        run.never_says("incomplete");
        for text in [
            "refuses this",
            "not task.a",
            "ask default",
            "task.b",
            "Policies refuse 1 stage",
        ] {
            assert!(run.stdout.contains(text), "{text}\n{}", run.stdout);
        }
    }
    assert!(!t.exists("saved"));
    let plan = t
        .stack(&["plan", "--json", "--detailed-exitcode"])
        .exits(1)
        .json();
    assert_eq!(
        plan["stages"][0]["policies"],
        json!([{"name": "p", "outcome": "refused", "output": "not task.a\nask default", "unchecked": []}])
    );
    assert!(plan["stages"][1].get("policies").is_none());
    assert_eq!(plan["failures"][0]["address"], "task.a");
}

#[test]
fn nothing_that_is_refused_is_applied_or_tried_again() {
    let t = project(&policy("p", ON_A, "cat >> asked; exit 1"));
    let run = t.stack(&["apply", "--auto-approve"]).exits(1);
    run.says("policy `p` refuses the plan of task.a")
        .says("exit code 1");
    assert!(!t.exists("a") && !t.exists("b"));
    assert_eq!(t.read("asked"), "{\"command\":[\"touch\",\"a\"]}\n");
}

#[test]
fn a_saved_plan_and_its_parts_are_checked_again() {
    let t = project(&policy("p", ON_A, "test -z \"$FROZEN\""));
    t.stack(&["plan", "--out", "saved"])
        .success()
        .says("Policy p passed");
    t.stack(&["apply", "saved", "--part", "begin"]).success();
    t.set_env("FROZEN", "1");
    t.stack(&["apply", "saved"]).exits(1).says("refuses");
    t.stack(&["apply", "saved", "--part", "task.a"])
        .exits(1)
        .says("refuses");
    assert!(!t.exists("a"));
    t.unset_env("FROZEN");
    t.stack(&["apply", "saved"]).success();
    assert!(t.exists("b"));
}

#[test]
fn watch_applies_nothing_that_is_refused() {
    let t = project(&policy("p", ON_A, "false"));
    let mut watch = t.stack_command(&["watch", "--approve", "auto"]).spawn();
    watch.wait_for_output("refuses the plan of task.a");
    assert!(!t.exists("a"));
}

#[test]
fn an_advisory_policy_reports_and_goes_on() {
    let t = project(&policy(
        "p",
        &format!("{ON_A}\nadvisory = true"),
        "echo too $((6*7)); false",
    ));
    t.stack(&["plan"])
        .success()
        .says("advises against")
        .says("too 42");
    t.apply().says("advises against").says("too 42");
    assert!(t.exists("b"));
}

#[test]
fn a_policy_that_cannot_run_refuses() {
    for (arguments, why) in [
        (r#"command = ["no-such-checker"]"#, "was not found"),
        (r#"command = ["./missing"]"#, "could not run"),
        (r#"command = ["sh", "-c", "kill -9 $$"]"#, "signal 9"),
        (
            "command = [\"sleep\", \"600\"]\ntimeout = \"100ms\"",
            "did not end within",
        ),
    ] {
        let t = project(&format!("policy \"p\" {{\n{ON_A}\n{arguments}\n}}"));
        t.stack(&["apply", "--auto-approve"]).exits(1).says(why);
        assert!(!t.exists("a"));
    }
}

#[test]
fn a_refused_destroy_stops_before_anything_goes() {
    let t = project(&policy("p", ON_A, "test $STACK_GOAL = apply"));
    t.apply();
    t.stack(&["destroy", "--auto-approve"])
        .exits(1)
        .says("refuses");
    assert!(t.exists("a") && t.exists("b"));
}

#[test]
fn only_the_changes_of_covered_stages_are_checked() {
    let t = project(&(policy("all", "", "false") + &policy("p", ON_A, "test ! -e a")));
    t.apply();
    t.stack(&["plan", "--detailed-exitcode"]).success();
}

#[test]
fn a_mistake_cannot_switch_a_policy_off() {
    for (arguments, message) in [
        (r#"stages = ["task.aa"]"#, "`task.aa` matches no stage"),
        (r#"stages = ["terrafrom.*"]"#, "terraform.*"),
        (r#"stages = ["task.a[x"]"#, "closing"),
        ("stages = []", "names no stage"),
        (r#"advisory = env("SOFT", "false")"#, "cannot use"),
        (r#"timeout = "soon""#, "invalid `timeout`"),
    ] {
        let t = project(&policy("p", arguments, "false"));
        t.stack(&["apply", "--auto-approve"]).exits(1).says(message);
        assert!(!t.exists("a"));
    }
    let twice = project(&policy("p", "", "true").repeat(2));
    twice.stack(&["validate"]).exits(1).says("policy.p");
    let for_later = project(&policy("p", r#"stages = ["helm.*"]"#, "true"));
    for_later.stack(&["validate"]).success();
}

//! What scripts read.

use crate::{Test, transcript};

const STACK: &str = r#"
task "a" { command = ["sh", "-c", "exit $(cat code)"] }
task "b" {
  depends_on = [task.a]
  command    = ["true"]
}
output "name" { value = "web" }
output "token" {
  value     = "correct-horse"
  sensitive = true
}
"#;

#[test]
fn a_plan_is_one_document() {
    let t = Test::new();
    t.write("stack.hcl", STACK);
    insta::assert_snapshot!(transcript::of_stdout(
        &t,
        &t.stack(&["plan", "--format", "json"])
    ));
}

#[test]
fn an_apply_is_one_event_a_line_and_always_ends_in_a_summary() {
    let t = Test::with_programs(&["sh", "cat", "true"]);
    t.write("stack.hcl", STACK);
    let mut summaries = Vec::new();
    for (line, task_code, code) in [
        ("apply --json", "0", 3),
        ("apply --json --auto-approve", "1", 1),
        ("apply --json --auto-approve", "0", 0),
        ("destroy --json --only task.c", "0", 1),
        ("destroy --json --nope", "0", 1),
    ] {
        t.write("code", task_code);
        let run = t.stack(&line.split(' ').collect::<Vec<_>>()).exits(code);
        run.never_says("correct-horse");
        let events = run.events();
        assert!(
            events
                .iter()
                .all(|event| event["format_version"] == "1" && event["type"].is_string())
        );
        assert_eq!(
            events.iter().position(|event| event["type"] == "summary"),
            Some(events.len() - 1)
        );
        assert_eq!(
            events.iter().any(|event| event["type"] == "plan"),
            code == 3
        );
        summaries.push(format!(
            "$ stack {line}\n{}",
            run.stdout.lines().last().unwrap()
        ));
    }
    insta::assert_snapshot!(transcript::steady(&t, &summaries.join("\n\n")));
}

#[test]
fn errors_are_documents_too() {
    let t = Test::new();
    t.write("stack.hcl", "task {");
    for command in ["plan", "output", "validate", "graph", "rounds", "nope"] {
        let run = t.stack(&[command, "--json"]).exits(1);
        let document = run.json();
        assert_eq!(document["format_version"], "1");
        assert_eq!(document["diagnostics"][0]["severity"], "error");
        assert_eq!(run.stderr, "");
    }
}

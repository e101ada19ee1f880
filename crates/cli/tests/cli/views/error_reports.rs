//! How mistakes and failures are reported.

use crate::{Test, transcript};

#[test]
fn mistakes_point_at_their_source_in_every_file_and_show_no_secret() {
    let t = Test::new();
    t.write(
        "stack.hcl",
        r#"stack { include = ["more.hcl"] }
variable "token" {
  default   = "correct-horse"
  sensitive = true
}
task "a" {
  command    = ["login", "correct-horse", var.tokn]
  depends_on = [task.b]
}
"#,
    );
    t.write(
        "more.hcl",
        "task \"b\" {\n  command    = [\"true\"]\n  depends_on = [task.a]\n}\n",
    );
    let run = t.stack(&["validate"]);
    run.never_says("correct-horse");
    insta::assert_snapshot!("mistakes", transcript::of(&t, &run));
    insta::assert_snapshot!(
        "mistakes_as_json",
        transcript::of(&t, &t.stack(&["validate", "--json"]))
    );
    t.stack(&["plan"])
        .exits(1)
        .says("did you mean")
        .never_says("correct-horse");
}

#[test]
fn a_failure_is_printed_once_and_its_dependents_name_it() {
    let t = Test::with_programs(&["true"]);
    t.write(
        "stack.hcl",
        r#"
task "build" { command = ["true"] }
task "migrate" {
  depends_on = [task.build]
  command    = ["./migrate.sh"]
}
task "serve" {
  depends_on = [task.migrate]
  command    = ["true"]
}
"#,
    );
    t.write(
        "migrate.sh",
        "#!/bin/sh\necho 'table users is locked' >&2\nexit 7\n",
    );
    let run = t.stack(&["apply", "--auto-approve"]);
    assert_eq!(run.output().matches("table users is locked").count(), 1);
    insta::assert_snapshot!(transcript::of(&t, &run));

    let log = run
        .stderr
        .lines()
        .find_map(|line| line.trim().strip_prefix("full log: "))
        .unwrap();
    assert!(t.read(log).contains("table users is locked"));
}

#[test]
fn a_result_that_cannot_be_written_is_an_error() {
    let t = Test::new();
    t.write("stack.hcl", r#"task "a" { command = ["true"] }"#);
    let shell = t
        .command("sh", &["-c", r#""$0" graph --json >/dev/full"#])
        .arg(t.stack_binary());
    shell.run().exits(1).says("cannot write to stdout");
}

//! Arguments, usage errors and shell completion.

use crate::{Test, transcript};

const STACK: &str = r#"
variable "a" {}
variable "b" {}
environment "dev" {}
environment "dev-*" {}
environment "prod" {}
task "first" { command = ["true"] }
task "second" { command = ["true"] }
output "both" { value = "${var.a} ${var.b} ${stack.environment}" }
"#;

#[test]
fn usage_errors_exit_with_1_and_say_what_to_do() {
    let t = Test::new();
    let mistakes: [&[&str]; 9] = [
        &["aply"],
        &["apply", "-target=aws_instance.web"],
        &["apply", "-compact-warnings"],
        &["plan", "--auto-approve"],
        &["plan", "--parallelism", "0"],
        &["plan", "--lock-timeout", "soon"],
        &["plan", "--with-dependents"],
        &["graph", "--format", "\u{1b}[2J\u{202e}"],
        &["-C", "nowhere", "validate"],
    ];
    let runs = mistakes.map(|args| t.stack(args).exits(1));
    assert!(runs.iter().all(|run| run.stdout.is_empty()));
    insta::assert_snapshot!(runs.map(|run| run.stderr).join("\n"));
    t.stack(&[]).exits(1).says("Usage: stack");
    assert!(
        t.stack(&["plan", "-help"])
            .success()
            .stdout
            .contains("Examples:")
    );
}

#[test]
fn flags_work_in_terraforms_spelling_and_on_either_side_of_the_command() {
    let t = Test::with_programs(&["true"]);
    t.write("sub/stack.hcl", STACK)
        .write("sub/b.tfvars", "b = \"from a file\"");
    let run = t.stack(&[
        "-chdir=sub",
        "-var",
        "a=-json",
        "apply",
        "-var-file=b.tfvars",
        "-e",
        "dev",
        "-auto-approve",
    ]);
    run.success().says(r#"both = "-json from a file dev""#);

    let output = t.stack_command(&[
        "--var",
        "a=1",
        "-f",
        "sub/stack.hcl",
        "output",
        "--var",
        "b=2",
        "-raw",
        "both",
    ]);
    assert_eq!(
        output.env("STACK_ENV", "prod").run().success().stdout,
        "1 2 prod"
    );
}

#[test]
fn plan_tells_changes_from_errors_in_its_exit_code() {
    let t = Test::with_programs(&["true"]);
    t.write("stack.hcl", r#"task "a" { command = ["true"] }"#);
    t.stack(&["plan"]).exits(0);
    t.stack(&["plan", "-detailed-exitcode"]).exits(2);
    t.apply();
    let run = t.stack(&["plan", "--detailed-exitcode"]).exits(0);
    insta::assert_snapshot!(transcript::of_stdout(&t, &run));
    t.write("stack.hcl", "task {");
    t.stack(&["plan", "--detailed-exitcode"]).exits(1);
}

#[test]
fn bash_completes_commands_stages_and_environments() {
    let t = Test::new();
    t.write("sub/stack.hcl", STACK);
    t.write(
        "completions",
        t.stack(&["completions", "bash"]).success().stdout,
    );
    let complete = |line: &str| {
        let script = r#"
            PATH=${1%/*}:$PATH
            . ./completions
            IFS=, read -ra COMP_WORDS <<<"$2,"
            COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
            read -ra spec <<<"$(complete -p stack)"
            "${spec[-2]}" stack "${COMP_WORDS[-1]}"
            echo "${COMPREPLY[@]}"
        "#;
        let bash = t
            .command("bash", &["-c", script, "bash"])
            .arg(t.stack_binary())
            .arg(line.replace(' ', ","));
        bash.run().success().stdout.trim().to_owned()
    };
    assert_eq!(complete("stack des"), "destroy");
    assert_eq!(
        complete("stack -C sub apply --only t"),
        "task.first task.second"
    );
    assert_eq!(complete("stack plan -f sub/stack.hcl -e "), "dev prod");
    assert_eq!(complete("stack -C sub output b"), "both");
}

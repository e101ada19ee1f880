//! The question before an apply, and what a terminal shows.

use stack_e2e::{Signal, Terminal, Test};

use crate::transcript;

const QUESTION: &str = "Only yes is accepted:";

fn project() -> Test {
    let t = Test::isolated();
    t.write(
        "stack.hcl",
        r#"task "mark" { command = ["touch", "applied"] }"#,
    );
    t
}

fn asked(t: &Test, args: &[&str]) -> Terminal {
    let mut terminal = Terminal::start(t.stack_command(args), 80);
    terminal.wait_for(QUESTION);
    terminal
}

#[test]
fn only_yes_goes_ahead() {
    let t = project();
    for refusal in ["y\n", "YES\n", "yes please\n", "\n", "\u{4}"] {
        let mut terminal = asked(&t, &["apply"]);
        terminal.type_in(refusal);
        assert_eq!(terminal.wait(), Some(3), "{refusal:?}");
        assert!(!t.exists("applied"));
    }
    let mut terminal = asked(&t, &["apply"]);
    assert!(terminal.text().contains("Plan: 1 to run (1 stage)."));
    terminal.type_in("yes\n");
    assert_eq!(terminal.wait(), Some(0));
    assert!(t.exists("applied") && terminal.text().contains("Apply complete"));
}

#[test]
fn with_nobody_to_ask_the_plan_is_shown_and_nothing_is_applied() {
    let t = project();
    let run = t.stack_command(&["apply"]).stdin("yes\n").run();
    insta::assert_snapshot!(transcript::of(&t, &run));
    assert_eq!(
        Terminal::start(t.stack_command(&["apply", "-input=false"]), 80).wait(),
        Some(3)
    );
    assert!(!t.exists("applied"));
}

#[test]
fn a_signal_or_a_hang_up_at_the_question_ends_cleanly() {
    let t = project();
    let mut terminal = asked(&t, &["apply"]);
    terminal.signal(Signal::INT);
    assert_eq!(terminal.wait(), Some(130));

    let mut terminal = asked(&t, &["apply"]);
    terminal.hang_up();
    assert_eq!(terminal.wait(), Some(3));
    assert!(!t.exists("applied"));
    t.apply().never_says("lock");
}

#[test]
fn colour_is_for_terminals_that_want_it() {
    let t = project();
    let is_coloured = |invocation| {
        let mut terminal = Terminal::start(invocation, 80);
        assert_eq!(terminal.wait(), Some(0));
        terminal.raw().contains("\u{1b}[0m")
    };
    assert!(is_coloured(
        t.stack_command(&["plan"]).env_remove("NO_COLOR")
    ));
    assert!(!is_coloured(
        t.stack_command(&["plan"]).env("NO_COLOR", "1")
    ));
    assert!(!is_coloured(
        t.stack_command(&["plan", "-no-color"])
            .env_remove("NO_COLOR")
    ));
}

#[test]
fn a_variable_with_no_value_is_asked_for() {
    let t = Test::isolated();
    t.write(
        "stack.hcl",
        r#"
        variable "token" { sensitive = true }
        variable "zones" {
          type        = list(string)
          description = "Where to run."
        }
        task "mark" {
          command = ["sh", "-c", "echo $TOKEN ${var.zones[1]} > applied"]
          env     = { TOKEN = var.token }
        }"#,
    );
    let mut terminal = Terminal::start(t.stack_command(&["plan", "-input=false"]), 80);
    assert_eq!(terminal.wait(), Some(1));

    let mut terminal = Terminal::start(t.stack_command(&["apply"]), 80);
    terminal.wait_for("(it is not shown):");
    terminal.type_in("hunter2\n");
    terminal.wait_for("Where to run.");
    terminal.type_in("[\"a\", \"b\"]\n");
    terminal.wait_for("Apply this plan to the stack project?");
    terminal.type_in("yes\n");
    assert_eq!(terminal.wait(), Some(0));
    assert_eq!(t.read("applied"), "hunter2 b\n");
    assert!(!terminal.text().contains("hunter2"));
}

#[test]
fn a_plain_folder_is_asked_only_for_what_terraform_would_not_find() {
    let t = Test::isolated();
    let variables = ["in_file", "in_env", "in_flag", "missing"];
    let variables = variables.map(|name| format!("variable \"{name}\" {{}}\n"));
    t.write(
        "main.tf",
        variables.concat() + "output \"o\" { value = \"<${var.missing}>\" }",
    )
    .write("a.auto.tfvars", "in_file = 1");
    let plan = t.stack_command(&["plan", "-var", "in_flag=1"]);
    let mut terminal = Terminal::start(plan.env("TF_VAR_in_env", "1"), 80);
    terminal.wait_for("Enter a value:");
    terminal.type_in("typed\n");
    assert_eq!(terminal.wait(), Some(0));
    assert!(terminal.text().contains("<typed>") && !terminal.text().contains("var.in_"));
}

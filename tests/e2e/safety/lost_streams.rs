//! An apply outlives whoever was watching it, and says what it does about signals.

use stack_e2e::{Signal, Terminal, Test, wait_until};

const APPLY: &[&str] = &["apply", "--auto-approve", "-v"];

/// `task.slow` ignores signals, and runs until the file `go` exists.
fn project() -> Test {
    let t = Test::isolated();
    t.write("slow.sh", "#!/bin/sh\ntrap '' INT\ntouch started\nuntil [ -e go ]; do sleep 0.02; done\necho finished\n");
    t.write(
        "stack.hcl",
        r#"
task "slow" { command = ["./slow.sh"] }
task "last" {
  depends_on = [task.slow]
  command    = ["touch", "applied"]
}
"#,
    );
    t
}

#[test]
fn closed_pipes_do_not_stop_an_apply() {
    for format in ["--no-color", "--json"] {
        let t = project();
        t.write("go", "");
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = t.stack_command(APPLY).arg(format).into_command();
        let status = command
            .stdout(writer.try_clone().unwrap())
            .stderr(writer)
            .status()
            .unwrap();
        assert_eq!(status.code(), Some(0));
        assert!(t.exists("applied"));
    }
}

#[test]
fn a_lost_terminal_does_not_stop_an_apply() {
    let t = project();
    let mut terminal = Terminal::start(t.stack_command(APPLY), 80);
    terminal.wait_for("Applying: 1 running");
    wait_until("the task to start", || t.exists("started"));
    terminal.hang_up();
    t.write("go", "");
    assert_eq!(terminal.wait(), Some(0));
    assert!(t.exists("applied"));
}

#[test]
fn signals_escalate_and_the_first_gives_the_exit_code() {
    let t = project();
    let mut apply = t.stack_command(APPLY).spawn();
    apply.wait_until("the task to start", || t.exists("started"));
    apply.signal(Signal::TERM);
    apply.wait_for_output("waiting for task.slow");
    apply.signal(Signal::INT);
    apply.wait_for_output("A third signal kills them");
    assert!(apply.is_running());
    apply.signal(Signal::INT);
    apply.wait().exits(143).says("Apply interrupted");
    assert!(!t.exists("applied"));
}

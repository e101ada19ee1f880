//! After `stack` is killed, its tools finish by themselves and the next run converges.

use stack_e2e::{Signal, Test, wait_until};
use walkdir::WalkDir;

const GATE: &str = "touch started; until test -e release; do sleep 0.02; done";

fn kill_at_the_gate(t: &Test) {
    let mut apply = t.stack_command(&["apply", "--auto-approve"]).spawn();
    apply.wait_until("the gate", || t.exists("started"));
    // Until then, the next run cannot tell a tool from its daemons.
    apply.wait_until("the tool's pid to be on disk", || {
        let mut files = WalkDir::new(t.path(".stack/tmp")).into_iter().flatten();
        !files.any(|file| file.path().extension().is_some_and(|it| it == "starting"))
    });
    apply.signal_group(Signal::KILL);
    wait_until("stack to end", || !apply.is_running());
}

#[test]
fn terraform_finishes_by_itself_and_the_next_run_waits_for_it() {
    let t = Test::isolated();
    t.write(
        "main.tf",
        format!(
            r#"
resource "terraform_data" "slow" {{
  provisioner "local-exec" {{ command = "{GATE}; seq 20000; echo slow >> made" }}
}}
resource "terraform_data" "after" {{
  depends_on = [terraform_data.slow]
  provisioner "local-exec" {{ command = "echo after >> made" }}
}}"#
        ),
    );
    kill_at_the_gate(&t);
    t.forget_calls();
    let mut next = t.stack_command(&["apply", "--auto-approve"]).spawn();
    next.wait_for_output("which a killed run left running");
    assert!(t.calls().is_empty());
    t.write("release", "");
    next.wait()
        .success()
        .says("of terraform.main")
        .says("died without finishing")
        .says("ended abruptly while it was changing terraform.main");

    assert_eq!(t.read("made"), "slow\nafter\n");
    assert!(t.applies().is_empty());
    assert_eq!(
        std::fs::read_dir(t.path(".stack/tmp/default"))
            .unwrap()
            .count(),
        0
    );
}

#[test]
fn a_daemon_left_by_a_killed_runs_task_blocks_nobody() {
    let t = Test::isolated();
    t.write(
        "start.sh",
        format!("#!/bin/sh\nif ! test -e started; then sleep 600 & fi\n{GATE}\necho run >> runs\n"),
    );
    t.write("stack.hcl", r#"task "start" { command = ["./start.sh"] }"#);
    kill_at_the_gate(&t);
    t.write("release", "");
    t.apply().says("task.start");
    wait_until("the daemon", || t.processes() == ["sleep 600 "]);
    // Nobody saw how the first one ended.
    assert_eq!(t.read("runs"), "run\nrun\n");
}

#[test]
fn the_wait_for_a_killed_runs_tool_can_be_interrupted() {
    let t = Test::isolated();
    t.write(
        "stack.hcl",
        format!(r#"task "slow" {{ command = ["sh", "-c", "{GATE}"] }}"#),
    );
    kill_at_the_gate(&t);
    for _ in 0..2 {
        let mut next = t.stack_command(&["apply", "--auto-approve"]).spawn();
        next.wait_for_output("which a killed run left running");
        next.signal(Signal::INT);
        next.wait().exits(130);
    }
}

#[test]
fn a_torn_or_newer_ledger_is_refused_and_kept() {
    let t = Test::isolated();
    let path = ".stack/ledger/default.json";
    t.write("stack.hcl", r#"task "a" { command = ["true"] }"#)
        .apply();
    let ledger = t.read(path);
    for (content, advice) in [
        (ledger[..ledger.len() / 2].to_owned(), "move it away"),
        (
            ledger.replace("\"version\": 1", "\"version\": 2"),
            "upgrade `stack`",
        ),
    ] {
        t.write(path, &content);
        t.stack(&["apply", "--auto-approve"])
            .exits(1)
            .says(path)
            .says(advice);
        assert_eq!(t.read(path), content);
    }
    std::fs::remove_file(t.path(path)).unwrap();
    t.apply();
}

#[test]
fn a_full_disk_is_a_clear_error_and_keeps_the_ledger() {
    let t = Test::isolated();
    t.write("stack.hcl", r#"task "a" { command = ["touch", "one"] }"#);
    // The mount lasts only as long as the script.
    t.write(
        "scenario.sh",
        r#"set -e
mkdir .stack && mount -t tmpfs -o size=256k none .stack
"$1" apply --auto-approve
cp .stack/ledger/default.json before
cat /dev/zero > .stack/filler || true
sed -i s/one/two/ stack.hcl
"$1" apply --auto-approve 2> error && exit 9
cmp before .stack/ledger/default.json
test ! -e two
rm .stack/filler
"$1" apply --auto-approve"#,
    );
    let stack = t.stack_binary();
    t.run(
        "unshare",
        &["--mount", "sh", "scenario.sh", stack.to_str().unwrap()],
    )
    .success();
    assert!(
        t.read("error").contains("No space left"),
        "{}",
        t.read("error")
    );
    assert!(t.exists("two"));
}

//! Signals reach each tool once, and nothing is lost.

use std::process::Stdio;

use stack_e2e::{Running, Signal, Test, wait_until};

use crate::state_store::{Health, StateStore};

const COUNTER: &str = "#!/bin/sh
trap 'echo INT >> signals' INT
trap 'echo TERM >> signals' TERM
touch started
until test -e release; do sleep 0.02; done
echo still printing
touch finished
";

const TWO_TASKS: &str = r#"
task "slow" { command = ["./counter.sh"] }
task "next" {
  depends_on = [task.slow]
  command    = ["touch", "next"]
}"#;

fn start(t: &Test) -> Running {
    let mut apply = t.stack_command(&["apply", "--auto-approve"]).spawn();
    apply.wait_until("the tool", || t.exists("started"));
    apply
}

fn wait_for_signals(t: &Test, apply: &mut Running, count: usize) {
    apply.wait_until("the signal", || {
        t.exists("signals") && t.read("signals").lines().count() >= count
    });
}

fn assert_no_temporary_files(t: &Test) {
    let left: Vec<_> = std::fs::read_dir(t.path(".stack/tmp/default"))
        .unwrap()
        .collect();
    assert!(left.is_empty(), "{left:?}");
}

#[test]
fn the_first_signal_reaches_the_tool_once_and_is_waited_out() {
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let t = Test::isolated();
        t.write("stack.hcl", TWO_TASKS).write("counter.sh", COUNTER);
        let mut apply = start(&t);
        apply.signal_group(signal);
        wait_for_signals(&t, &mut apply, 1);
        t.write("release", "");
        apply.wait().exits(code);
        assert_eq!(t.read("signals"), "INT\n");
        assert!(t.exists("finished") && !t.exists("next"));
        assert_no_temporary_files(&t);

        t.apply().never_says("died");
        assert!(t.exists("next"));
    }
}

#[test]
fn the_second_is_passed_on_and_only_the_third_kills() {
    let t = Test::isolated();
    t.write("stack.hcl", TWO_TASKS).write("counter.sh", COUNTER);
    let mut apply = start(&t);
    for count in [1, 2] {
        apply.signal_group(Signal::INT);
        wait_for_signals(&t, &mut apply, count);
    }
    apply.signal_group(Signal::INT);
    apply.wait().exits(130);
    assert_eq!(t.read("signals"), "INT\nINT\n");
    wait_until("the tool to be gone", || {
        !t.processes().iter().any(|line| line.contains("counter.sh"))
    });
    assert!(!t.exists("finished"));
}

#[test]
fn terraform_is_signalled_but_not_its_children() {
    let t = Test::isolated();
    t.write("main.tf", r#"resource "terraform_data" "a" {}"#)
        .write("counter.sh", COUNTER);
    // The shell stands in for Terraform and its child for a provider. A trap runs once that ends.
    t.intercept("terraform", ENGINE_STAND_IN);
    t.intercept("tofu", ENGINE_STAND_IN);
    let mut apply = start(&t);
    apply.signal_group(Signal::INT);
    apply.wait_until("the signal", || t.exists("engine-signals"));
    t.write("release", "");
    apply.wait().exits(130);
    assert_eq!(t.read("engine-signals"), "INT\n");
    assert!(!t.exists("signals"));
}

const ENGINE_STAND_IN: &str = r#"case " $* " in *" apply "*)
  trap 'echo INT >> engine-signals' INT
  env --default-signal=INT ./counter.sh &
  until test -e finished; do sleep 0.02; done
  exit 1
esac"#;

#[test]
fn real_terraform_saves_its_state_and_the_next_run_converges() {
    let t = Test::isolated();
    t.write(
        "main.tf",
        r#"
resource "terraform_data" "done" {
  provisioner "local-exec" { command = "echo made >> made" }
}
resource "terraform_data" "slow" {
  depends_on = [terraform_data.done]
  provisioner "local-exec" { command = "touch started; until test -e release; do sleep 0.02; done" }
}"#,
    );
    let apply = start(&t);
    apply.signal_group(Signal::INT);
    apply.wait().exits(130);
    assert!(t.read("terraform.tfstate").contains("tainted"));
    assert!(!t.exists(".terraform.tfstate.lock.info"));
    assert_no_temporary_files(&t);

    t.write("release", "").apply();
    assert_eq!(t.read("made"), "made\n");
    t.stack(&["plan", "--detailed-exitcode"]).success();
}

const HELD: &str = r#"
resource "terraform_data" "held" {
  provisioner "local-exec" { command = "touch started; until test -e release; do sleep 0.02; done; seq 20000" }
}"#;

/// An apply that has had one signal, and whose engine is waiting to save its state.
fn stall_while_stopping(t: &Test, store: &StateStore) -> Running {
    t.write(
        "main.tf",
        format!("terraform {{\n{}}}{HELD}", store.backend("a")),
    );
    let mut apply = t.stack_command(&["apply", "--auto-approve", "-v"]).spawn();
    apply.wait_until("the tool", || t.exists("started"));
    store.contents().health = Health::Stalled;
    apply.signal(Signal::TERM);
    apply.wait_for_output("Interrupt received");
    apply.wait_until("the write", || store.contents().has_stalled_a_write);
    apply
}

#[test]
fn real_terraform_is_waited_for_until_its_backend_has_the_state_and_the_lock_back() {
    let t = Test::isolated();
    let store = StateStore::start(&t);
    let apply = stall_while_stopping(&t, &store);
    store.contents().health = Health::Up;
    apply.wait().exits(143).never_says("Two interrupts");
    let contents = store.contents();
    assert!(contents.states["/a"].contains("tainted") && contents.locks.is_empty());
}

#[test]
fn real_terraform_gives_up_on_the_second_signal() {
    let t = Test::isolated();
    let store = StateStore::start(&t);
    let apply = stall_while_stopping(&t, &store);
    apply.signal(Signal::INT);
    let run = apply.wait().exits(143);
    run.says("A third signal kills them").says("Two interrupts");
    store.contents().health = Health::Up;
}

#[test]
fn real_terraform_outlives_a_closed_output_and_a_hang_up() {
    let t = Test::isolated();
    t.write("main.tf", HELD);
    let script = r#"echo $$ > pid; exec "$0" apply --auto-approve -v 2>&1"#;
    let stack = t.stack_binary();
    let mut command = (t.command("sh", &["-c", script, stack.to_str().unwrap()])).into_command();
    let mut apply = command.stdout(Stdio::piped()).spawn().unwrap();
    wait_until("the tool", || t.exists("started"));
    drop(apply.stdout.take());
    t.run("sh", &["-c", "kill -HUP -$(cat pid)"]).success();
    t.write("release", "");
    assert!(apply.wait().unwrap().success());
    let state = t.read("terraform.tfstate");
    assert!(state.contains("held") && !state.contains("tainted"));
}

#[test]
fn closed_output_does_not_abort_an_apply() {
    let t = Test::isolated();
    t.write("stack.hcl", TWO_TASKS).write("counter.sh", COUNTER);
    let mut command = t
        .stack_command(&["apply", "--auto-approve", "-v"])
        .into_command();
    let mut apply = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    wait_until("the tool", || t.exists("started"));
    drop((apply.stdout.take(), apply.stderr.take()));
    t.write("release", "");
    assert!(apply.wait().unwrap().success());
    assert!(t.exists("next"));
}

#[test]
fn a_lost_terminal_does_not_abort_an_apply() {
    let t = Test::isolated();
    t.write("stack.hcl", TWO_TASKS).write("counter.sh", COUNTER);
    let apply = start(&t);
    apply.signal_group(Signal::HUP);
    t.write("release", "");
    apply.wait().success();
    assert!(t.exists("next") && !t.exists("signals"));
}

//! When a task runs, and when it does not.

use stack_e2e::Test;

fn actions(t: &Test) -> Vec<String> {
    let plan = t.plan();
    let stages = plan["stages"].as_array().unwrap().iter();
    stages
        .map(|stage| stage["action"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn a_task_runs_when_its_arguments_or_triggers_change() {
    let t = Test::isolated();
    t.write(
        "stack.hcl",
        r#"
task "seed" {
  command  = ["sh", "-c", "echo $WORD >> runs"]
  env      = { WORD = "one" }
  triggers = { schema = 1 }
  timeout  = "5m"
}"#,
    );
    assert_eq!(actions(&t), ["run"]);
    assert!(!t.exists("runs"));
    t.apply();
    t.edit("stack.hcl", "5m", "6m");
    assert_eq!(actions(&t), ["none"]);
    t.apply();
    t.edit("stack.hcl", "schema = 1", "schema = 2").apply();
    t.edit("stack.hcl", "one", "two").apply();
    assert_eq!(t.read("runs"), "one\none\ntwo\n");

    t.destroy();
    t.apply();
    assert_eq!(t.read("runs"), "one\none\ntwo\ntwo\n");
}

#[test]
fn arguments_arrive_as_they_are_written() {
    let t = Test::isolated();
    t.write(
        "a b/show.sh",
        "#!/bin/sh\nprintf '[%s]' \"$@\" > shown; cat >> shown\n",
    );
    t.write(
        "stack.hcl",
        r#"
task "show" {
  dir     = "a b"
  command = ["./show.sh", "$${x}", "$(id)", "-n", "", "it's; \"é\"\n"]
}"#,
    );
    t.stack_command(&["apply", "--auto-approve"])
        .stdin("not for the task")
        .run()
        .success();
    assert_eq!(t.read("a b/shown"), "[${x}][$(id)][-n][][it's; \"é\"\n]");
}

#[test]
fn unless_decides_by_its_exit_code() {
    let t = Test::isolated();
    t.write("code", "2").write(
        "stack.hcl",
        r#"
task "unseal" {
  unless  = ["sh", "-c", "echo cannot connect >&2; exit $(cat code)"]
  run_on  = [2]
  command = ["sh", "-c", "echo run >> runs; echo 0 > code"]
}"#,
    );
    assert_eq!(actions(&t), ["run"]);
    t.apply();
    assert_eq!(actions(&t), ["none"]);
    t.apply();
    t.write("code", "2").apply();
    t.write("code", "1");
    for args in [&["plan"][..], &["apply", "--auto-approve"]] {
        t.stack(args)
            .exits(1)
            .says("task.unseal")
            .says("exit code 1")
            .says("cannot connect");
    }
    assert_eq!(t.read("runs"), "run\nrun\n");
}

#[test]
fn unless_is_not_asked_behind_pending_changes() {
    let t = Test::isolated();
    t.write(
        "stack.hcl",
        r#"
task "first" { command = ["touch", "first"] }
task "second" {
  depends_on = [task.first]
  unless     = ["sh", "-c", "touch asked; test -e second"]
  command    = ["cp", "first", "second"]
}"#,
    );
    let plan = t.plan();
    assert_eq!(plan["stages"][1]["action"], "run");
    assert_eq!(
        plan["stages"][1]["deferred"][0]["waits_for"][0],
        "task.first"
    );
    assert!(!t.exists("asked"));
    t.apply();
    assert!(t.exists("second"));
}

#[test]
fn a_failing_task_skips_its_dependents_and_converges_once_mended() {
    let t = Test::isolated();
    t.write("migrate.sh", "#!/bin/sh\necho no such table\nexit 7\n");
    t.write(
        "stack.hcl",
        r#"
task "migrate" { command = ["./migrate.sh"] }
task "other" { command = ["touch", "other"] }
task "after" {
  depends_on = [task.migrate]
  command    = ["touch", "after"]
}"#,
    );
    let run = t.stack(&["apply", "--auto-approve"]).exits(1);
    run.says("task.migrate failed")
        .says("exit code 7")
        .says("no such table");
    assert!(t.exists("other") && !t.exists("after"));
    assert_eq!(t.files_containing(".stack/logs", "no such table").len(), 1);
    t.edit("migrate.sh", "exit 7", "exit 0").apply();
    assert!(t.exists("after"));
}

#[test]
fn going_back_after_a_failed_change_runs_the_task_again() {
    let t = Test::isolated();
    t.write(
        "stack.hcl",
        r#"task "set" { command = ["sh", "-c", "echo $0 > value; test $0 != bad", "good"] }"#,
    );
    t.apply();
    t.edit("stack.hcl", r#""good""#, r#""bad""#);
    t.stack(&["apply", "--auto-approve"]).exits(1);
    t.edit("stack.hcl", r#""bad""#, r#""good""#).apply();
    assert_eq!(t.read("value"), "good\n");
}

#[test]
fn destroy_undoes_what_was_done_in_reverse_and_once() {
    let t = Test::isolated();
    t.write(
        "stack.hcl",
        r#"
task "a" {
  command = ["true"]
  destroy = ["sh", "-c", "echo a >> undone"]
}
task "b" {
  depends_on = [task.a]
  unless     = ["test", "-e", "b"]
  command    = ["touch", "b"]
  destroy    = ["sh", "-c", "rm b && echo b >> undone"]
}"#,
    );
    t.destroy();
    assert!(!t.exists("undone"));
    t.apply();
    t.destroy();
    t.destroy();
    assert_eq!(t.read("undone"), "b\na\n");

    t.apply();
    std::fs::remove_dir_all(t.path(".stack")).unwrap();
    t.destroy();
    assert!(!t.exists("b"), "`unless` finds it without the ledger");
}

#[test]
fn before_destroy_runs_the_task_before_its_dependents_go() {
    let t = Test::isolated();
    t.write(
        "stack.hcl",
        r#"
task "unseal" {
  unless         = ["test", "-e", "unsealed"]
  command        = ["touch", "unsealed"]
  before_destroy = true
}
task "config" {
  depends_on = [task.unseal]
  command    = ["touch", "config"]
  destroy    = ["sh", "-c", "test -e unsealed && rm config"]
}"#,
    );
    t.apply();
    std::fs::remove_file(t.path("unsealed")).unwrap();
    t.destroy();
    assert!(!t.exists("config"));
}

#[test]
fn a_secret_argument_counts_as_a_change_and_is_not_stored() {
    let t = Test::isolated();
    t.write(
        "stack.hcl",
        r#"
variable "password" { sensitive = true }
task "set" {
  command = ["sh", "-c", "echo using $PASSWORD; printf %s $PASSWORD | base64"]
  env     = { PASSWORD = var.password }
}"#,
    );
    t.set_env("STACK_VAR_password", "canary-password");
    let run = t.stack(&["apply", "--auto-approve", "-v"]).success();
    run.says("using (sensitive)");
    for spelling in ["canary-password", "Y2FuYXJ5LXBhc3N3b3Jk"] {
        run.never_says(spelling);
        assert!(t.files_containing(".", spelling).is_empty());
    }
    assert_eq!(actions(&t), ["none"]);
    t.set_env("STACK_VAR_password", "another-password");
    assert_eq!(actions(&t), ["run"]);
}

#[test]
fn a_task_gets_its_cluster_in_a_private_file() {
    let t = Test::isolated();
    t.write("look.sh", "#!/bin/sh\ntest $KUBECONFIG = $KUBE_CONFIG_PATH && cp -p $KUBECONFIG seen && echo $KUBECONFIG > path\n");
    t.write(
        "stack.hcl",
        r#"
cluster "main" {
  host  = "https://127.0.0.1:6443"
  token = "first-token"
}
task "look" {
  cluster = cluster.main
  command = ["./look.sh"]
}"#,
    );
    t.apply();
    assert!(t.read("seen").contains("https://127.0.0.1:6443"));
    t.run("stat", &["-c", "mode %a", "seen"]).says("mode 600");
    assert!(!t.exists(t.read("path").trim()));
    t.edit("stack.hcl", "first-token", "renewed-token");
    assert_eq!(actions(&t), ["none"]);
}

#[test]
fn a_gigabyte_of_output_does_not_grow_our_memory() {
    let t = Test::isolated();
    t.write("flood.sh", "#!/bin/sh\nyes $(seq -s- 300) | head -c 1000000000\necho\ngrep VmHWM /proc/$PPID/status > peak\necho last words\nexit 1\n");
    t.write("stack.hcl", r#"task "flood" { command = ["./flood.sh"] }"#);
    t.stack(&["apply", "--auto-approve"])
        .exits(1)
        .says("last words");
    let kilobytes: u64 = t
        .read("peak")
        .split_whitespace()
        .nth(1)
        .unwrap()
        .parse()
        .unwrap();
    assert!(kilobytes < 100_000, "{kilobytes} kB");
}

#[test]
fn a_renamed_task_does_not_run_again() {
    let t = Test::isolated();
    let task = r#"task "old" { command = ["sh", "-c", "echo run >> runs"] }"#;
    t.write("stack.hcl", task).apply();
    let moved = "\nmoved {\nfrom = task.old\nto = task.new\n}";
    t.write("stack.hcl", task.replace("old", "new") + moved);
    assert_eq!(actions(&t), ["none"]);
    t.apply();
    assert_eq!(t.read("runs"), "run\n");
}

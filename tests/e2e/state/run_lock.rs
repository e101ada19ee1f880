//! Two clones share a ledger and its lock, in a folder or on MinIO.

use stack_e2e::{Invocation, Minio, Run, Running, Signal, Test, free_port, wait_until};

fn clones(t: &Test, ledger: &str) {
    let top = t.dir().display();
    for clone in ["a", "b"] {
        t.write(format!("{clone}/stack.hcl"), format!(r#"
stack {{
  name   = "shop"
  ledger = "{ledger}"
}}
task "slow" {{
  command = ["sh", "-c", "cd {top}; touch started; until test -e release; do sleep 0.02; done; echo run >> runs"]
}}"#));
    }
}

fn on_minio(t: &Test) {
    t.minio();
    clones(
        t,
        &format!("s3://{}/{}", Minio::BUCKET, t.unique("ledgers")),
    );
}

fn apply(t: &Test, clone: &str, lock_timeout: &str) -> Invocation {
    t.stack_command(&["apply", "--auto-approve", "--lock-timeout", lock_timeout])
        .dir(clone)
}

fn hold(t: &Test, clone: &str) -> Running {
    let mut holder = apply(t, clone, "0s").env("USER", "first-user").spawn();
    holder.wait_until("the task", || t.exists("started"));
    holder
}

fn one_waits_and_nothing_is_done_twice(t: &Test) {
    let first = hold(t, "a");
    let refused = apply(t, "b", "0s").run().exits(1);
    refused
        .says("by first-user")
        .says(&format!("pid {}", first.pid()))
        .says("that run is alive");
    let mut second = apply(t, "b", "10m").spawn();
    second.wait_for_output("for the lock held by");
    t.write("release", "");
    first.wait().success();
    second.wait().success();

    std::fs::remove_dir_all(t.path("a/.stack")).unwrap();
    apply(t, "a", "0s").run().success().never_says("died");
    assert_eq!(t.read("runs"), "run\n");
}

#[test]
fn in_a_shared_folder_one_waits_and_nothing_is_done_twice() {
    let t = Test::isolated();
    clones(&t, &format!("file://{}/ledgers", t.dir().display()));
    one_waits_and_nothing_is_done_twice(&t);
    assert!(t.read("ledgers/shop/default.json").contains("task.slow"));
}

#[test]
fn on_s3_one_waits_and_nothing_is_done_twice() {
    let t = Test::shared();
    on_minio(&t);
    one_waits_and_nothing_is_done_twice(&t);
}

#[test]
#[ignore = "full tier"]
fn on_s3_runs_that_start_together_take_turns() {
    let t = Test::shared();
    on_minio(&t);
    t.write("release", "");
    let runs = ["a", "b", "a", "b", "a", "b"].map(|clone| apply(&t, clone, "10m").spawn());
    for run in runs {
        run.wait().success();
    }
    assert_eq!(t.read("runs"), "run\n");
}

#[test]
fn on_s3_a_dead_holder_is_told_from_a_live_one() {
    let t = Test::shared();
    on_minio(&t);
    let mut holder = hold(&t, "a");
    holder.signal(Signal::KILL);
    wait_until("stack to end", || !holder.is_running());
    apply(&t, "b", "10m")
        .run()
        .exits(1)
        .says("that run is dead")
        .says("stack unlock");
    t.write("release", "");
    apply(&t, "a", "0s")
        .run()
        .success()
        .says("died without finishing");
    apply(&t, "b", "0s").run().success();
}

#[test]
fn on_s3_an_interrupt_releases_the_lock() {
    let t = Test::shared();
    on_minio(&t);
    let holder = hold(&t, "a");
    holder.signal(Signal::INT);
    holder.wait().exits(130);
    t.write("release", "");
    apply(&t, "b", "0s").run().success();
}

#[test]
#[ignore = "full tier"]
fn a_store_that_cannot_be_read_is_never_an_empty_ledger() {
    let t = Test::shared();
    on_minio(&t);
    let fails = |plan: Invocation| -> Run { plan.dir("a").run().exits(1) };
    let plan = || t.stack_command(&["plan"]);
    fails(plan().env("AWS_SECRET_ACCESS_KEY", "wrong-secret"))
        .says("credentials were refused")
        .never_says("wrong-secret");
    fails(plan().env(
        "AWS_ENDPOINT_URL",
        format!("http://127.0.0.1:{}", free_port()),
    ))
    .says("Connection refused");
    fails(
        plan()
            .env_remove("AWS_ACCESS_KEY_ID")
            .env("AWS_EC2_METADATA_DISABLED", "true"),
    )
    .says("no AWS credentials");
    clones(&t, "s3://no-such-bucket/ledgers");
    fails(plan())
        .says("the bucket does not exist")
        .says("stack.hcl");
}

#[test]
fn on_s3_unlock_clears_only_a_dead_holders_lock() {
    let t = Test::shared();
    on_minio(&t);
    let unlock = || t.stack_command(&["unlock"]).dir("b").run();
    let mut holder = hold(&t, "a");
    unlock().exits(1).says("holder is alive").says("first-user");
    holder.signal(Signal::KILL);
    wait_until("stack to end", || !holder.is_running());
    t.write("release", "");
    unlock().success().says("first-user");
    apply(&t, "b", "0s").run().success();
}

#[test]
#[ignore = "full tier"]
fn on_s3_another_machines_holder_is_judged_by_its_heartbeat() {
    let t = Test::shared();
    on_minio(&t);
    let unlock = || t.stack_command(&["unlock"]).dir("b").run();
    // With process ids of its own, it is as good as on another machine.
    let elsewhere = t.command("unshare", &["--pid", "--kill-child", "--mount-proc"]);
    let mut holder = elsewhere
        .arg(t.stack_binary())
        .arg("apply")
        .arg("--auto-approve")
        .dir("a")
        .spawn();
    holder.wait_until("the task", || t.exists("started"));
    unlock().exits(1).says("holder is alive");
    holder.signal(Signal::KILL);
    wait_until("stack to end", || !holder.is_running());
    t.write("release", "");
    apply(&t, "b", "0s").run().exits(1).says("is locked by");
    unlock().success();
    apply(&t, "b", "0s").run().success();
}

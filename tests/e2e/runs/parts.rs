//! A saved plan applied in parts, and runs on some stages that share one ledger.

use serde_json::Value;
use stack_e2e::{Minio, Run, Running, Signal, Test, wait_until};

use crate::modules::{actions, stage};

/// A task that writes its coming and going to `log`.
fn logged(name: &str, rest: &str) -> String {
    let say = |verb: &str| format!(r#"["sh", "-c", "echo {verb} $0 >> log", stage.id]"#);
    let (command, destroy) = (say("run"), say("drop"));
    format!("task \"{name}\" {{\n  command = {command}\n  destroy = {destroy}\n  {rest}\n}}\n")
}

fn part(t: &Test, name: &str) -> Run {
    t.stack(&["apply", "saved.plan", "--part", name])
}

/// What the part adds to the log.
fn done_by(t: &Test, name: &str) -> String {
    t.write("log", "");
    part(t, name).success();
    t.read("log").trim().replace('\n', ", ")
}

fn save(t: &Test) {
    t.stack(&["plan", "--out", "saved.plan"]).success();
}

#[test]
fn removals_and_moves_come_first_and_dependents_go_before_what_they_need() {
    let t = Test::isolated();
    let keyed = |keys: &str| {
        logged("a", &format!("for_each = toset({keys})"))
            + &logged(
                "b",
                &format!("for_each = toset({keys})\n  depends_on = [task.a]"),
            )
    };
    t.write(
        "stack.hcl",
        keyed(r#"["x"]"#) + &logged("old", "") + "task \"one\" { command = [\"true\"] }\n",
    );
    t.apply();
    let removed = "removed \"task\" \"old\" { destroy = false }\n";
    let moved =
        "task \"two\" { command = [\"true\"] }\nmoved {\n  from = task.one\n  to = task.two\n}\n";
    t.write("stack.hcl", keyed(r#"["y"]"#) + removed + moved);
    save(&t);
    assert_eq!(done_by(&t, "begin"), "drop b-x, drop a-x");
    assert_eq!(done_by(&t, "task.a"), "run a-y");
    assert_eq!(done_by(&t, "task.b"), "run b-y");
    part(&t, "task.two").success().says("No changes");
    assert_eq!(done_by(&t, "end"), "");
    assert_eq!(t.plan()["has_changes"], false);
    assert_eq!(done_by(&t, "task.b"), "");
}

#[test]
fn a_removal_that_waits_for_keys_is_left_to_the_end() {
    let t = Test::isolated();
    let stack = |keys: &str| {
        let source = "data \"command\" \"keys\" {\n  command = [\"echo\", jsonencode(keys(task.a))]\n  sensitive = false\n}\n";
        logged("a", &format!("for_each = toset({keys})"))
            + source
            + &logged(
                "b",
                "for_each = { for key in data.command.keys.json : \"k\" => key... }",
            )
    };
    t.write("stack.hcl", stack(r#"["x"]"#));
    t.apply();
    t.write("stack.hcl", stack(r#"["y"]"#));
    save(&t);
    assert_eq!(done_by(&t, "begin"), "");
    assert_eq!(done_by(&t, "task.a"), "run a-y");
    assert_eq!(done_by(&t, "task.b"), "");
    assert_eq!(done_by(&t, "end"), "drop a-x");
}

#[test]
fn a_part_stays_within_the_plan() {
    let t = Test::isolated();
    let guarded = |name: &str| logged(name, &format!("unless = [\"test\", \"-e\", \"{name}\"]"));
    t.write("stack.hcl", guarded("a") + &guarded("b") + &guarded("c"));
    t.write("a", "");
    t.stack(&[
        "plan",
        "--only",
        "task.a",
        "--only",
        "task.b",
        "--out",
        "saved.plan",
    ])
    .success();
    assert_eq!(done_by(&t, "task.c"), "");
    std::fs::remove_file(t.path("a")).unwrap();
    part(&t, "begin").exits(3);
    part(&t, "task.a").exits(3);
    assert_eq!(t.read("log"), "");
    assert_eq!(done_by(&t, "task.b"), "run b");

    part(&t, "task.bb")
        .exits(1)
        .says("names no stage")
        .says("task.b");
    t.stack(&["apply", "--part", "begin"]).exits(1);
    t.stack(&["plan", "--destroy", "--out", "saved.plan"])
        .success();
    part(&t, "begin").exits(1).says("not one to destroy");
}

#[test]
#[ignore = "full tier"]
fn stages_that_interleave_are_one_part_and_a_replacement_is_done_once() {
    let t = Test::isolated();
    t.write(
        "stack.hcl",
        r#"
terraform "outer" {
  source = "./outer"
  inputs = { late = terraform.inner.outputs.id }
}
terraform "inner" {
  source = "./inner"
  inputs = { early = terraform.outer.outputs.id }
}
task "after" { command = ["echo", terraform.inner.outputs.id] }
"#,
    );
    let module = |input: &str, rest: &str| {
        format!(
            "variable \"{input}\" {{}}\nresource \"terraform_data\" \"r\" {{ {rest} }}\noutput \"id\" {{ value = terraform_data.r.id }}\n"
        )
    };
    t.write(
        "outer/main.tf",
        module("late", "") + "resource \"terraform_data\" \"s\" { input = var.late }\n",
    );
    t.write("inner/main.tf", module("early", "input = var.early"));
    let workflow = t.stack(&["ci", "github", "--fan-out", "--allow-local", "--out", "-"]);
    workflow
        .success()
        .says("Apply default: terraform.outer, terraform.inner");
    for flags in [&[][..], &["--replace", "terraform.outer:terraform_data.s"]] {
        t.stack(&[&["plan", "--out", "saved.plan"], flags].concat())
            .success();
        for name in ["begin", "terraform.inner", "task.after", "end"] {
            let run = part(&t, name).success();
            assert_eq!(
                run.output().contains("1 replaced"),
                name == "terraform.inner" && !flags.is_empty()
            );
        }
    }
    assert!(
        actions(&t.plan())
            .iter()
            .all(|line| line.starts_with("none "))
    );
}

/// Three clones. `left` and `right` stand on `base`, and wait at a gate; `top` stands on `left`.
fn clones(t: &Test, ledger: &str) {
    let top = t.dir().display();
    let gated = |name: &str| {
        format!(
            "task \"{name}\" {{\n  depends_on = [task.base]\n  \
             command = [\"sh\", \"-c\", \"cd {top}; touch {name}; until test -e release; do sleep 0.02; done\"]\n}}\n"
        )
    };
    let text = format!("stack {{\n  name = \"shop\"\n  ledger = \"{ledger}\"\n}}\n")
        + &logged("base", "")
        + &gated("left")
        + &gated("right")
        + &logged("top", "depends_on = [task.left]");
    for clone in ["a", "b", "c"] {
        t.write(format!("{clone}/stack.hcl"), &text);
    }
}

fn some_runs_go_together(t: &Test, second_clone: &str, third_clone: &str) {
    let stack = |clone: &str, line: &str| {
        t.stack_command(&line.split(' ').collect::<Vec<_>>())
            .dir(clone)
    };
    let hold = |clone: &str, name: &str| -> Running {
        let mut run = stack(clone, &format!("apply --auto-approve --only task.{name}")).spawn();
        run.wait_until("the task", || t.exists(name));
        run
    };
    let third = |line: &str| stack(third_clone, line).run();
    let state = |name: &str| -> Value {
        stage(&third("status --json").success().json(), name)["state"].clone()
    };
    third("apply --auto-approve --only task.base").success();
    let (left, mut right) = (hold("a", "left"), hold(second_clone, "right"));
    for line in [
        "apply --only task.left",
        "apply --only task.top",
        "apply --only task.base",
        "destroy --only task.base",
        "apply",
    ] {
        third(&format!("{line} --auto-approve"))
            .exits(1)
            .says("is locked by `stack apply` of task.");
    }
    assert_eq!(state("task.left"), "unfinished");
    third("unlock").exits(1).says("holder is alive");

    right.signal(Signal::KILL);
    wait_until("stack to end", || !right.is_running());
    third("unlock")
        .success()
        .says("cleared the lock of `stack apply` of task.right");
    third("apply --auto-approve --only task.left")
        .exits(1)
        .says("is locked by");
    let mut top = stack(
        third_clone,
        "apply --auto-approve --only task.top --lock-timeout 10m",
    )
    .spawn();
    top.wait_for_output("for the lock held by `stack apply` of task.left");
    t.write("release", "");
    left.wait().success().never_says("ended abruptly");
    top.wait().success().never_says("ended abruptly");
    assert_eq!(
        ["task.left", "task.top", "task.right"].map(state),
        ["applied", "applied", "unfinished"]
    );
    third("apply --auto-approve")
        .success()
        .says("ended abruptly while it was changing task.right");
}

#[test]
fn in_one_checkout_runs_on_disjoint_stages_go_together() {
    let t = Test::isolated();
    clones(&t, "unused");
    t.edit("a/stack.hcl", "ledger = \"unused\"", "");
    some_runs_go_together(&t, "a", "a");
}

#[test]
fn in_a_shared_folder_runs_on_disjoint_stages_go_together() {
    let t = Test::isolated();
    clones(&t, &format!("file://{}/ledgers", t.dir().display()));
    some_runs_go_together(&t, "b", "c");
}

#[test]
fn on_s3_runs_on_disjoint_stages_go_together() {
    let t = Test::shared();
    t.minio();
    clones(
        &t,
        &format!("s3://{}/{}", Minio::BUCKET, t.unique("ledgers")),
    );
    some_runs_go_together(&t, "b", "c");
}

#[test]
#[ignore = "full tier"]
fn on_s3_twenty_runs_at_once_lose_no_record() {
    let t = Test::shared();
    t.minio();
    let top = t.dir().display();
    let mut text = format!(
        "stack {{\n  name = \"shop\"\n  ledger = \"s3://{}/{}\"\n}}\n",
        Minio::BUCKET,
        t.unique("ledgers")
    );
    for n in 0..20 {
        text += &format!(
            "task \"t{n}\" {{ command = [\"sh\", \"-c\", \"cd {top}; touch at-{n}; until test -e release; do sleep 0.2; done\"] }}\n"
        );
    }
    let start = |n| {
        t.write(format!("{n}/stack.hcl"), &text);
        let apply = t.stack_command(&["apply", "--auto-approve", "--only", &format!("task.t{n}")]);
        apply.dir(format!("{n}")).spawn()
    };
    let mut runs: Vec<Running> = (0..20).map(start).collect();
    for (n, run) in runs.iter_mut().enumerate() {
        run.wait_until("its task", || t.exists(format!("at-{n}")));
    }
    t.write("release", "");
    for run in runs {
        run.wait().success();
    }
    // Each run began with no ledger, and so with a salt of its own for the fingerprints.
    t.stack_command(&["plan", "--detailed-exitcode"])
        .dir("0")
        .run()
        .success();
}

#[test]
fn an_old_plan_undoes_no_newer_one_and_the_end_wants_every_part() {
    let t = Test::isolated();
    t.write(
        "stack.hcl",
        "variable \"v\" {}\n".to_owned() + &logged("a", "triggers = var.v"),
    );
    for (file, value) in [("saved.plan", "v=1"), ("newer.plan", "v=2")] {
        t.stack(&["plan", "--var", value, "--out", file]).success();
    }
    part(&t, "begin").success();
    part(&t, "end").exits(1).says("run `--part task.a`");
    t.stack(&["apply", "newer.plan"]).success();
    t.write("log", "");
    part(&t, "task.a")
        .exits(3)
        .says("task.a has been applied since");
    t.stack(&["apply", "saved.plan"]).exits(3);
    assert_eq!(t.read("log"), "");
}

#[test]
fn a_secret_stays_one_behind_a_stage_that_is_only_read() {
    let t = Test::isolated();
    let module = "variable \"v\" {}\nresource \"terraform_data\" \"x\" { input = var.v }\noutput \"v\" { value = terraform_data.x.output }\n";
    let stack = r#"
data "command" "s" { command = ["cat", "secret"] }
terraform "a" {
  source = "./a"
  inputs = { v = data.command.s.stdout }
}
terraform "b" {
  source = "./b"
  inputs = { v = [terraform.a.outputs.v, terraform.a.resources["terraform_data.x"].input] }
}"#;
    t.write("stack.hcl", stack).write("secret", "canarybird");
    t.write("a/main.tf", module).write("b/main.tf", module);
    save(&t);
    part(&t, "terraform.a").success();
    let alone = t.stack(&["plan", "-v", "--only", "terraform.b"]);
    for run in [alone, part(&t, "terraform.b")] {
        run.success().says("(sensitive)").never_says("canarybird");
    }
    assert!(t.files_containing(".stack", "canarybird").is_empty());
}

//! Following the local files, and what may be applied.

use stack_e2e::{Signal, Test};

use super::Watch;

#[test]
fn an_edit_plans_the_stages_that_it_touches_and_a_mistake_is_outlived() {
    let t = Test::isolated();
    t.write("b.sh", "#!/bin/sh\n").write("dev.tfvars", "n = 1");
    t.write(
        "stack.hcl",
        r#"
variable "n" {}
task "a" { command = ["echo", "a"] }
task "b" {
  depends_on = [task.a]
  command    = ["./b.sh"]
}
task "c" { command = ["echo", var.n] }"#,
    );
    let mut watch = Watch::start(&t, &["--var-file", "dev.tfvars"]);
    assert_eq!(watch.next().told(), "start: held never");

    t.write("notes.txt", "").write("dev.tfvars", "n = 2");
    let cycle = watch.next();
    assert_eq!(cycle.told(), "edit dev.tfvars: held never");
    assert_eq!(cycle.held(), ["task.c"]);
    // What it needs has not been applied, so that is planned too.
    t.write("b.sh", "#!/bin/sh\ntrue\n");
    assert_eq!(watch.next().held(), ["task.a", "task.b"]);

    t.edit("stack.hcl", "var.n", "var.m");
    assert_eq!(watch.next().told(), "edit stack.hcl: failed");
    t.edit("stack.hcl", "var.m", "var.n");
    let cycle = watch.next_that(|end| end["outcome"] != "failed");
    assert_eq!(cycle.held(), ["task.a", "task.b", "task.c"]);

    // It holds no lock while it waits.
    t.stack(&["apply", "--auto-approve", "--var", "n=2"])
        .success();
    t.edit("stack.hcl", "\"a\"]", "\"A\"]");
    assert_eq!(watch.next().held(), ["task.a", "task.b"]);
    watch.stop();
}

#[test]
fn what_a_run_writes_beside_the_source_starts_no_cycle() {
    let t = Test::isolated();
    t.write("greeting.txt", "hello").write(
        "main.tf",
        r#"
resource "local_file" "copy" {
  filename = "copy.txt"
  content  = "${file("greeting.txt")} ${timestamp()}"
}"#,
    );
    let mut watch = Watch::start(&t, &["--approve", "auto"]);
    assert_eq!(watch.next().told(), "start: applied");
    t.write("greeting.txt", "again");
    assert_eq!(watch.next().told(), "edit greeting.txt: applied");
    assert!(t.read("copy.txt").starts_with("again"));
    t.write("more.tf", "broken {");
    assert_eq!(watch.next().told(), "edit more.tf: failed");
    watch.stop();
}

#[test]
fn safe_stops_at_a_delete_that_was_deferred() {
    let t = Test::isolated();
    t.write(
        "main.tf",
        r#"
resource "terraform_data" "size" { input = 2 }
resource "terraform_data" "node" { count = terraform_data.size.output }"#,
    );
    let mut watch = Watch::start(&t, &["--approve", "safe"]);
    assert_eq!(watch.next().told(), "start: applied");
    t.edit("main.tf", "input = 2", "input = 1");
    let cycle = watch.next();
    assert_eq!(cycle.told(), "edit main.tf: held destructive");
    let refused = cycle.0.iter().find(|event| event["type"] == "unapproved");
    assert_eq!(
        refused.unwrap()["changes"][0]["address"],
        "terraform_data.node[1]"
    );
    watch.stop();
    assert!(
        t.read("terraform.tfstate")
            .replace(' ', "")
            .contains("\"index_key\":1")
    );
}

#[test]
fn a_protected_environment_is_never_applied() {
    let t = Test::isolated();
    t.write(
        "stack.hcl",
        r#"
environment "prod" { protected = true }
task "mark" { command = ["touch", "applied"] }"#,
    );
    let mut watch = t
        .stack_command(&[
            "watch",
            "-e",
            "prod",
            "--approve",
            "auto",
            "--interval",
            "50ms",
        ])
        .spawn();
    watch.wait_for_output("Not applied: the environment is protected. It is as shown above.");
    watch.signal(Signal::INT);
    let run = watch.wait().exits(130);
    assert_eq!(run.stdout.matches("Plan: 1 to run").count(), 1);
    assert!(!t.exists("applied"));
}

#[test]
fn a_signal_reaches_a_running_apply_once_and_is_waited_out() {
    let t = Test::isolated();
    t.write("stack.hcl", r#"task "slow" { command = ["./slow.sh"] }"#);
    t.write(
        "slow.sh",
        "#!/bin/sh
trap 'echo INT >> signals' INT
touch started
until test -e release; do sleep 0.02; done
touch finished",
    );
    let mut watch = Watch::start(&t, &["--approve", "auto"]).process;
    watch.wait_until("the task", || t.exists("started"));
    watch.signal(Signal::TERM);
    watch.wait_until("the signal", || t.exists("signals"));
    t.write("release", "");
    let events = watch.wait().exits(143).events();
    assert_eq!(events.last().unwrap()["outcome"], "interrupted");
    assert_eq!(t.read("signals"), "INT\n");
    assert!(t.exists("finished"));
    t.apply().never_says("abruptly");
}

#[test]
fn what_a_module_reads_outside_its_folder_or_by_pattern_counts() {
    let t = Test::isolated();
    let module = r#"
output "shared" { value = file("${path.module}/../shared/p.json") }
output "files" { value = fileset(path.module, "files/*") }
"#;
    t.write("stack.hcl", r#"terraform "a" { source = "./a" }"#)
        .write("a/main.tf", module)
        .write("a/files/one", "")
        .write("shared/p.json", "1");
    let mut watch = Watch::start(&t, &["--approve", "auto"]);
    assert_eq!(watch.next().told(), "start: applied");
    for file in ["shared/p.json", "a/files/two"] {
        t.write(file, "2");
        assert_eq!(watch.next().told(), format!("edit {file}: applied"));
    }
    watch.stop();
}

#[test]
fn what_a_script_sources_and_what_a_chart_depends_on_count() {
    let t = Test::isolated();
    t.kubernetes();
    let needs =
        "dependencies:\n- {name: library, version: 1.0.0, repository: 'file://../library'}\n";
    t.write(
        "stack.hcl",
        "helm \"a\" { chart = \"./app\" }\ntask \"b\" { command = [\"sh\", \"b.sh\"] }\n",
    )
    .write(
        "app/Chart.yaml",
        format!("apiVersion: v2\nname: app\nversion: 1.0.0\n{needs}"),
    )
    .write(
        "app/templates/all.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}",
    )
    .write(
        "library/Chart.yaml",
        "apiVersion: v2\nname: library\nversion: 1.0.0\ntype: library\n",
    )
    .write("b.sh", ". ./lib/common.sh\n")
    .write("lib/common.sh", "");
    let mut watch = Watch::start(&t, &[]);
    assert_eq!(watch.next().told(), "start: held never");
    for (file, stage) in [
        ("library/values.yaml", "helm.a"),
        ("lib/common.sh", "task.b"),
    ] {
        t.write(file, "# edited\n");
        assert_eq!(watch.next().held(), [stage]);
    }
    watch.stop();
}

#[test]
#[ignore = "full tier"]
fn a_changed_pin_plans_its_stage() {
    let t = Test::isolated();
    let commit = |text: &str| {
        t.write(
            "upstream/main.tf",
            format!("output \"a\" {{ value = {text} }}"),
        );
        let script = "cd upstream && git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm a";
        t.run("sh", &["-c", script]).success();
    };
    commit("1");
    let stage = |name| format!("terraform \"{name}\" {{ source = \"git::./upstream\" }}\n");
    t.write("stack.hcl", stage("a") + &stage("b"));
    t.stack(&["lock"]).success();
    let mut watch = Watch::start(&t, &[]);
    watch.next();
    commit("2");
    (t.stack(&["lock", "--upgrade", "--only", "terraform.b"])).success();
    let cycle = watch.next();
    assert_eq!(cycle.told(), "edit stack.lock: held never");
    assert_eq!(cycle.held(), ["terraform.b"]);
    watch.stop();
}

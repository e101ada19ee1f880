//! `--only` and `--since` choose the stages that a run acts on.

use stack_e2e::Test;

use crate::modules::*;

const TASKS: &str = r#"
task "base" { command = ["true"] }
task "app" {
  for_each   = toset(["api", "web"])
  depends_on = [task.base]
  command    = ["true"]
}
task "top" {
  depends_on = [task.app]
  command    = ["true"]
}
data "command" "unused" { command = ["touch", "read"] }
task "aside" { command = ["echo", data.command.unused.stdout] }
"#;

fn planned(t: &Test, flags: &str) -> String {
    let plan = t
        .stack(
            &["plan", "--json"]
                .into_iter()
                .chain(flags.split(' '))
                .collect::<Vec<_>>(),
        )
        .success()
        .json();
    let stages = plan["stages"].as_array().unwrap().iter();
    stages
        .map(|stage| stage["address"].as_str().unwrap())
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn only_takes_globs_instances_dependencies_and_dependents() {
    let t = Test::isolated();
    t.write("stack.hcl", TASKS);
    t.stack(&["plan", "--only", "task.top"])
        .exits(1)
        .says("is not selected, and has not been applied");
    t.stack(&["plan", "--only", "task.bse"])
        .exits(1)
        .says("did you mean `task.base`");
    assert_eq!(
        planned(&t, "--only task.app[\"w*\"] --with-dependencies"),
        "task.base task.app[\"web\"]"
    );
    t.stack(&[
        "apply",
        "--auto-approve",
        "--only",
        "task.b*",
        "--with-dependents",
    ])
    .success();
    assert!(!t.exists("read"), "data is only read for a selected stage");
    assert_eq!(planned(&t, "--only task.app[api]"), "task.app[\"api\"]");
    t.stack(&["plan", "--only", "task.app[nope]"])
        .exits(1)
        .says("matches no instance");

    for pattern in ["task.app", "task.app[api]"] {
        t.stack(&["destroy", "--auto-approve", "--only", pattern])
            .exits(1)
            .says("task.top is not selected");
    }
    t.stack(&["destroy", "--auto-approve", "--only", "task.top"])
        .success();
    t.stack(&["destroy", "--auto-approve", "--only", "task.app"])
        .success();
}

#[test]
fn only_reads_an_upstream_as_it_stands() {
    let t = Test::isolated();
    let stack = "terraform \"a\" { source = \"./a\" }\nterraform \"b\" {\n  source = \"./b\"\n  inputs = { seed = terraform.a.outputs.id }\n}\n";
    t.write("stack.hcl", stack)
        .write("a/main.tf", THING)
        .write("b/main.tf", THING);
    t.stack(&["apply", "--auto-approve", "--only", "terraform.a"])
        .success();
    t.write("a/terraform.tfvars", "seed = \"two\"")
        .stack(&["apply", "--auto-approve", "--only", "terraform.b"])
        .success();
    assert_eq!(
        attribute(&t, "a", "thing", "triggers_replace")["value"],
        "one"
    );
    assert_eq!(
        attribute(&t, "b", "thing", "triggers_replace")["value"],
        attribute(&t, "a", "thing", "id")
    );
}

#[test]
fn since_follows_blocks_modules_charts_jobspecs_and_values() {
    let t = Test::isolated();
    // With this in front of every stage, a plan defers them and needs no server.
    let stack = r#"
variable "tag" { default = "1" }
locals { size = 10 }
task "first" { command = ["true"] }
data "command" "late" {
  depends_on = [task.first]
  command    = ["true"]
}
terraform "infra" {
  source = "./infra"
  env    = { A = data.command.late.stdout }
}
task "after" {
  depends_on = [terraform.infra]
  command    = ["echo", var.tag]
}
task "sized" { command = ["echo", local.size] }
cluster "main" { kubeconfig = data.command.late.stdout }
helm "web" {
  cluster      = cluster.main
  chart        = "./chart"
  values_files = ["./values.yaml"]
}
nomad "job" {
  address = data.command.late.stdout
  file    = "./job.nomad.hcl"
}
"#;
    let job = "job \"job\" {\n  group \"g\" {\n    task \"t\" {\n      driver = \"raw_exec\"\n    }\n  }\n}\n";
    t.write("stack.hcl", stack)
        .write(
            "infra/main.tf",
            "module \"child\" {\n  source = \"../child\"\n}\n",
        )
        .write("child/main.tf", "");
    t.write(
        "chart/Chart.yaml",
        "apiVersion: v2\nname: web\nversion: 0.1.0\n",
    )
    .write("values.yaml", "")
    .write("job.nomad.hcl", job);
    commit(&t, ".");
    let since = || planned(&t, "--since HEAD --with-dependencies");
    assert_eq!(since(), "");
    for (file, text, expected) in [
        ("README.md", "text".to_owned(), ""),
        (
            "child/script.sh",
            "true".to_owned(),
            "task.first terraform.infra task.after",
        ),
        (
            "chart/templates/_helpers.tpl",
            String::new(),
            "task.first helm.web",
        ),
        ("values.yaml", "a: 1".to_owned(), "task.first helm.web"),
        ("job.nomad.hcl", format!("{job}\n"), "task.first nomad.job"),
        (
            "stack.hcl",
            stack.replace("size = 10", "size = 1"),
            "task.sized",
        ),
    ] {
        t.write(file, text);
        assert_eq!(since(), expected, "{file}");
        commit(&t, ".");
    }
    assert_eq!(planned(&t, "--since HEAD~1"), "task.sized");
    t.edit("stack.hcl", "default = \"1\"", "default = \"2\"");
    assert_eq!(since(), "task.first terraform.infra task.after");
    t.stack(&["plan", "--since", "nope"]).exits(1).says("nope");
}

#[test]
fn replace_needs_its_stage_selected_and_happens_once() {
    let t = Test::isolated();
    let stack = r#"
terraform "a" {
  source = "./a"
  gate "terraform_data.last" { depends_on = [task.between] }
}
task "between" { command = ["sh", "-c", "printf %s $0 > seen", terraform.a.outputs.id] }
"#;
    t.write("stack.hcl", stack)
        .write(
            "a/main.tf",
            format!("{THING}resource \"terraform_data\" \"last\" {{}}\n"),
        )
        .apply();
    let before = t.read("seen");
    let replace = [
        "apply",
        "--auto-approve",
        "--replace",
        "terraform.a:terraform_data.thing",
    ];
    t.stack(&[&replace[..], &["--only", "task.between"]].concat())
        .exits(1)
        .says("which is not selected");
    t.stack(&replace).success();
    assert_ne!(t.read("seen"), before);
    assert_eq!(attribute(&t, "a", "thing", "id"), t.read("seen"));
}

#[test]
fn since_compares_by_address_and_follows_file_functions() {
    let t = Test::isolated();
    let stack = r#"
locals {
  size = 1
}
task "sized" { command = ["echo", local.size] }
task "other" {
  command = ["echo", file("said.txt")]
  env = {
    size = 2
  }
}
"#;
    t.write("stack.hcl", stack).write("said.txt", "one");
    commit(&t, ".");
    let since = || t.stack(&["plan", "--since", "HEAD"]).success();
    t.edit("stack.hcl", "size = 1", "size = 2");
    since().says("task.sized").never_says("task.other");
    t.write("stack.hcl", stack).write("said.txt", "two");
    since().says("task.other").never_says("task.sized");
}

//! `stack graph`, in each format.

use crate::{Test, transcript};

#[test]
fn each_format_shows_the_same_order() {
    let t = Test::new();
    t.write(
        "stack.hcl",
        r#"
task "app" {
  for_each = toset(["api", "web"])
  command  = ["deploy", local.token]
}
locals { token = data.command.login.stdout }
data "command" "login" {
  depends_on = [task.unseal]
  command    = ["login"]
}
task "unseal" { command = ["unseal"] }
task "report" {
  depends_on = [task.app, task.unseal]
  command    = ["report"]
}
"#,
    );
    let formats = ["text", "dot", "mermaid", "json"];
    let runs = formats.map(|format| transcript::of(&t, &t.stack(&["graph", "--format", format])));
    insta::assert_snapshot!(runs.join("\n"));
}

/// Each as `stage <- others`.
fn dependencies(stack: &str, modules: &[(&str, String)], flags: &[&str]) -> Vec<String> {
    let t = Test::new();
    t.write("stack.hcl", stack);
    for (name, text) in modules {
        t.write(format!("{name}/main.tf"), text);
    }
    let args = [&["graph", "--format", "json"], flags].concat();
    let graph = t.stack(&args).success().json();
    let nodes = graph["nodes"].as_array().unwrap().iter();
    let line = |node: &serde_json::Value| format!("{} <- {}", node["address"], node["depends_on"]);
    let lines = nodes
        .filter(|node| node["depends_on"][0].is_string())
        .map(line);
    lines
        .map(|it| it.replace("terraform.", "").replace(['"', '[', ']'], ""))
        .collect()
}

fn reads(backend: &str, config: &str, more: &str) -> String {
    format!(
        "variable \"key\" {{ default = \"\" }}\ndata \"terraform_remote_state\" \"it\" {{\n\
         backend = \"{backend}\"\nconfig = {{ {config} }}\n{more}\n}}\n"
    )
}

#[test]
fn a_remote_state_of_a_stage_is_a_dependency() {
    let stack = r#"
stack { name = "shop" }
backend "s3" {
  bucket = "b"
  key    = "${stack.environment}/terraform.${stage.name}"
}
terraform "input" {
  source = "./reader"
  inputs = { key = "${stack.environment}/terraform.network" }
}
terraform "outside" {
  source = "./reader"
  inputs = { key = "elsewhere" }
}
terraform "none" { source = "./none" }
terraform "network" { source = "./network" }"#;
    let config = "bucket = \"b\", key = \"default/terraform.network\"";
    let modules = [
        ("reader", reads("s3", "bucket = \"b\", key = var.key", "")),
        ("none", reads("s3", config, "count = 0")),
        ("network", String::new()),
    ];
    assert_eq!(dependencies(stack, &modules, &[]), ["input <- network"]);
}

#[test]
fn a_local_state_is_told_apart_by_its_workspace() {
    let stack = r#"
environment "dev" {}
terraform "own" { source = "./own" }
terraform "usual" { source = "./usual" }
terraform "network" { source = "./network" }"#;
    let own = "workspace_dir = \"../network/terraform.tfstate.d\"";
    let usual = "path = \"../network/terraform.tfstate\"";
    let modules = [
        (
            "own",
            reads("local", own, "workspace = terraform.workspace"),
        ),
        ("usual", reads("local", usual, "")),
        ("network", String::new()),
    ];
    assert_eq!(
        dependencies(stack, &modules, &["-e", "dev"]),
        ["own <- network"]
    );
}

#[test]
fn stages_that_read_each_others_states_are_no_cycle() {
    let of = |name: &str| {
        reads(
            "local",
            &format!("path = \"../{name}/terraform.tfstate\""),
            "",
        )
    };
    let modules = [("a", of("b")), ("b", of("a"))];
    let stack = "terraform \"a\" {\nsource = \"./a\"\n}\nterraform \"b\" { source = \"./b\" }";
    assert_eq!(dependencies(stack, &modules, &[]), ["b <- a"]);
    let stack = stack.replace("\n}", "\ndepends_on = [terraform.b]\n}");
    assert_eq!(dependencies(&stack, &modules, &[]), ["a <- b"]);
}

//! `stack lsp` beside the real tools, and in a real editor.

use regex::Regex;
use serde_json::json;
use stack_e2e::Test;
use walkdir::WalkDir;
use xtask::editor::Editor;
use xtask::workspace_root;

const MAIN: &str = "stack.hcl";

const MODULE: &str = r#"variable "name" {
  description = "What it is called."
}
resource "terraform_data" "this" {
  triggers_replace = var.name
}
output "id" {
  value = terraform_data.this.id
}
"#;

fn edit(t: &Test) -> Editor {
    let command = t.stack_command(&["lsp"]).into_command();
    let mut editor = Editor::start(command, t.dir(), json!({})).unwrap();
    editor.open(MAIN).unwrap();
    editor
}

#[test]
fn opening_a_stack_runs_nothing_fetches_nothing_and_writes_nothing() {
    let t = Test::isolated();
    let decoy = t.decoy();
    let stack = r#"data "command" "a" { command = ["sh", "-c", "touch ran"] }
data "vault" "a" {
  address = "URL"
  path    = "secret/a"
}
policy "a" { command = ["sh", "-c", "touch ran"] }
task "a" {
  command = ["sh", "-c", "touch ran"]
  unless  = ["sh", "-c", "touch ran"]
}
terraform "local" {
  source = "./module"
  inputs = { name = data.command.a.stdout }
}
terraform "fetched" {
  source = "git::URL/a.git"
  inputs = { name = data.vault.a.data.name }
}
helm "fetched" {
  repository = "URL"
  chart      = "a"
  values     = { id = terraform.fetched.outputs.id }
}
"#;
    t.write(MAIN, stack.replace("URL", &decoy.url))
        .write("module/main.tf", MODULE);
    let files = || {
        Vec::from_iter(
            WalkDir::new(t.dir())
                .sort_by_file_name()
                .into_iter()
                .map(|it| it.unwrap().into_path()),
        )
    };
    let before = files();
    let mut editor = edit(&t);
    assert!(editor.diagnostics().unwrap()[MAIN].is_empty());
    for place in [
        "a.std|out",
        "\"lo|cal\"",
        "\"fet|ched\"",
        "{ i|d",
        "outputs.|id",
        "{ |name = data.v",
        "git::|",
    ] {
        for method in ["hover", "completion", "definition"] {
            let params = editor.at(MAIN, place).unwrap();
            editor
                .request(&format!("textDocument/{method}"), params)
                .unwrap();
        }
    }
    editor
        .rename(MAIN, "terraform \"fet|ched\"", "remote")
        .unwrap();
    assert!(editor.shut_down().unwrap().success());
    assert!(t.calls().is_empty());
    assert_eq!(files(), before);
    decoy.assert_untouched();
}

#[test]
fn a_renamed_stage_keeps_its_state() {
    let t = Test::isolated();
    t.write("module/main.tf", MODULE).write(
        MAIN,
        r#"defaults "terraform" {
  source = "./module"
  inputs = { name = stage.id }
}
terraform "keyed" {
  for_each = toset(["a b"])
}
terraform "filed" {
  backend "local" {
    path = "${stage.id}.tfstate"
  }
}
"#,
    );
    t.apply();
    let mut editor = edit(&t);
    editor.rename(MAIN, "\"|keyed\"", "one").unwrap();
    editor.rename(MAIN, "terraform \"|filed\"", "two").unwrap();
    t.stack(&["plan", "--detailed-exitcode"])
        .success()
        .never_says("rphan");
}

#[test]
#[ignore = "full tier"]
fn a_renamed_stage_keeps_its_release_and_can_be_renamed_back() {
    let t = Test::isolated();
    t.kubernetes();
    t.write("module/main.tf", MODULE).write(MAIN, r#"stack {
  name = "renames"
}
backend "local" {
  path = "${stack.environment}-${stage.id}.tfstate"
}
terraform "net" {
  for_each = toset(["eu"])
  source   = "./module"
  inputs   = { name = stage.id }
}
helm "My_App" {
  for_each  = toset(["eu"])
  manifests = [{ apiVersion = "v1", kind = "ConfigMap", metadata = { name = lower(replace(stage.id, "_", "-")) }, data = { id = terraform.net["eu"].outputs.id } }]
}
"#);
    t.apply();
    let mut editor = edit(&t);
    for renames in [
        [("terraform", "net", "vpc"), ("helm", "My_App", "web")],
        [("terraform", "vpc", "net"), ("helm", "web", "My_App")],
    ] {
        for (kind, old, new) in renames {
            editor
                .rename(MAIN, &format!("{kind} \"|{old}\""), new)
                .unwrap();
        }
        t.stack(&["plan", "--detailed-exitcode"])
            .success()
            .never_says("rphan");
        t.apply();
    }
    let releases = t.run("helm", &["list", "--output=json"]).success().json();
    assert_eq!(
        (&releases[0]["name"], &releases[0]["revision"], &releases[1]),
        (&json!("my-app-eu"), &json!("1"), &json!(null))
    );
}

#[test]
#[ignore = "full tier"]
fn neovim_works_with_the_manuals_lines_in_both_position_encodings() {
    let manual =
        std::fs::read_to_string(workspace_root().join("docs/reference/editors.md")).unwrap();
    let setup = &Regex::new(r"(?s)```lua\n(.*?)```")
        .unwrap()
        .captures(&manual)
        .unwrap()[1];
    for encoding in ["utf-8", "utf-16"] {
        let t = Test::isolated();
        t.add_program(
            "stack",
            &format!("#!/bin/sh\nexec '{}' \"$@\"\n", t.stack_binary().display()),
        );
        t.write("module/main.tf", MODULE)
            .write(MAIN, "\u{feff}terraform \"net\" {\r\n  source = \"./module\"\r\n  inputs = { /* 🚀é */ name = \"🚀${var.nope}\" }\r\n}\r\n")
            .write("test.lua", format!("{setup}\n{}", include_str!("neovim.lua")));
        let args = ["--clean", "--headless", "-l", "test.lua", encoding];
        t.run(t.neovim_program(), &args)
            .success()
            .says("all is well");
        t.stack(&["validate"]).success();
        assert!(
            t.read(MAIN)
                .contains("moved {\r\n  from = terraform.net\r\n  to   = terraform.vpc\r\n}")
        );
    }
}

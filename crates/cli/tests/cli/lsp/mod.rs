//! `stack lsp`, through the protocol.

mod diagnostics;
mod protocol;
mod questions;
mod renames;
mod secrets;

use serde_json::{Value, json};
use xtask::editor::Editor;

use crate::Test;

const MAIN: &str = "stack.hcl";

const MODULE: &str = r#"variable "cidr" {
  type        = string
  description = "The range of addresses."
}
variable "peers" {
  type    = list(object({ name = string, port = number }))
  default = []
}
output "id" {
  description = "The network's ID."
  value       = "id-${var.cidr}"
}
"#;

/// A project with a module in `net`, a chart in `app` and a jobspec.
fn project(stack: &str) -> Test {
    let t = Test::new();
    t.write("net/main.tf", MODULE)
        .write(
            "app/Chart.yaml",
            "apiVersion: v2\nname: app\nversion: 1.0.0\n",
        )
        .write(
            "app/values.yaml",
            "# How many pods.\nreplicas: 1\nimage:\n  tag: stable\n  pullPolicy: Always\n",
        )
        .write("app/templates/all.yaml", "# {{ toYaml .Values }}\n")
        .write(
            "job.nomad.hcl",
            "variable \"count\" {\n  default = 1\n}\njob \"a\" {}\n",
        )
        .write(MAIN, stack);
    t
}

fn start(t: &Test, flags: &[&str], capabilities: Value) -> Editor {
    let command = t.stack_command(&[&["lsp", "--stdio"], flags].concat());
    Editor::start(command.into_command(), t.dir(), capabilities).unwrap()
}

/// An editor with the stack file open.
fn edit(t: &Test) -> Editor {
    let mut editor = start(t, &[], json!({}));
    editor.open(MAIN).unwrap();
    editor
}

#[track_caller]
fn ask(editor: &mut Editor, method: &str, file: &str, place: &str) -> Value {
    let mut params = editor.at(file, place).unwrap();
    params["context"] = json!({ "includeDeclaration": true });
    editor
        .request(&format!("textDocument/{method}"), params)
        .unwrap()
}

#[track_caller]
fn hover(editor: &mut Editor, place: &str) -> String {
    let found = ask(editor, "hover", MAIN, place);
    found["contents"]["value"]
        .as_str()
        .unwrap_or_default()
        .to_owned()
}

/// `FILE: TEXT`, for the text in a range of that file.
#[track_caller]
fn shown(editor: &Editor, file: &str, range: &Value) -> String {
    let text = editor.text(file).unwrap();
    format!("{file}: {}", &text[editor.range_in(&text, range).unwrap()])
}

#[track_caller]
fn located(editor: &Editor, location: &Value) -> String {
    let uri = location["uri"]
        .as_str()
        .unwrap_or_else(|| panic!("no location: {location}"));
    shown(editor, &editor.file_of(uri).unwrap(), &location["range"])
}

/// What each diagnostic is shown at.
#[track_caller]
fn marked(editor: &mut Editor) -> Vec<String> {
    let all = editor.diagnostics().unwrap();
    let each = all
        .iter()
        .flat_map(|(file, all)| all.iter().map(move |it| (file, it)));
    each.map(|(file, it)| shown(editor, file, &it["range"]))
        .collect()
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

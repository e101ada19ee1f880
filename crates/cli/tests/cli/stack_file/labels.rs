//! `labels`, and selecting stages with `--label`.

use serde_json::json;

use crate::Test;

const STACK: &str = r#"
defaults "task" {
  command = ["sh", "-c", "echo +${stage.id} >> order"]
  destroy = ["sh", "-c", "echo -${stage.id} >> order"]
  labels  = ["core"]
}
task "net" {}
task "dns" {
  for_each   = toset(["a"])
  labels     = ["edge", "tier=1"]
  depends_on = [task.net]
}
task "other" { labels = [] }
"#;

fn project() -> Test {
    let t = Test::with_programs(&["sh"]);
    t.write("stack.hcl", STACK);
    t
}

#[test]
fn a_saved_plan_keeps_to_the_label_and_removes_its_instances() {
    let t = project();
    t.stack(&[
        "plan",
        "--label",
        "edge",
        "--with-dependencies",
        "--out",
        "plan",
    ])
    .success();
    t.stack(&["apply", "plan", "--label", "core"]).exits(3);
    t.stack(&["apply", "plan"]).success();
    assert_eq!(t.read("order"), "+net\n+dns-a\n");

    t.write("order", "").edit("stack.hcl", "[\"a\"]", "[\"b\"]");
    t.stack(&["apply", "--auto-approve", "--label", "tier=1"])
        .success();
    assert_eq!(t.read("order"), "-dns-a\n+dns-b\n");
    t.stack(&["destroy", "--auto-approve", "--label", "core"])
        .exits(1)
        .says("task.dns");
}

#[test]
fn a_selection_of_nothing_is_an_error() {
    let t = project();
    for command in ["plan", "drift", "unlock"] {
        t.stack(&[command, "--label", "egde"])
            .exits(1)
            .says("did you mean `edge`?");
    }
    t.stack(&["plan", "--label", "edge", "--only", "task.net"])
        .exits(1)
        .says("no stage matches `task.net` and has the label `edge`");
}

#[test]
fn the_graph_has_the_labels() {
    let graph = project().stack(&["graph", "--json"]).success().json();
    let mut nodes = graph["nodes"].as_array().unwrap().iter();
    let dns = nodes.find(|it| it["address"] == "task.dns").unwrap();
    assert_eq!(dns["labels"], json!(["edge", "tier=1"]));
}

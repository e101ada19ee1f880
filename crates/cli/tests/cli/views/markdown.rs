//! The plan as a pull-request comment.

use crate::Test;

#[test]
fn the_graph_has_an_arrow_from_each_instance() {
    let t = Test::new();
    t.write(
        "stack.hcl",
        r#"
task "a" {
  for_each = toset(["x", "y"])
  command  = ["true"]
}
task "b" {
  depends_on = [task.a]
  command    = ["true"]
}"#,
    );
    let comment = t.stack(&["plan", "--format", "markdown"]).success();
    assert!(comment.stdout.contains("  n0 --> n2\n  n1 --> n2\n```"));
}

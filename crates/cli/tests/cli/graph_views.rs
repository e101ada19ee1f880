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

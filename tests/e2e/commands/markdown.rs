//! A pull-request comment for a stack that is large. `plan_page` has a small one.

use stack_e2e::Test;

#[test]
fn a_large_plan_fits_a_comment_and_begins_with_what_is_lost() {
    let t = Test::isolated();
    let stack = r#"
variable "release" { default = 1 }
task "many" {
  for_each = toset([for n in range(var.release == 1 ? 0 : 300) : "é${n}"])
  command  = concat(["true"], [for n in range(60) : "argument-${n}-```"])
}
terraform "z" {
  source     = "./z"
  inputs     = { release = var.release }
  depends_on = [task.many]
}"#;
    let module = r#"
variable "release" {}
resource "terraform_data" "database" { triggers_replace = var.release }"#;
    t.write("stack.hcl", stack)
        .write("z/main.tf", module)
        .apply();
    let plan = t.stack(&["plan", "-v", "--format", "markdown", "--var", "release=2"]);
    let comment = plan.success().stdout;
    assert!(
        (50_000..=65_536).contains(&comment.len()),
        "{}",
        comment.len()
    );
    assert!(comment.contains("|---|\n| <code>terraform.z</code> | update | ±1 |"));
    assert!(comment.contains("| and 241 more |"));
    assert!(comment.contains("- terraform.z: terraform_data.database will be replaced"));
    let (_, first) = comment.split_once("<details><summary>").unwrap();
    assert!(first.starts_with("<code>terraform.z</code>"));
    assert_eq!(
        comment.matches("<details>").count(),
        comment.matches("```\n\n</details>").count()
    );
    assert!(comment.ends_with("shows all of it._\n"));
}

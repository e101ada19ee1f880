//! How the failure of a Terraform stage is reported.

use stack_e2e::Test;

#[test]
fn a_stage_is_credited_with_what_it_did_and_no_more() {
    let t = Test::isolated();
    t.write(
        "stack.hcl",
        r#"
terraform "half" { source = "./half" }
task "after" { command = ["echo", terraform.half.outputs.name] }
"#,
    );
    t.write(
        "half/main.tf",
        r#"
resource "terraform_data" "first" {}
resource "terraform_data" "second" {
  depends_on = [terraform_data.first]
  provisioner "local-exec" { command = "exit 1" }
}
output "name" { value = "half" }
"#,
    );
    let failed = t.stack(&["apply", "--auto-approve"]).exits(1);
    failed.says(": 1 created.");

    // The stage is first read, for its dependent, and only then destroyed.
    let progress = t.destroy().stderr;
    assert_eq!(progress.matches("[terraform.half] ✓ destroyed").count(), 1);
}

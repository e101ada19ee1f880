//! Variables and environments, from the command line down to Terraform.

use serde_json::json;
use stack_e2e::Test;

#[test]
fn a_plain_terraform_folder_takes_variables_from_both_tools() {
    let t = Test::isolated();
    t.write("terraform.tfvars", "from_tfvars = \"tfvars\"\nzones = []\n")
        .write(
            "main.tf",
            r#"
variable "from_tfvars" {}
variable "from_tf_var" {}
variable "from_stack_var" { type = number }
variable "zones" { type = list(string) }
output "all" { value = [var.from_tfvars, var.from_tf_var, var.from_stack_var, var.zones] }
"#,
        );
    t.set_env("TF_VAR_from_tf_var", "tf")
        .set_env("STACK_VAR_from_stack_var", "7");
    t.stack(&["plan", "--var", "zone=[]"])
        .exits(1)
        .says("did you mean `zones`?");
    t.stack(&["apply", "--auto-approve", "-var", r#"zones=["a", "b"]"#])
        .success();
    let outputs = t.terraform(".", &["output", "-json"]).success().json();
    assert_eq!(
        outputs["all"]["value"],
        json!(["tfvars", "tf", 7, ["a", "b"]])
    );
}

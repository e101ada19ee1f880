//! Variables and environments, from the command line down to a task.

use crate::Test;

#[test]
fn the_strongest_source_reaches_the_stage() {
    let t = Test::with_programs(&["sh"]);
    t.write("values.yaml", "from_file: file\nfrom_flag: file\nleft_over: 1\n").write(
        "stack.hcl",
        r#"
variable "from_default" { default = "default" }
variable "from_environment" { default = "default" }
variable "from_process" {}
variable "from_file" {}
variable "from_flag" {}

environment "dev-*" {
  variables = { from_environment = stack.environment, from_process = "environment" }
}

task "write" {
  command = ["sh", "-c", "printf %s \"$ALL\" > all"]
  env     = { ALL = join(" ", [var.from_default, var.from_environment, var.from_process, var.from_file, var.from_flag]) }
}
"#,
    );
    t.stack(&["plan"]).exits(1).says("no environment is chosen");
    t.set_env("STACK_ENV", "dev-ann")
        .set_env("STACK_VAR_from_file", "process");
    t.stack(&["plan"])
        .exits(1)
        .says("`var.from_flag` has no value");

    t.set_env("STACK_VAR_from_process", "process");
    t.stack(&[
        "apply",
        "--auto-approve",
        "--var",
        "from_flag=${a}, \"b\"",
        "--var-file",
        "values.yaml",
    ])
    .success()
    .says("sets `var.left_over`, which is not declared");
    assert_eq!(t.read("all"), "default dev-ann process file ${a}, \"b\"");
}

#[test]
fn a_mistake_never_shows_a_secret() {
    let t = Test::new();
    t.write(
        "broken.tfvars",
        "password = \"canary-1234\"\nother = canary\n",
    )
    .write(
        "stack.hcl",
        r#"
variable "password" {
  sensitive = true
  default   = "canary-default"
  validation {
    condition     = length(var.password) > 20
    error_message = "${var.password} is too short."
  }
}
"#,
    );
    t.stack(&["plan", "--var-file", "broken.tfvars"])
        .exits(1)
        .says("broken.tfvars:2")
        .never_says("canary");
    t.stack(&["plan"])
        .exits(1)
        .says("stack.hcl:6")
        .never_says("canary");
    t.stack(&["plan", "--var", "password=canary-1234"])
        .exits(1)
        .says("invalid value for `var.password`")
        .never_says("canary");
}

//! `stack output`.

use stack_e2e::{Engine, Test};

use crate::transcript;

#[test]
fn outputs_print_as_terraforms_do() {
    let t = Test::isolated().with_engine(Engine::Terraform);
    t.write(
        "main.tf",
        r#"
output "name" { value = "web" }
output "ports" { value = toset([443, 80]) }
output "site" { value = { host = "example.org", tls = true } }
output "token" {
  value     = "correct-horse"
  sensitive = true
}
"#,
    );
    t.apply().never_says("correct-horse");
    let lines = [
        "output",
        "output token",
        "output --raw name",
        "output --json site",
        "output --raw site",
        "output nme",
    ];
    let runs = lines.map(|line| transcript::of(&t, &t.stack(&line.split(' ').collect::<Vec<_>>())));
    insta::assert_snapshot!(runs.join("\n"));

    let theirs = t.terraform(".", &["output", "-json"]).success().json();
    assert_eq!(t.stack(&["output", "--json"]).success().json(), theirs);
}

#[test]
fn an_output_needs_the_variables_that_find_the_state_and_no_others() {
    let t = Test::isolated();
    let module = "variable \"size\" {}\noutput \"size\" { value = var.size }\n";
    t.write("disk/main.tf", module).write(
        "stack.hcl",
        r#"
stack { name = "disks" }
variable "size" { type = number }
variable "team" {}
variable "token" { sensitive = true }
backend "local" { path = "${var.team}.tfstate" }
terraform "disk" {
  source = "./disk"
  inputs = { size = var.size }
}
output "size" { value = terraform.disk.outputs.size }
"#,
    );
    let values = ["--var=size=40", "--var=team=a", "--var=token=correct-horse"];
    t.stack(&[&["apply", "--auto-approve"], &values[..]].concat())
        .success();
    t.stack(&["output", "size"])
        .exits(1)
        .says("`var.team` has no value")
        .never_says("var.size");
    t.stack(&["output", "size", "--var=team=a"])
        .success()
        .says("40");
}

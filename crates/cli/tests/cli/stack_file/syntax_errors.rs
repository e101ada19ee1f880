//! One syntax error hides nothing else, and causes nothing else.

use crate::Test;

/// `LINE message` for each thing that `validate` finds.
fn found(stack_file: &str) -> Vec<String> {
    let t = Test::new();
    t.write("app/main.tf", "variable \"size\" { type = number }\n");
    t.write("stack.hcl", stack_file);
    let report = t.stack(&["validate", "--json"]).exits(1).json();
    let line = |it: &serde_json::Value| {
        let message = it["message"].as_str().unwrap();
        let message = message.split(':').next().unwrap();
        format!("{} {message}", it["labels"][0]["line"])
    };
    let diagnostics = report["diagnostics"].as_array().unwrap();
    diagnostics.iter().map(line).collect()
}

#[test]
fn each_broken_block_is_reported_and_the_others_are_checked() {
    let text = r#"variable "region" {
  default = "eu

terraform "first" {
  source = "./app"
  inputs = { size = 1

locals {
  a = 1 +
  b = [1 2]
  c = var.region
  d = local.nothing
}

task "notes" {
  command = ["echo", <<EOT
terraform "text" {
EOT
  , terraform.first.outputs.id, local.a]
}

terraform "second" {
  source = "./app"
  inputs = { size = "large", name = var.regoin }
}
"#;
    let expected = [
        "2 invalid syntax",
        "6 invalid syntax",
        "9 invalid syntax",
        "10 invalid syntax",
        "12 `local.nothing` is not declared",
        "24 `var.regoin` is not declared",
        "24 `terraform.second` has no input `name`",
        "24 invalid input `size` for `terraform.second`",
    ];
    assert_eq!(found(text), expected);
}

#[test]
fn a_stage_is_not_blamed_for_what_broken_defaults_would_have_given_it() {
    let text = "defaults \"terraform\" {\n  source = \"./app\"\n\nterraform \"app\" {}\n";
    assert_eq!(found(text), ["1 invalid syntax"]);
}

#[test]
fn a_broken_shared_block_hides_no_mistake_that_is_independent_of_it() {
    let rest = r#"
terraform "app" {
  source = "./app"
  inputs = { size = var.nothing }
}
"#;
    for header in [
        "stack",
        "defaults \"terraform\"",
        "backend \"local\"",
        "provider \"aws\"",
        "environment \"prod\"",
    ] {
        let expected = ["1 invalid syntax", "5 `var.nothing` is not declared"];
        assert_eq!(found(&format!("{header} {{\n{rest}")), expected, "{header}");
    }
    let including = format!("stack {{\n  include = [\"more.hcl\"]\n{rest}");
    assert_eq!(found(&including), ["1 invalid syntax"]);
}

//! What `validate` and `init` know of a Nomad pack.

use crate::Test;

const VARIABLES: &str = r#"
variable "count" {
  type = number
  validation {
    condition     = var.count < 10
    error_message = "At most nine."
  }
}"#;

fn with_pack() -> Test {
    let t = Test::new();
    let metadata = "pack { name = \"shop\" }\ndependency \"redis\" { alias = \"cache\" }";
    t.write("shop/metadata.hcl", metadata)
        .write("shop/variables.hcl", VARIABLES)
        .write("shop/templates/shop.nomad.tpl", "job \"shop\" {}")
        .write("shop/deps/redis/metadata.hcl", "pack { name = \"redis\" }")
        .write("shop/deps/redis/variables.hcl", "variable \"size\" {}");
    t
}

fn stage(t: &Test, arguments: &str) {
    let text = format!("nomad \"shop\" {{\npack = \"./shop\"\n{arguments}\n}}\n");
    t.write("stack.hcl", text);
}

#[test]
fn validate_holds_the_inputs_against_the_variables() {
    let t = with_pack();
    for (inputs, words) in [
        ("count = 1", "needs a value for `cache.size`"),
        ("cuont = 1, cache = { size = 1 }", "did you mean `count`"),
        ("count = [], cache = { size = 1 }", "does not fit the type"),
        ("count = 10, cache = { size = 1 }", "At most nine."),
    ] {
        stage(&t, &format!("inputs = {{ {inputs} }}"));
        t.stack(&["validate"]).exits(1).says(words);
    }
    t.write(
        "prod.hcl",
        "# Sizes\r\ncount = 1\r\ncache.size = <<T\r\nbig\r\nT",
    );
    stage(&t, "var_files = [\"prod.hcl\"]");
    t.stack(&["validate"]).success();

    t.write("shop/templates/shop.nomad.tpl", "\n[[ .my.count ]]");
    let run = t.stack(&["validate"]).exits(1);
    run.says("v1 syntax").says("shop.nomad.tpl:2");
}

#[test]
fn init_writes_one_stage_for_a_pack_and_its_dependencies() {
    let t = with_pack();
    t.stack(&["init"]).success();
    let text = t.read("stack.hcl");
    assert!(
        text.contains("pack = \"./shop\"") && !text.contains("redis"),
        "{text}"
    );
    t.stack(&["validate"]).success();
}

#[test]
fn validate_checks_each_instance_and_the_types_of_outputs() {
    let t = with_pack();
    let inputs = "inputs = { count = each.value, cache = { size = 1 } }";
    stage(&t, &format!("for_each = {{ a = 1, b = 10 }}\n{inputs}"));
    t.stack(&["validate"]).exits(1).says("At most nine.");

    t.write("zones/main.tf", "output \"all\" { value = [\"a\"] }");
    stage(
        &t,
        &inputs.replace("each.value", "terraform.zones.outputs.all"),
    );
    let zones = "terraform \"zones\" { source = \"./zones\" }\n";
    t.write("stack.hcl", t.read("stack.hcl") + zones);
    t.stack(&["validate"])
        .exits(1)
        .says("does not fit the type");
}

//! `stack rounds` starts no tool, and the engine accepts the commands that it prints.

use stack_e2e::Test;

#[test]
fn reading_the_source_starts_no_tool_though_all_are_there() {
    let t = Test::isolated();
    t.copy_example("flagship");
    for command in ["rounds", "validate", "graph"] {
        t.stack(&[command]).success();
    }
    t.write("stack.hcl", t.read("stack.hcl") + "task \"wrong\" {}\n");
    t.stack(&["validate"]).exits(1);
    assert!(t.calls().is_empty(), "{:?}", t.calls());
}

#[test]
fn the_printed_commands_apply_the_module() {
    let t = Test::shared();
    t.write("main.tf", "module \"m\" {\n source = \"./m\"\n for_each = toset([\"it's\", \"$${x} \\\"y\\\"\"])\n}\n");
    t.write(
        "m/main.tf",
        r#"resource "terraform_data" "a" {}
        resource "terraform_data" "b" { for_each = toset([terraform_data.a.id]) }"#,
    );
    let report = t.stack(&["rounds", "--json"]).success().json();
    let commands = &report["stages"][0]["commands"];
    t.terraform(".", &["init"]).success();
    t.terraform(".", &["plan"])
        .exits(1)
        .says("Invalid for_each argument");
    for command in commands.as_array().unwrap() {
        t.run(
            "sh",
            &[
                "-c",
                &format!("{} -auto-approve", command.as_str().unwrap()),
            ],
        )
        .success();
    }
    t.terraform(".", &["plan", "-detailed-exitcode"]).success();
}

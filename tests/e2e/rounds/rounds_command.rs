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

#[test]
#[ignore = "full tier"]
fn the_note_on_a_stage_makes_the_printed_commands_apply_it() {
    let t = Test::shared();
    t.write(
        "stack.hcl",
        r#"terraform "app" {
          for_each = toset(["it's"])
          source   = "./root"
          inputs   = { name = each.key }
          generate "seed.tf" { contents = "resource \"terraform_data\" \"a\" { input = var.name }" }
        }"#,
    );
    t.write(
        "root/main.tf",
        r#"variable "name" {}
        resource "terraform_data" "b" { for_each = toset([terraform_data.a.id]) }"#,
    );
    let report = t.stack(&["rounds", "--json"]).success().json();
    let stage = &report["stages"][0];
    let note = stage["notes"][0].as_str().unwrap();
    let prefix = note.split('`').nth(1).unwrap();
    for command in stage["commands"].as_array().unwrap() {
        let command = command.as_str().unwrap();
        let script = format!("stack() {{ \"$0\" \"$@\"; }}; {prefix} {command} -auto-approve");
        t.run("sh", &["-c", &script, t.stack_binary().to_str().unwrap()])
            .success();
    }
    t.stack(&["plan", "--detailed-exitcode"]).success();
}

#[test]
fn the_printed_destroy_is_the_planned_one_and_the_engine_accepts_it() {
    let t = Test::shared();
    t.write(
        "stack.hcl",
        r#"terraform "main" {
          source = "./root"
          gate "terraform_data.app" { after = ["terraform_data.server"] }
        }"#,
    );
    t.write(
        "root/main.tf",
        r#"resource "terraform_data" "server" {}
        resource "terraform_data" "route" {}
        resource "terraform_data" "app" {}"#,
    );
    let report = t.stack(&["rounds", "--json"]).success().json();
    let stage = &report["stages"][0];
    t.apply();
    let plan = t.stack(&["plan", "--destroy", "--json"]).success().json();
    for round in 0..3 {
        let planned = &plan["stages"][0]["rounds"][round];
        assert_eq!(
            stage["destroy_rounds"][round]["targets"],
            planned["targets"]
        );
    }
    let left_after = |round: usize| {
        let command = stage["destroy_commands"][round].as_str().unwrap();
        t.run(
            "sh",
            &["-c", &format!("cd root && {command} -auto-approve")],
        )
        .success();
        t.terraform("root", &["state", "list"]).success().stdout
    };
    t.terraform("root", &["init"]).success();
    assert_eq!(
        left_after(0),
        "terraform_data.route\nterraform_data.server\n"
    );
    assert_eq!(left_after(1), "");
}

//! What policies read of the real tools' plans.

use serde_json::{Value, json};
use stack_e2e::Test;
use stack_e2e::modules::{resources, stage};

use super::{PASSWORD, chart_and_job, policy};

const TWO_ROUNDS: &str = r#"
resource "random_integer" "n" {
  min = 1
  max = 1
}
resource "terraform_data" "late" {
  count = random_integer.n.result
  input = "forbid${"den"}"
}
"#;
const MODULE: &str = "terraform \"m\" { source = \"./m\" }\n";

fn assert_hidden(run: &stack_e2e::Run, t: &Test, secrets: &[&str]) {
    for secret in secrets {
        run.never_says(secret);
        assert_eq!(
            t.files_containing(".stack", secret),
            [] as [std::path::PathBuf; 0]
        );
    }
}

#[test]
fn a_deferred_part_is_checked_in_its_round() {
    let t = Test::isolated();
    t.write("m/main.tf", TWO_ROUNDS);
    let script = "cat > seen.json; ! grep -q '\"after\":{\"input\":\"forbidden' seen.json";
    t.write("stack.hcl", MODULE.to_owned() + &policy("p", "", script));
    let plan = t.plan();
    let check = &stage(&plan, "terraform.m")["policies"][0];
    assert_eq!(check["outcome"], "passed");
    assert_eq!(check["unchecked"], json!(["terraform_data.late"]));

    t.stack(&["apply", "--auto-approve"])
        .exits(1)
        .says("refuses");
    assert_eq!(resources(&t, "m"), ["random_integer.n"]);
}

#[test]
fn a_targeted_plan_keeps_its_prior_state_whose_secrets_are_masked() {
    let t = Test::isolated();
    let kept = "resource \"random_password\" \"kept\" { length = 20 }\n";
    t.write("m/main.tf", kept)
        .write("stack.hcl", MODULE)
        .apply();
    t.write("m/main.tf", format!("{kept}{TWO_ROUNDS}"));
    t.write(
        "stack.hcl",
        MODULE.to_owned() + &policy("p", "", "tee seen.json; false"),
    );
    let run = t.stack(&["apply", "--auto-approve"]).exits(1);
    let seen: Value = serde_json::from_str(&t.read("seen.json")).unwrap();
    let before = &seen["prior_state"]["values"]["root_module"]["resources"][0];
    assert_eq!(before["address"], "random_password.kept");
    run.says("prior_state");
    let password = serde_json::to_string(&before["values"]["result"]).unwrap();
    let hash = before["values"]["bcrypt_hash"].as_str().unwrap();
    assert_hidden(&run, &t, &[password.trim_matches('"'), hash]);

    t.stack(&["destroy", "--auto-approve"]).exits(1);
    assert!(t.read("seen.json").contains(r#""actions":["delete"]"#));
    assert_eq!(resources(&t, "m"), ["random_password.kept"]);
}

#[test]
fn a_policy_costs_nothing_where_it_does_not_apply() {
    let t = Test::isolated();
    t.write("m/main.tf", TWO_ROUNDS);
    let shows = |policy: &str| {
        t.write("stack.hcl", format!("{MODULE}{policy}"))
            .forget_calls();
        t.plan();
        t.calls()
            .iter()
            .filter(|it| it.subcommand() == "show")
            .count()
    };
    let plain = shows("");
    assert_eq!(
        shows(&policy("p", r#"stages = ["helm.*"]"#, "false")),
        plain
    );
    assert!(shows(&policy("p", "", "true")) > plain);
}

#[test]
fn a_policy_reads_secrets_in_clear_and_cannot_print_them() {
    let t = Test::shared();
    let echo = policy("p", "", "tee $STACK_STAGE.seen; test $STACK_GOAL = apply");
    t.write("stack.hcl", chart_and_job(&t) + &echo);
    let (loud, encoded) = (PASSWORD.to_uppercase(), "b25seS1pbi10aGUtY2hhcnQ=");
    let run = t.stack(&["plan", "-v"]).success();
    run.says("kind: Secret").says("\"TaskGroups\"");
    assert_hidden(&run, &t, &[&loud, encoded]);
    assert!(t.read("helm.app.seen").contains(encoded));
    assert!(t.read("nomad.app.seen").contains(&loud));
    let run = t
        .stack(&["apply", "--auto-approve", "--json", "-v"])
        .success();
    assert_hidden(&run, &t, &[&loud, encoded]);
    // An uninstall and a purge send no document.
    t.destroy();
}

#[test]
#[ignore = "full tier"]
fn conftest_reads_each_kind() {
    let t = Test::shared();
    t.write("m/main.tf", TWO_ROUNDS);
    t.write(
        "policy/main.rego",
        r#"package main

deny contains "the mode is open" if input.data.mode == "open"

deny contains sprintf("%s is no longer text", [key]) if {
	some key, value in input.data
	not is_string(value)
}

deny contains "raw_exec is not allowed" if input.Job.TaskGroups[_].Tasks[_].Driver == "raw_exec"

deny contains sprintf("%s is forbidden", [change.address]) if {
	some change in input.resource_changes
	change.change.after.input == "forbidden"
}
"#,
    );
    let command = json!([t.conftest_program(), "test", "--policy", "policy", "-"]);
    let block = format!("policy \"guardrails\" {{ command = {command} }}\n");
    t.write("stack.hcl", chart_and_job(&t) + MODULE + &block);
    let run = t.stack(&["plan"]).exits(1);
    run.says("the mode is open").says("raw_exec is not allowed");
    run.says("not checked yet: terraform_data.late");
    run.never_says("no longer text").never_says("is forbidden");

    t.edit("stack.hcl", "\"open\"", "\"closed\"");
    let run = t.stack(&["apply", "--auto-approve"]).exits(1);
    run.says("terraform_data.late[0] is forbidden");
    run.never_says("refuses the plan of helm.app");
    assert_eq!(resources(&t, "m"), ["random_integer.n"]);

    t.write("policy/main.rego", "package main\ndeny contains");
    t.stack(&["plan"]).exits(1).says("rego_parse_error");
}

#[test]
#[ignore = "full tier"]
fn each_part_of_stages_that_interleave_is_checked_and_so_is_their_destroy() {
    let t = Test::isolated();
    t.write(
        "a/main.tf",
        r#"
variable "from_b" {}
resource "terraform_data" "first" { input = "forbid" }
resource "terraform_data" "last" { input = var.from_b }
output "first" { value = terraform_data.first.output }"#,
    );
    t.write(
        "b/main.tf",
        r#"
variable "from_a" {}
resource "terraform_data" "between" { input = "${var.from_a}den" }
output "word" { value = "${terraform_data.between.output}-here" }"#,
    );
    let with = |script: &str| {
        let stages = r#"
terraform "a" {
  source = "./a"
  inputs = { from_b = terraform.b.outputs.word }
}
terraform "b" {
  source = "./b"
  inputs = { from_a = terraform.a.outputs.first }
}
"#;
        t.write(
            "stack.hcl",
            stages.to_owned() + &policy("p", r#"stages = ["terraform.a"]"#, script),
        );
    };
    with("! grep -q forbidden-here");
    t.stack(&["apply", "--auto-approve"])
        .exits(1)
        .says("refuses");
    assert_eq!(resources(&t, "a"), ["terraform_data.first"]);

    with("true");
    t.apply();
    with(r#"! grep -q '"delete"\],"before":{[^}]*"input":"forbid"'"#);
    t.stack(&["destroy", "--auto-approve"])
        .exits(1)
        .says("refuses");
    assert!(resources(&t, "a").contains(&"terraform_data.first".to_owned()));
}

//! A state has one owner: a stack, an environment and a stage.

use stack_e2e::{Run, Test};

use crate::modules::*;

/// Runs the `--forget` command that an error advises.
#[track_caller]
pub fn follow_advice(t: &Test, refusal: &Run) {
    let output = refusal.output();
    let command = output
        .split('`')
        .find(|part| part.contains("--forget"))
        .expect("advice");
    let script = format!("stack() {{ \"$0\" \"$@\"; }}; {command} --auto-approve");
    t.run("sh", &["-c", &script, t.stack_binary().to_str().unwrap()])
        .success();
}

fn run(t: &Test, command: &str, environment: &str) -> Run {
    t.stack(&[command, "--auto-approve", "-e", environment])
}

#[test]
fn one_environment_never_changes_the_state_of_another_until_it_is_handed_over() {
    let t = Test::isolated();
    t.write("a/main.tf", THING).write("b/main.tf", THING).write(
        "stack.hcl",
        r#"
environment "dev" {}
environment "prod" {}
terraform "a" {
  source    = "./a"
  workspace = env("WORKSPACE", stack.environment)
  inputs    = { note = stack.environment }
}
terraform "b" { source = "./b" }"#,
    );
    let shared = "a/terraform.tfstate.d/prod";
    run(&t, "apply", "prod").success();
    let id = attribute(&t, shared, "thing", "id");

    t.set_env("WORKSPACE", "prod");
    let refusal = run(&t, "apply", "dev").exits(1);
    refusal.says("in the environment `prod`");
    run(&t, "destroy", "dev");
    assert_eq!(attribute(&t, shared, "thing", "input")["value"], "prod");

    follow_advice(&t, &refusal);
    assert_eq!(resources(&t, "b/terraform.tfstate.d/prod").len(), 1);
    run(&t, "apply", "dev").success();
    assert_eq!(attribute(&t, shared, "thing", "id"), id);
    run(&t, "apply", "prod")
        .exits(1)
        .says("in the environment `dev`");
}

#[test]
fn two_stacks_with_one_ledger_folder_do_not_share_a_state() {
    let t = Test::isolated();
    let ledgers = t.path("ledgers");
    t.write("module/main.tf", THING).write("ledgers/README", "");
    for name in ["shop", "blog"] {
        t.write(
            format!("{name}/stack.hcl"),
            format!(
                "stack {{\nname = \"{name}\"\nledger = \"file://{}\"\n}}\n\
                 terraform \"a\" {{\nsource = \"../module\"\ninputs = {{ note = \"{name}\" }}\n}}\n",
                ledgers.display()
            ),
        );
    }
    t.stack(&["-C", "shop", "apply", "--auto-approve"])
        .success();
    t.stack(&["-C", "blog", "apply", "--auto-approve"])
        .exits(1)
        .says("of the stack `shop`");
    t.stack(&["-C", "blog", "destroy", "--auto-approve"]);
    assert_eq!(attribute(&t, "module", "thing", "input")["value"], "shop");
}

#[test]
fn a_state_that_plain_terraform_made_is_adopted_as_it_is() {
    let t = Test::isolated();
    t.write("a/main.tf", THING)
        .write("stack.hcl", r#"terraform "a" { source = "./a" }"#);
    t.terraform("a", &["init"]).success();
    t.terraform("a", &["apply", "-auto-approve"]).success();
    let state = t.read("a/terraform.tfstate");
    t.apply().says("No changes");
    assert_eq!(t.read("a/terraform.tfstate"), state);
}

#[test]
fn two_stacks_of_one_checkout_do_not_share_a_modules_state() {
    for is_in_git in [false, true] {
        let t = Test::isolated();
        t.write("module/main.tf", THING);
        t.write(
            "prod/stack.hcl",
            r#"terraform "a" { source = "../module" }"#,
        )
        .write(
            "dev/eu/stack.hcl",
            r#"terraform "a" { source = "../../module" }"#,
        );
        if is_in_git {
            commit(&t, ".");
        }
        t.stack(&["-C", "prod", "apply", "--auto-approve"])
            .success();
        t.stack(&["-C", "dev/eu", "apply", "--auto-approve"])
            .exits(1)
            .says("of the stack `../../prod`");
        t.stack(&["-C", "dev/eu", "destroy", "--auto-approve"])
            .says("and stays");
        assert_eq!(resources(&t, "module").len(), 1);
    }
}

#[test]
fn a_state_is_owned_from_a_first_apply_that_failed_and_under_any_name() {
    let t = Test::isolated();
    let broken = "resource \"terraform_data\" \"broken\" {\ndepends_on = [terraform_data.thing]\nprovisioner \"local-exec\" { command = \"false\" }\n}\n";
    t.write("a/main.tf", format!("{THING}{broken}"))
        .write("prod/.keep", "")
        .write(
            "stack.hcl",
            r#"
environment "dev" {}
environment "prod" {}
terraform "a" {
  source = "./a"
  inputs = { note = stack.environment }
  backend "local" { path = "${stack.environment}/terraform.tfstate" }
}"#,
        );
    std::os::unix::fs::symlink("prod", t.path("dev")).unwrap();
    run(&t, "apply", "prod").exits(1);
    run(&t, "apply", "dev")
        .exits(1)
        .says("in the environment `prod`");
}

/// A stage that has the same state in every environment, in a way that no check can foresee.
const SHARED_STATE: &str = r#"
terraform "a" {
  source    = "./a"
  workspace = env("WORKSPACE", "default")
  inputs    = { note = stack.environment }
}
"#;

fn applied_in_default() -> Test {
    let t = Test::isolated();
    t.write("a/main.tf", THING)
        .write("stack.hcl", SHARED_STATE)
        .apply();
    t
}

fn note(t: &Test) -> serde_json::Value {
    attribute(t, "a", "thing", "input")["value"].clone()
}

#[test]
fn an_environment_that_is_not_declared_any_more_keeps_what_it_recorded() {
    let t = applied_in_default();
    t.write(
        "stack.hcl",
        format!("{SHARED_STATE}environment \"dev\" {{}}"),
    );
    run(&t, "apply", "dev")
        .exits(1)
        .says("which no stack file here declares")
        .says("rename its ledger .stack/ledger/default.json to .stack/ledger/dev.json");
    run(&t, "destroy", "dev").says("and stays");
    assert_eq!(note(&t), "default");

    let ledger = |name| t.path(format!(".stack/ledger/{name}.json"));
    std::fs::rename(ledger("default"), ledger("dev")).unwrap();
    run(&t, "apply", "dev").success();
    assert_eq!(note(&t), "dev");
}

#[test]
fn a_stack_file_that_is_renamed_keeps_its_states_in_their_environment() {
    let t = applied_in_default();
    std::fs::rename(t.path("stack.hcl"), t.path("main.hcl")).unwrap();
    let apply = |environment| {
        t.stack(&[
            "apply",
            "--auto-approve",
            "-f",
            "main.hcl",
            "-e",
            environment,
        ])
    };
    apply("dev").exits(1).says("in the environment `default`");
    apply("default").success().says("No changes");
}

#[test]
fn an_environment_keeps_its_state_while_its_ledger_has_yet_to_be_shared() {
    let t = applied_in_default();
    let shared = "stack {\nname = \"shop\"\nledger = \"file://${stack.root}/ledgers\"\n}";
    t.write("stack.hcl", format!("{SHARED_STATE}{shared}"));
    let refusal = run(&t, "apply", "dev").exits(1);
    refusal.says("in the environment `default`");
    follow_advice(&t, &refusal);
    run(&t, "apply", "dev").success();
    assert_eq!(note(&t), "dev");
}

#[test]
fn a_state_is_handed_over_by_the_advice_after_its_stage_was_renamed() {
    for moved in ["", "moved {\nfrom = terraform.a\nto = terraform.b\n}"] {
        let t = applied_in_default();
        t.write("stack.hcl", SHARED_STATE.replace("\"a\"", "\"b\"") + moved);
        follow_advice(&t, &run(&t, "apply", "dev").exits(1));
        assert_eq!(note(&t), "default");
        run(&t, "apply", "dev").success();
    }
}

#[test]
fn a_stack_file_of_another_name_in_another_folder_owns_its_state() {
    let t = Test::isolated();
    let stack = r#"terraform "a" { source = "../a" }"#;
    t.write("a/main.tf", THING)
        .write("prod/prod.hcl", stack)
        .write("dev/dev.hcl", stack);
    let apply = |file| t.stack(&["apply", "--auto-approve", "-f", file]);
    apply("prod/prod.hcl").success();
    apply("dev/dev.hcl")
        .exits(1)
        .says("`stack destroy -f prod.hcl --only terraform.a --forget terraform.a` in that stack");
}

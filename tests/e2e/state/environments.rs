//! Environments and instances each get a state of their own.

use stack_e2e::Test;

use crate::modules::*;

const STACK: &str = r#"
environment "dev-*" {}
environment "prod" { protected = true }
terraform "app" {
  for_each = toset(["a", "b/../c"])
  source   = "./app"
  inputs   = { note = "${stack.environment} ${each.key}" }
}
"#;

#[test]
fn two_environments_and_their_instances_run_at_once_in_one_folder() {
    let t = Test::isolated();
    // No apply ends before all four have begun.
    let meeting = "resource \"terraform_data\" \"meeting\" {\n  provisioner \"local-exec\" {\n    \
                   command = \"touch ../met/${terraform.workspace}; until [ $(ls ../met | wc -l) = 4 ]; do sleep 0.05; done\"\n  }\n}\n";
    t.write("stack.hcl", STACK)
        .write("app/main.tf", format!("{THING}{meeting}"))
        .write("met/.keep", "");
    let runs = ["dev-kim", "dev-lee"].map(|name| {
        t.stack_command(&["apply", "--auto-approve", "-e", name])
            .spawn()
    });
    for run in runs {
        run.wait().success();
    }
    for (workspace, note) in [
        ("dev-kim-app-a", "dev-kim a"),
        ("dev-lee-app-b.2F.2E.2E.2Fc", "dev-lee b/../c"),
    ] {
        assert_eq!(
            attribute(
                &t,
                &format!("app/terraform.tfstate.d/{workspace}"),
                "thing",
                "input"
            )["value"],
            note
        );
    }
    t.stack(&["destroy", "--auto-approve", "-e", "dev-kim"])
        .success();
    t.stack(&["plan", "--detailed-exitcode", "-e", "dev-lee"])
        .success();
}

#[test]
fn a_protected_environment_needs_more_than_auto_approve() {
    let t = Test::isolated();
    t.write("stack.hcl", "environment \"prod\" { protected = true }\ntask \"t\" { command = [\"touch\", \"ran\"] }\n");
    t.stack(&["apply", "--auto-approve"]).exits(1).says("prod");
    t.stack(&["apply", "--auto-approve", "-e", "prod"])
        .exits(3)
        .says("protected");
    assert!(!t.exists("ran"));
    t.stack(&["plan", "-e", "prod", "--out", "plan"]).success();
    t.stack(&["apply", "plan"]).success();
    assert!(t.exists("ran"));
}

#[test]
fn inherited_terraform_variables_redirect_nothing() {
    let t = Test::isolated();
    t.write("stack.hcl", "terraform \"app\" { source = \"./app\" }")
        .write("app/main.tf", THING);
    t.set_env("TF_WORKSPACE", "other")
        .set_env("TF_CLI_ARGS_plan", "-destroy")
        .set_env("TF_DATA_DIR", "elsewhere");
    t.apply().says("TF_WORKSPACE");
    assert_eq!(resources(&t, "app"), ["terraform_data.thing"]);
}

#[test]
fn two_stack_files_in_a_folder_have_a_ledger_each() {
    let t = Test::isolated();
    for key in ["one", "two"] {
        let file = format!("{key}.hcl");
        let task = format!(
            "task \"app\" {{\n  for_each = toset([{key:?}])\n  command = [\"touch\", each.key]\n  destroy = [\"rm\", each.key]\n}}\n"
        );
        t.write(&file, task)
            .stack(&["apply", "--auto-approve", "-f", &file])
            .success();
    }
    assert!(t.exists("one") && t.exists("two"));
}

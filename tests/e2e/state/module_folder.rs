//! Commands in a folder of `.tf` files, with no stack file of its own.

use stack_e2e::{Run, Test};

use crate::modules::*;

fn run(t: &Test, words: &str) -> Run {
    t.stack(&Vec::from_iter(words.split(' ').chain(["--auto-approve"])))
}

#[test]
fn an_environment_has_its_own_state_whatever_workspace_is_selected() {
    let t = Test::isolated();
    t.write("main.tf", THING);
    run(&t, "apply -e prod --var note=prod").success();
    t.terraform(".", &["workspace", "select", "prod"]).success();
    run(&t, "apply -e dev --var note=dev").success();
    t.set_env("TF_WORKSPACE", "prod");
    run(&t, "destroy -e dev").success();
    assert!(resources(&t, "terraform.tfstate.d/dev").is_empty());
    run(&t, "destroy").says("belongs to terraform.main in the environment `prod`");
    run(&t, "destroy -e default")
        .exits(1)
        .says("the workspace `prod` is selected");
    assert_eq!(
        attribute(&t, "terraform.tfstate.d/prod", "thing", "input")["value"],
        "prod"
    );
}

#[test]
fn an_environment_is_refused_where_it_may_mean_the_resources_that_are_there() {
    let t = Test::isolated();
    t.write("main.tf", THING);
    t.terraform(".", &["init"]).success();
    t.terraform(".", &["apply", "-auto-approve"]).success();
    run(&t, "apply -e prod").exits(1).says("workspace new prod");
    assert!(!t.exists("terraform.tfstate.d/prod"));
}

#[test]
fn what_an_environment_has_recorded_stays_its_own() {
    let t = Test::isolated();
    t.write("main.tf", THING);
    run(&t, "apply").success();
    // As earlier releases left it: `-e prod` on the folder's usual state.
    std::fs::rename(
        t.path(".stack/ledger/default.json"),
        t.path(".stack/ledger/prod.json"),
    )
    .unwrap();
    run(&t, "apply -e prod").success().says("No changes");
    run(&t, "apply -e dev").success();
    run(&t, "destroy -e dev").success();
    assert_eq!(resources(&t, ".").len(), 1);
    assert!(!t.exists("terraform.tfstate.d/prod"));
}

#[test]
fn the_guards_of_a_stack_hold_in_its_modules_folder() {
    for (folder, stack) in [
        (
            ".",
            "terraform \"db\" {\nsource = \"./${local.dir}\"\nprevent_destroy = true\n}\n",
        ),
        (
            "live",
            "terraform \"db\" {\nsource = \"../${local.dir}\"\nprevent_destroy = true\n}\n",
        ),
    ] {
        let t = Test::isolated();
        t.write("db/main.tf", THING).write(
            format!("{folder}/stack.hcl"),
            format!("locals {{ dir = \"db\" }}\n{stack}"),
        );
        run(&t, &format!("-C {folder} apply")).success();
        run(&t, "-C db destroy").exits(1).says("`prevent_destroy`");
        t.stack(&["-C", "db", "init"]).success();
        run(&t, "-C db destroy");
        assert_eq!(resources(&t, "db").len(), 1);
    }
}

#[test]
fn the_guards_hold_in_a_fresh_clone_whatever_the_stack_file_is_called() {
    let t = Test::isolated();
    t.write("db/main.tf", THING).write(
        "other/terragrunt.hcl",
        "prevent_destroy = true\nterraform { source = \"../db\" }",
    );
    commit(&t, ".");
    run(&t, "-C db apply").success();
    let guarded = |source| {
        format!("terraform \"db\" {{\nsource = \"{source}\"\nprevent_destroy = true\n}}\n")
    };
    for (file, source) in [("infra.hcl", "./db"), ("live/stack.hcl", "../db")] {
        t.write(file, guarded(source));
        run(&t, "-C db destroy")
            .exits(1)
            .says("`prevent_destroy`")
            .says(file);
        t.write(file, "");
    }
    // This stack's only copy is in another workspace, which its part alone does not tell.
    t.write("live/part.hcl", guarded("../db")).write(
        "live/stack.hcl",
        "stack { include = [\"part.hcl\"] }\nenvironment \"prod\" {}\n",
    );
    run(&t, "-C db destroy").success().says("1 deleted");
}

#[test]
fn a_protected_environment_needs_its_approval_in_the_modules_folder_too() {
    let t = Test::isolated();
    t.write("db/main.tf", THING).write(
        "stack.hcl",
        "environment \"prod\" { protected = true }\nenvironment \"dev\" {}\nterraform \"db\" { source = \"./db\" }\n",
    );
    t.stack(&["plan", "-e", "prod", "--out", "plan"]).success();
    t.stack(&["apply", "plan"]).success();
    run(&t, "-C db destroy -e prod")
        .exits(3)
        .says("`prod` is protected");
    t.set_env("TF_WORKSPACE", "prod");
    run(&t, "-C db destroy")
        .exits(3)
        .says("`prod` is protected");
    assert_eq!(resources(&t, "db/terraform.tfstate.d/prod").len(), 1);
}

#[test]
fn a_command_does_the_same_after_init() {
    let t = Test::isolated();
    t.write("main.tf", THING)
        .write("prod.tfvars", "note = \"from a file\"\n");
    t.set_env("TF_WORKSPACE", "blue");
    let commands = [
        "apply -var-file=prod.tfvars -var seed=two",
        "apply -e dev --var note=dev",
    ];
    for command in commands {
        run(&t, command).success();
    }
    t.stack(&["init"]).success();
    for command in commands {
        run(&t, command).success().says("No changes");
    }
    assert_eq!(
        attribute(&t, "terraform.tfstate.d/blue", "thing", "input")["value"],
        "from a file"
    );
}

#[test]
fn a_guard_holds_whatever_variables_and_keys_the_stack_was_applied_with() {
    for (arguments, workspace) in [
        ("workspace = var.name\nprevent_destroy = true", "x"),
        ("prevent_destroy = var.name == \"x\"", "default"),
        (
            "for_each = toset([var.name])\nprevent_destroy = true",
            "default-db-x",
        ),
    ] {
        let t = Test::isolated();
        t.write("db/main.tf", THING).write(
            "stack.hcl",
            format!("variable \"name\" {{ default = \"a\" }}\nterraform \"db\" {{\nsource = \"./db\"\n{arguments}\n}}\n"),
        );
        run(&t, "apply --var name=x").success();
        t.set_env("TF_WORKSPACE", workspace);
        run(&t, "-C db destroy").exits(1).says("`prevent_destroy`");
    }
}

#[test]
fn a_saved_plan_keeps_its_environment() {
    let t = Test::isolated();
    t.write("main.tf", THING)
        .stack(&["plan", "-e", "prod", "--out", "plan"])
        .success();
    t.stack(&["apply", "plan"]).success();
    assert_eq!(resources(&t, "terraform.tfstate.d/prod").len(), 1);
}

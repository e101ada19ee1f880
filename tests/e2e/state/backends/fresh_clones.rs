//! With state and ledger in a bucket, a fresh clone starts a tool only for the stages that it plans.

use stack_e2e::{Run, Test};

use super::direct_reads::calls;
use crate::modules::*;

const STAGES: &str = r#"
terraform "base" { source = "./base" }
terraform "left" {
  source = "./left"
  inputs = { seed = terraform.base.outputs.id }
}
terraform "right" {
  source = "./right"
  inputs = { seed = terraform.base.outputs.id }
}
"#;

const RANDOM: &str = "resource \"random_id\" \"more\" { byte_length = 4 }\n";
const CHANGED: [&str; 3] = ["plan", "--changed", "--detailed-exitcode"];

/// Writes the repository `origin`, whose modules have `extra`.
fn write_origin(t: &Test, extra: &str) {
    let (name, backend) = (t.unique("clones"), super::s3(t, "${stage.id}"));
    let stack = format!("stack {{\nname = \"{name}\"\nledger = \"s3://state/{name}\"\n}}");
    t.write("origin/stack.hcl", format!("{stack}\n{backend}\n{STAGES}"));
    t.write("origin/.gitignore", ".terraform/\n");
    for module in ["base", "left", "right"] {
        t.write(format!("origin/{module}/main.tf"), [THING, extra].concat());
    }
}

fn stack_in(t: &Test, dir: &str, args: &[&str]) -> Run {
    t.forget_calls();
    let home = t.path(format!("home-of-{dir}"));
    let command = t.stack_command(args).env("HOME", home);
    command.env_remove("XDG_CACHE_HOME").dir(dir).run()
}

fn clone(t: &Test, name: &str) {
    t.run("git", &["clone", "-q", "origin", name]).success();
}

#[test]
fn only_the_stages_that_are_planned_start_a_tool() {
    let t = Test::shared();
    if !t.has_s3_locking() {
        return;
    }
    write_origin(&t, "");
    commit(&t, "origin");
    stack_in(&t, "origin", &["apply", "--auto-approve"]).success();
    let id = ["output", "--raw", "terraform.right.outputs.id"];
    let applied = stack_in(&t, "origin", &id).success().stdout;

    clone(&t, "clone");
    assert_eq!(stack_in(&t, "clone", &id).success().stdout, applied);
    assert_eq!(calls(&t), [""; 0]);
    stack_in(&t, "clone", &CHANGED).success();
    assert_eq!(calls(&t), ["version"]);
    assert!(!t.exists("clone/base/.terraform"));

    t.edit("clone/left/main.tf", "\"\"", "\"edited\"");
    stack_in(&t, "clone", &CHANGED).exits(2).says("1 to update");
    assert_eq!(calls(&t), ["init left", "init", "plan left"]);
    stack_in(&t, "clone", &["plan", "--only", "terraform.right"]).success();
    assert_eq!(calls(&t), ["version", "init right", "init", "plan right"]);
}

/// However its providers are pinned, and though its child modules are not installed.
#[test]
#[ignore = "full tier"]
fn a_clone_has_the_fingerprints_of_the_checkout_that_applied() {
    for has_stack_lock in [true, false] {
        let t = Test::shared();
        if !t.has_s3_locking() {
            return;
        }
        commit(t.write("library/main.tf", THING), "library");
        t.run("git", &["-C", "library", "tag", "v1.0.0"]).success();
        let source = format!("git::file://{}?ref=v1.0.0", t.path("library").display());
        write_origin(
            &t,
            &format!("{RANDOM}module \"m\" {{ source = \"{source}\" }}\n"),
        );
        if has_stack_lock {
            t.write("origin/.gitignore", ".terraform*\n");
            stack_in(&t, "origin", &["lock"]).success();
        } else {
            // As from another platform: `init` adds a checksum.
            let host = match t.engine().program() {
                "tofu" => "registry.opentofu.org",
                _ => "registry.terraform.io",
            };
            let pin =
                format!("provider \"{host}/hashicorp/random\" {{\n  version = \"3.9.0\"\n}}\n");
            let header = format!(
                "# This file is maintained automatically by \"{} init\".\n# Manual edits may be lost in future updates.\n\n",
                t.engine().program()
            );
            for module in ["base", "left", "right"] {
                t.write(
                    format!("origin/{module}/.terraform.lock.hcl"),
                    [&*header, &pin].concat(),
                );
            }
        }
        commit(&t, "origin");
        stack_in(&t, "origin", &["apply", "--auto-approve"]).success();
        assert!(t.read("origin/base/.terraform.lock.hcl").contains("h1:"));

        clone(&t, "clone");
        stack_in(&t, "clone", &CHANGED).success();
        assert_eq!(calls(&t), ["version"], "{has_stack_lock}");
    }
}

#[test]
#[ignore = "full tier"]
fn a_secret_in_a_child_module_that_is_not_installed_stays_hidden() {
    let t = Test::shared();
    if !t.has_s3_locking() {
        return;
    }
    commit(t.write("library/main.tf", THING), "library");
    let source = format!("git::file://{}", t.path("library").display());
    write_origin(&t, "");
    let base = format!(
        "{THING}variable \"word\" {{}}\nmodule \"m\" {{\nsource = \"{source}\"\nnote = var.word\n}}\n"
    );
    t.write("origin/base/main.tf", base).edit(
        "origin/stack.hcl",
        "{ source = \"./base\" }",
        "{\nsource = \"./base\"\ninputs = { word = sensitive(\"hunter2-hunter2\") }\n}",
    );
    commit(&t, "origin");
    stack_in(&t, "origin", &["apply", "--auto-approve"]).success();

    clone(&t, "clone");
    let input = "resources[\"module.m.terraform_data.thing\"].input";
    let stack = t.read("clone/stack.hcl").replace("outputs.id", input);
    t.write("clone/stack.hcl", stack);
    stack_in(&t, "clone", &["plan", "--only", "terraform.left"])
        .success()
        .says("sensitive")
        .never_says("hunter2");
}

#[test]
#[ignore = "full tier"]
fn a_clone_plans_a_stage_whose_child_module_may_have_moved() {
    let t = Test::shared();
    if !t.has_s3_locking() {
        return;
    }
    commit(t.write("library/main.tf", THING), "library");
    let source = format!("git::file://{}", t.path("library").display());
    write_origin(&t, &format!("module \"m\" {{ source = \"{source}\" }}\n"));
    commit(&t, "origin");
    stack_in(&t, "origin", &["apply", "--auto-approve"]).success();
    stack_in(&t, "origin", &CHANGED).success().says("skipped");

    let more = "resource \"terraform_data\" \"more\" {}\n";
    commit(t.write("library/more.tf", more), "library");
    clone(&t, "clone");
    stack_in(&t, "clone", &CHANGED).exits(2).says("3 to create");
}

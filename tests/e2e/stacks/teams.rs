//! `stacks/examples/teams`, on S3 state and an S3 ledger, driven from two clones.

use serde_json::Value;
use stack_e2e::{Invocation, Test};

use crate::modules::*;

fn clones() -> Option<Test> {
    let t = Test::shared();
    if !t.has_s3_locking() {
        return None;
    }
    t.set_env("STACK_VAR_s3_endpoint", &t.minio().url);
    t.copy("../../stacks/examples/teams", "a");
    t.edit(
        "a/stack.hcl",
        "\"shop\"",
        &format!("{:?}", t.unique("shop")),
    );
    commit(&t, "a");
    t.run("git", &["clone", "-q", "a", "b"]).success();
    Some(t)
}

fn stack(t: &Test, clone: &str, line: &str) -> Invocation {
    t.stack_command(&line.split(' ').collect::<Vec<_>>())
        .dir(clone)
}

fn json(t: &Test, clone: &str, line: &str) -> Value {
    stack(t, clone, &format!("{line} --json"))
        .run()
        .success()
        .json()
}

#[test]
fn prod_is_planned_in_one_clone_and_applied_in_the_other() {
    let Some(t) = clones() else { return };
    stack(&t, "a", "plan -e prod --out ../prod.plan")
        .run()
        .success();
    stack(&t, "b", "apply ../prod.plan").run().success();

    let status = json(&t, "a", "status -e prod");
    let head = t
        .run("git", &["-C", "b", "rev-parse", "HEAD"])
        .success()
        .stdout;
    assert_eq!(status["stages"].as_array().unwrap().len(), 3);
    assert_eq!(
        stage(&status, "terraform.service[\"web\"]")["state"],
        "applied"
    );
    assert_eq!(stage(&status, "terraform.network")["commit"], head.trim());
    stack(&t, "a", "status -e prod")
        .run()
        .success()
        .says(&head[..10]);
    assert_eq!(
        t.run("git", &["-C", "b", "status", "--short"])
            .success()
            .stdout,
        ""
    );
}

#[test]
#[ignore = "full tier"]
fn two_applies_a_rename_a_removal_and_a_lost_working_folder() {
    let Some(t) = clones() else { return };
    let apply = "apply -e dev-kim --auto-approve --lock-timeout 10m";
    let wait_once = format!(
        "[ \"$1\" = apply ] && mkdir '{0}/held' 2>/dev/null && cat '{0}/gate'; :",
        t.dir().display()
    );
    t.run("mkfifo", &["gate"]).success();
    t.intercept(t.engine().program(), &wait_once);
    let mut first = stack(&t, "a", apply).spawn();
    first.wait_until("the first apply", || t.exists("held"));
    let mut second = stack(&t, "b", apply).spawn();
    second.wait_for_output("for the lock held by");
    t.run("sh", &["-c", ": > gate"]).success();
    first.wait().success();
    second.wait().success().says("No changes");
    assert_eq!(t.applies().len(), 2);
    let services = json(&t, "b", "output -e dev-kim services");

    std::fs::remove_dir_all(t.path("a/.stack")).unwrap();
    let pin = "backend \"s3\" {\n    bucket = \"state\"\n    key = \"${stack.name}/${stack.environment}/network.tfstate\"\n    \
               endpoints = { s3 = var.s3_endpoint }\n    use_path_style = true\n    skip_credentials_validation = true\n    \
               skip_requesting_account_id = true\n    skip_s3_checksum = true\n  }\n  source";
    let renamed = t
        .read("a/stack.hcl")
        .replace("terraform.network", "terraform.vpc")
        .replace("terraform \"network\"", "terraform \"vpc\"");
    t.write(
        "a/stack.hcl",
        renamed + "moved {\n  from = terraform.network\n  to = terraform.vpc\n}\n",
    );
    stack(&t, "a", "plan -e dev-kim")
        .run()
        .exits(1)
        .says("--migrate-state");
    t.edit(
        "a/stack.hcl",
        "terraform \"vpc\" {\n  source",
        &format!("terraform \"vpc\" {{\n  {pin}"),
    );
    stack(&t, "a", apply).run().success().says("No changes");
    assert_eq!(json(&t, "a", "output -e dev-kim services"), services);

    let text = t.read("a/stack.hcl");
    let (service, moved) = (
        text.find("terraform \"service\"").unwrap(),
        text.find("moved {").unwrap(),
    );
    t.write(
        "a/stack.hcl",
        format!("{}{}", &text[..service], &text[moved..]),
    );
    assert_eq!(
        actions(&json(&t, "a", "plan -e dev-kim")),
        ["none terraform.vpc", "orphaned terraform.service[\"api\"]"]
    );
    let removed = "removed \"terraform\" \"service\" {\n  source = \"./modules/service\"\n  destroy = true\n  \
                   inputs = { name = \"\", replicas = 0, network = terraform.vpc.outputs.id }\n}\n";
    t.write("a/stack.hcl", t.read("a/stack.hcl") + removed);
    stack(&t, "a", apply).run().success().says("1 deleted");
    assert_eq!(
        json(&t, "a", "status -e dev-kim")["stages"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
}

//! A saved plan is tied to states, providers and fetched modules, and can be run again after a failure.

use stack_e2e::Test;

use crate::modules::*;

/// Fails, once `THING` is applied, while `BROKEN` is set.
const FRAGILE: &str = r#"
resource "terraform_data" "fragile" {
  input = terraform_data.thing.output
  provisioner "local-exec" { command = "test -z \"$BROKEN\"" }
}"#;

fn project(module: &str) -> Test {
    let t = Test::isolated();
    t.write("a/main.tf", module).write(
        "stack.hcl",
        "terraform \"a\" {\nsource = \"./a\"\ninputs = { note = env(\"NOTE\", \"first\") }\n}\n",
    );
    t
}

fn lose_the_ledger(t: &Test) {
    std::fs::remove_dir_all(t.path(".stack")).unwrap();
}

#[test]
fn a_state_that_has_moved_on_outdates_the_plan_also_with_no_ledger() {
    let t = project(THING);
    t.apply();
    t.set_env("NOTE", "old")
        .stack(&["plan", "--out", "plan"])
        .success();
    t.terraform("a", &["apply", "-auto-approve", "-var=note=hotfix"])
        .success();
    t.stack(&["apply", "plan"]).exits(3).says("the serial is");
    lose_the_ledger(&t);
    t.stack(&["apply", "plan"]).exits(3).says("the serial is");
    assert_eq!(attribute(&t, "a", "thing", "input")["value"], "hotfix");
}

#[test]
fn a_plan_does_not_build_again_what_was_destroyed_since() {
    let t = project(THING);
    t.stack(&["plan", "--out", "plan"]).success();
    t.stack(&["apply", "plan"]).success();
    t.destroy();
    t.stack(&["apply", "plan"]).exits(3).says("the serial is");
    t.stack(&["plan", "--out", "plan"]).success();
    t.stack(&["apply", "plan"]).success();
}

#[test]
fn a_file_of_version_1_is_held_to_its_sources_and_to_no_value() {
    let t = project(THING);
    t.stack(&["plan", "--out", "plan"]).success();
    let mut plan: serde_json::Value = serde_json::from_str(&t.read("plan")).unwrap();
    plan["format_version"] = "1".into();
    let bounds = plan["bounds"]["terraform.a"].as_object_mut().unwrap();
    bounds.retain(|name, _| ["shown", "deferred", "deleted", "resolved"].contains(&name.as_str()));
    t.write("plan", plan.to_string()).set_env("NOTE", "next");

    t.write("a/main.tf", format!("{THING}{FRAGILE}"));
    t.stack(&["apply", "plan"])
        .exits(3)
        .says("a/main.tf has changed");
    t.write("a/main.tf", THING);
    t.stack(&["apply", "plan"]).success();
    assert_eq!(attribute(&t, "a", "thing", "input")["value"], "next");
}

#[test]
fn another_state_in_the_same_place_outdates_the_plan() {
    let t = project(THING);
    t.apply();
    t.set_env("NOTE", "next")
        .stack(&["plan", "--out", "plan"])
        .success();
    std::fs::remove_file(t.path("a/terraform.tfstate")).unwrap();
    t.terraform("a", &["apply", "-auto-approve", "-var=note=first"])
        .success();
    t.stack(&["apply", "plan"])
        .exits(3)
        .says("the lineage differs");
}

#[test]
fn an_apply_that_failed_half_way_can_be_run_again() {
    for (exists, keeps_ledger) in [(false, true), (true, true), (false, false), (true, false)] {
        let t = project(THING);
        if exists {
            t.apply();
        }
        t.write("a/fragile.tf", FRAGILE).set_env("NOTE", "next");
        t.stack(&["plan", "--out", "plan"]).success();
        t.stack_command(&["apply", "plan"])
            .env("BROKEN", "1")
            .run()
            .exits(1);
        if !keeps_ledger {
            lose_the_ledger(&t);
        }
        t.stack(&["apply", "plan"]).success();
        t.stack(&["plan", "--detailed-exitcode"]).success();
    }
}

#[test]
fn a_fetched_module_that_has_moved_on_is_named() {
    let t = project("variable \"note\" {}\n");
    t.write("library/main.tf", THING);
    commit(&t, "library");
    let call = format!(
        "module \"child\" {{ source = \"git::file://{}\" }}",
        t.path("library").display()
    );
    t.write("a/call.tf", call)
        .stack(&["plan", "--out", "plan"])
        .success();
    t.edit(
        "library/main.tf",
        "triggers_replace",
        "provisioner \"local-exec\" { command = \"true\" }\ntriggers_replace",
    );
    commit(&t, "library");
    std::fs::remove_dir_all(t.path("a/.terraform")).unwrap();
    t.stack(&["apply", "plan"])
        .exits(3)
        .says("fetched module.child");
    assert!(t.applies().is_empty());
}

#[test]
fn another_version_of_a_provider_is_named() {
    let t = project("variable \"note\" {}\nresource \"random_id\" \"x\" { byte_length = 2 }\n");
    t.write(".gitignore", ".terraform*\n")
        .terraform("a", &["init"])
        .success();
    commit(&t, ".");
    let publish = |version: &str| {
        let script = r#"for old in $(cd a/.terraform/providers && echo */*/*/*/*/); do
  new=mirror/$(dirname $(dirname $old))/$0/$(basename $old)
  mkdir -p $new && cp -L a/.terraform/providers/$old/terraform-provider-* $new
done
rm -r a/.terraform a/.terraform.lock.hcl"#;
        t.run("sh", &["-ec", script, version]).success();
    };
    publish("1.0.0");
    t.write(
        "cli.tfrc",
        format!(
            "provider_installation {{\nfilesystem_mirror {{ path = {:?} }}\n}}\n",
            t.path("mirror")
        ),
    );
    t.set_env("TF_CLI_CONFIG_FILE", t.path("cli.tfrc"));
    t.stack(&["plan", "--out", "plan"]).success();
    publish("2.0.0");
    lose_the_ledger(&t);
    t.stack(&["apply", "plan"])
        .exits(3)
        .says("hashicorp/random is 2.0.0, and was 1.0.0");
}

#[test]
fn a_stage_that_every_apply_replaces_does_not_stand_in_the_way_of_a_retry() {
    let t = project(&THING.replace("= var.seed", "= timestamp()"));
    let task = "task \"last\" {\ndepends_on = [terraform.a]\ncommand = [\"sh\", \"-c\", \"test -z $BROKEN\"]\n}\n";
    t.apply();
    t.write("stack.hcl", t.read("stack.hcl") + task)
        .stack(&["plan", "--out", "plan"])
        .success();
    t.stack_command(&["apply", "plan"])
        .env("BROKEN", "1")
        .run()
        .exits(1);
    t.stack(&["apply", "plan"]).success();
    t.stack(&["apply", "plan"])
        .exits(3)
        .says("has been applied since");
}

#[test]
fn a_part_that_failed_half_way_can_be_run_again() {
    let t = project(THING);
    t.apply();
    t.write("a/fragile.tf", FRAGILE).set_env("NOTE", "next");
    t.stack(&["plan", "--out", "plan"]).success();
    let part = |name| t.stack_command(&["apply", "plan", "--part", name]);
    part("begin").run().success();
    part("terraform.a").env("BROKEN", "1").run().exits(1);
    part("terraform.a").run().success();
    part("end").run().success();
    t.stack(&["plan", "--detailed-exitcode"]).success();
}

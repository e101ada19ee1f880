//! `--changed` skips what is as it was at its last successful apply.

use std::collections::BTreeSet;

use stack_e2e::{Run, Test};

use crate::modules::*;

const APPLY: [&str; 3] = ["apply", "--auto-approve", "--changed"];

const CHAIN: &str = r#"
terraform "up" { source = "./up" }
terraform "down" {
  source = "./down"
  inputs = { seed = terraform.up.outputs.id }
}
"#;

/// The folders in which `apply --changed` starts a plan.
fn planned(t: &Test) -> Vec<String> {
    t.forget_calls();
    t.stack(&APPLY).success();
    let plans = t
        .calls()
        .into_iter()
        .filter(|call| call.subcommand() == "plan");
    let folders = plans.map(|call| call.dir.file_name().unwrap().to_string_lossy().into_owned());
    Vec::from_iter(folders.collect::<BTreeSet<_>>())
}

#[track_caller]
pub fn assert_skips_everything(t: &Test) -> Run {
    t.forget_calls();
    let run = t.stack(&APPLY).success();
    run.says("did not look for drift");
    assert!(t.calls().is_empty(), "{:?}", t.calls());
    run
}

#[test]
#[ignore = "full tier"]
fn the_apply_of_a_saved_plan_skips_only_what_that_showed_as_unchanged() {
    let t = Test::isolated();
    let file = "resource \"local_file\" \"f\" {\n  filename = \"../../made\"\n  content = \"x\"\n}";
    t.write("up/main.tf", THING).write("down/main.tf", THING);
    t.write("drifts/main.tf", file);
    let drifts = "terraform \"drifts\" { source = \"./drifts\" }";
    t.write("stack.hcl", format!("{CHAIN}{drifts}")).apply();
    std::fs::remove_file(t.path("../made")).unwrap();
    t.stack(&["plan", "--out", "saved"]).success();

    t.forget_calls();
    let run = t.stack(&["apply", "saved", "--changed"]).success();
    run.says("did not look for drift");
    assert!(t.exists("../made"));
    let calls = t.calls();
    assert!(
        calls.iter().all(|it| it.dir.ends_with("drifts")),
        "{calls:?}"
    );
}

#[test]
fn an_edit_reaches_as_far_as_the_outputs_change() {
    let t = Test::isolated();
    t.write("up/main.tf", THING).write("down/main.tf", THING);
    t.write("stack.hcl", CHAIN).apply();
    assert_skips_everything(&t);
    t.stack(&["plan", "--changed", "--detailed-exitcode"])
        .success()
        .says("did not look for drift");

    t.edit("down/main.tf", "default = \"\"", "default = \"edited\"");
    assert_eq!(planned(&t), ["down"]);
    t.edit("up/main.tf", "default = \"\"", "default = \"edited\"");
    assert_eq!(planned(&t), ["up"]);
    t.edit("up/main.tf", "\"one\"", "\"two\"");
    t.stack(&["plan", "--changed", "--out", "saved"]).success();
    t.stack(&["apply", "saved"]).success();
    let seed = attribute(&t, "down", "thing", "triggers_replace");
    assert_eq!(seed["value"], attribute(&t, "up", "thing", "id"));
    assert_skips_everything(&t);
}

#[test]
fn all_that_a_module_is_made_from_counts() {
    let t = Test::isolated();
    let root = r#"
variable "size" { default = "small" }
module "child" { source = "../child" }
output "shared" { value = file("${path.module}/../shared.txt") }
output "assets" { value = fileset(path.module, "assets/*") }
"#;
    t.write("root/main.tf", root).write("child/main.tf", THING);
    t.write("shared.txt", "one").write("root/assets/a", "");
    t.write(
        "stack.hcl",
        "terraform \"root\" {\n  source = \"./root\"\n}\n",
    )
    .apply();
    t.write("unrelated.txt", "");
    assert_skips_everything(&t);

    let engine = t.engine().program();
    let edits: [&dyn Fn(); 8] = [
        &|| _ = t.edit("child/main.tf", "\"one\"", "\"two\""),
        &|| _ = t.write("shared.txt", "two"),
        &|| _ = t.write("root/assets/b", ""),
        &|| _ = t.write("root/.terraform.lock.hcl", "# edited\n"),
        &|| _ = t.set_env("TF_VAR_size", "large"),
        &|| _ = t.set_env("AWS_PROFILE", "other"),
        &|| _ = t.edit("stack.hcl", "\n}", "\n  env = { A = \"b\" }\n}"),
        &|| {
            let newer = r#"[ "$1" != version ] || exec echo '{"terraform_version":"1.99.0"}'"#;
            t.intercept(engine, newer);
            t.write(".tool-versions", "terraform 1.99.0");
        },
    ];
    for (number, edit) in edits.iter().enumerate() {
        edit();
        assert_eq!(planned(&t), ["root"], "edit {number}");
        assert_skips_everything(&t);
    }
}

#[test]
fn a_stage_that_failed_lost_its_state_or_was_edited_meanwhile_is_planned() {
    let t = Test::isolated();
    let module = r#"
resource "terraform_data" "x" {
  triggers_replace = "first"
  provisioner "local-exec" { command = "$HOOK" }
}
"#;
    t.write("root/main.tf", module).set_env("HOOK", "true");
    t.write("stack.hcl", "terraform \"root\" { source = \"./root\" }\n")
        .apply();

    t.edit("root/main.tf", "first", "second")
        .set_env("HOOK", "false");
    t.stack(&APPLY).exits(1);
    t.edit("root/main.tf", "second", "first")
        .set_env("HOOK", "touch later.tf");
    assert_eq!(planned(&t), ["root"]);
    assert_eq!(planned(t.set_env("HOOK", "true")), ["root"]);
    assert_skips_everything(&t);

    let id = attribute(&t, "root", "x", "id");
    t.stack(
        &[
            &APPLY[..],
            &["--replace", "terraform.root:terraform_data.x"],
        ]
        .concat(),
    )
    .success();
    assert_ne!(attribute(&t, "root", "x", "id"), id);
    std::fs::remove_file(t.path("root/terraform.tfstate")).unwrap();
    assert_eq!(planned(&t), ["root"]);
}

#[test]
fn a_fingerprint_with_a_secret_in_it_is_a_password_hash() {
    let t = Test::isolated();
    let stack = r#"
variable "token" { sensitive = true }
terraform "input" {
  source = "./input"
  inputs = { note = var.token }
}
terraform "file" { source = "./file" }
terraform "plain" { source = "./plain" }
"#;
    for module in ["input", "file", "plain"] {
        t.write(format!("{module}/main.tf"), THING);
    }
    t.write("file/terraform.tfvars", "note = \"hunter2\"\n");
    t.write("stack.hcl", stack)
        .set_env("STACK_VAR_token", "first-secret")
        .apply();
    let ledger = t.files_containing(".stack/ledger", "fingerprint").remove(0);
    let ledger: serde_json::Value = serde_json::from_str(&t.read(ledger)).unwrap();
    let kind = |name: &str| {
        let fingerprint = &ledger["stages"][format!("terraform.{name}")]["fingerprint"];
        fingerprint.as_str().unwrap().split_once(':').unwrap().0
    };
    assert_eq!(
        ["input", "file", "plain"].map(kind),
        ["pbkdf2", "pbkdf2", "sha256"]
    );
    assert_skips_everything(&t);
    assert_eq!(
        planned(t.set_env("STACK_VAR_token", "second-secret")),
        ["input"]
    );
}

#[test]
fn a_file_counts_however_a_module_comes_by_its_path() {
    let t = Test::isolated();
    let read = |path: &str| {
        format!("variable \"p\" {{ default = \"\" }}\noutput \"text\" {{ value = {path} }}\n")
    };
    t.write("given/main.tf", read("var.p"))
        .write(
            "computed/main.tf",
            read(r#"file("${dirname(abspath(path.module))}/cfg/c")"#),
        )
        .write(
            "parent/main.tf",
            format!("{THING}\nmodule \"child\" {{ source = \"./deep/child\" }}"),
        )
        .write("parent/deep/child/main.tf", read(r#"file("../cfg/p")"#))
        .write("set/main.tf", read(r#"fileset(path.module, "files/*")"#))
        .write("set/files/looks-like-a-module.tf", "");
    let mut stack = String::from(
        "terraform \"given\" {\nsource = \"./given\"\ninputs = { p = \"${stack.root}/cfg/g\" }\n}\n",
    );
    for name in ["computed", "parent", "set"] {
        stack += &format!("terraform \"{name}\" {{ source = \"./{name}\" }}\n");
    }
    t.write("cfg/g", "").write("cfg/c", "").write("cfg/p", "");
    t.write("stack.hcl", stack).apply();
    assert_skips_everything(&t);
    t.write("cfg/g", "2")
        .write("cfg/c", "2")
        .write("cfg/p", "2")
        .write("set/files/new", "");
    assert_eq!(planned(&t), ["computed", "given", "parent", "set"]);
}

#[test]
fn the_outputs_of_depends_on_count_and_so_does_a_file_that_goes_during_the_apply() {
    let t = Test::isolated();
    let reader = r#"
data "terraform_remote_state" "up" {
  backend = "local"
  config  = { path = "../up/terraform.tfstate" }
}
resource "terraform_data" "x" {
  input = data.terraform_remote_state.up.outputs.id
  provisioner "local-exec" { command = "rm extra.tf" }
}
"#;
    let stack = CHAIN.replace(
        "inputs = { seed = terraform.up.outputs.id }",
        "depends_on = [terraform.up]",
    );
    t.write("up/main.tf", THING)
        .write("down/main.tf", reader)
        .write("down/extra.tf", r#"resource "terraform_data" "extra" {}"#);
    t.write("stack.hcl", stack).apply();
    assert_eq!(planned(&t), ["down"]);
    assert_skips_everything(&t);
    t.write("up/notes.tf", "# No output changes.");
    assert_eq!(planned(&t), ["up"]);
    t.edit("up/main.tf", "\"one\"", "\"two\"");
    assert_eq!(planned(&t), ["down", "up"]);
}

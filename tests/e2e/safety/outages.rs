//! A folder that cannot be written, and a backend that goes away, on the real engine.

use std::os::unix::fs::PermissionsExt;

use stack_e2e::{Invocation, Run, Signal, Test};

use crate::modules::THING;
use crate::state_store::{Health, StateStore};

const APPLY: &[&str] = &["apply", "--auto-approve"];
const STAGE: &str = "terraform \"a\" { source = \"./module\" }\n";

/// Makes `NAME.started`, waits for `NAME.release`, and adds a line to `NAME.made`.
const HELD: &str = r#"
variable "name" { default = "a" }
resource "terraform_data" "held" {
  input = var.name
  provisioner "local-exec" {
    command = "n=../${var.name}; touch $n.started; until test -e $n.release; do sleep 0.02; done; echo >> $n.made"
  }
}
"#;

/// Permissions would not stop root. The mount lasts only as long as the command.
fn apply_read_only(t: &Test) -> Invocation {
    let script = "mount --bind module module && mount -o remount,bind,ro module && exec \"$@\"";
    let stack = t.stack_binary();
    let start = ["--mount", "sh", "-c", script, "sh", stack.to_str().unwrap()];
    t.command("unshare", &[&start, APPLY].concat())
}

fn with_own_backend(t: &Test) -> StateStore {
    let store = StateStore::start(t);
    let module = format!("terraform {{\n{}}}\n{HELD}", store.backend("a"));
    t.write("stack.hcl", STAGE).write("module/main.tf", module);
    store
}

fn lose_the_backend(t: &Test, store: &StateStore, apply: Invocation) -> Run {
    let mut apply = apply.spawn();
    apply.wait_until("the provisioner", || t.exists("a.started"));
    store.contents().health = Health::Down;
    t.write("a.release", "");
    let run = apply.wait().exits(1);
    bring_back(store);
    run
}

fn bring_back(store: &StateStore) {
    let mut contents = store.contents();
    contents.health = Health::Up;
    contents.locks.clear();
}

/// Runs the command that `run` gives for the state in `file`, as it is printed.
fn recover(t: &Test, run: &Run, file: &str) {
    let mode = t.path(file).metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
    let output = run.output();
    let (_, advice) = output
        .split_once(&format!("{file} holds changes"))
        .expect("the file's name");
    let command = advice.split('`').nth(1).unwrap();
    let script = format!("stack() {{ \"$0\" \"$@\"; }}; {command}");
    t.run("sh", &["-c", &script, t.stack_binary().to_str().unwrap()])
        .success();
    std::fs::remove_file(t.path(file)).unwrap();
}

#[test]
fn a_read_only_module_folder_is_named_with_what_needs_it() {
    let t = Test::isolated();
    t.write("stack.hcl", STAGE).write("module/main.tf", THING);
    let refused = || apply_read_only(&t).run().exits(1);
    refused()
        .says("cannot write in the folder `module`: Read-only file system")
        .says("`init` installs");

    t.apply();
    let state = t.read("module/terraform.tfstate");
    t.set_env("TF_VAR_seed", "two");
    refused()
        .says("cannot write in the folder `module`")
        .says("the state and its lock are kept there");
    assert_eq!(t.read("module/terraform.tfstate"), state);

    let store = StateStore::start(&t);
    std::fs::remove_dir_all(t.path(".stack")).unwrap();
    std::fs::remove_file(t.path("module/terraform.tfstate")).unwrap();
    t.write("stack.hcl", store.stack_backend("a") + STAGE);
    refused().says("cannot write in the folder `module/.terraform`");
    for name in ["modules", "providers"] {
        std::fs::create_dir(t.path("module/.terraform").join(name)).unwrap();
    }
    refused()
        .says("stack_override.tf")
        .says("the module's folder must be writable");
    assert!(store.contents().states.is_empty());
}

#[test]
fn an_unsaved_state_is_kept_and_nothing_goes_on_without_it() {
    let t = Test::isolated();
    let store = with_own_backend(&t);
    let file = "module/errored.tfstate";
    let failed = lose_the_backend(&t, &store, t.stack_command(APPLY));
    let failed = failed.says("Failed to save state");
    for command in ["apply", "destroy"] {
        t.stack(&[command, "--auto-approve"]).exits(1).says(file);
    }
    recover(&t, failed, file);
    t.apply();
    assert_eq!(t.read("a.made"), "\n");
}

#[test]
fn a_state_that_fits_in_neither_backend_nor_folder_is_kept_unprinted() {
    let t = Test::isolated();
    let store = with_own_backend(&t);
    t.plan();
    apply_read_only(&t)
        .run()
        .exits(1)
        .says("errored.tfstate has to be saved there");
    assert!(!t.exists("a.started"));

    std::fs::create_dir(t.path("module/errored.tfstate")).unwrap();
    let failed = lose_the_backend(&t, &store, t.stack_command(APPLY).arg("-v"));
    failed.never_says("lineage");
    recover(&t, &failed, "stack.tfstate.d/default/a/errored.tfstate");
    t.apply();
    assert_eq!(t.read("a.made"), "\n");
}

#[test]
fn instances_of_one_folder_each_keep_their_unsaved_state_also_when_interrupted() {
    let t = Test::isolated();
    let store = StateStore::start(&t);
    let blocks = r#"
environment "prod" {}
terraform "app" {
  for_each = toset(["a", "b"])
  source   = "./module"
  inputs   = { name = each.key }
}"#;
    t.write("stack.hcl", store.stack_backend("${stage.id}") + blocks)
        .write("module/main.tf", HELD);
    let file = |key: &str| format!("stack.tfstate.d/prod/app-{key}/errored.tfstate");

    let mut apply = t.stack_command(APPLY).arg("--env=prod").spawn();
    apply.wait_until("both provisioners", || {
        t.exists("a.started") && t.exists("b.started")
    });
    store.contents().health = Health::Down;
    t.write("a.release", "");
    apply.wait_until("the first state", || {
        t.exists(file("a")) && !t.exists("module/errored.tfstate")
    });
    apply.signal_group(Signal::INT);
    let run = apply.wait().exits(130);

    bring_back(&store);
    for key in ["a", "b"] {
        recover(&t, &run, &file(key));
        let state = store.contents().states[&format!("/app-{key}")].clone();
        assert_eq!(state.contains("tainted"), key == "b", "{state}");
    }
}

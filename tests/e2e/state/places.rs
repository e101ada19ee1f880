//! A state has one owner, and is never left behind or built twice.

use std::collections::HashMap;
use std::sync::Mutex;

use stack_e2e::{HttpServer, Test};

use crate::modules::*;

const APPLY: [&str; 2] = ["apply", "--auto-approve"];
const MIGRATE: [&str; 3] = ["apply", "--auto-approve", "--migrate-state"];

fn project(stack: &str) -> Test {
    let t = Test::isolated();
    t.write("stack.hcl", stack).write("m/main.tf", THING);
    t
}

fn forget_the_ledger(t: &Test) {
    std::fs::remove_dir_all(t.path(".stack")).unwrap();
}

/// A server for the `http` backend, with a state for each path.
fn state_server(t: &Test) -> HttpServer {
    let states = Mutex::new(HashMap::new());
    t.http_server(move |request| {
        let path = request.path.split('?').next().unwrap().to_owned();
        let mut states = states.lock().unwrap();
        if request.method == "POST" {
            states.insert(path.clone(), request.body.clone());
        }
        states
            .get(&path)
            .map_or((404, Vec::new()), |state| (200, state.clone()))
    })
}

fn write_http_stack(t: &Test, address: &str) {
    let stack = r#"
stack { name = "places" }
task "t" { command = ["echo", env("ROUND", "one")] }
terraform "a" {
  source     = "./m"
  depends_on = [task.t]
  backend "http" { address = ADDRESS }
}
"#;
    t.write("stack.hcl", stack.replace("ADDRESS", address));
}

#[test]
fn a_renamed_stage_and_its_old_name_leave_each_other_alone() {
    let data =
        "data \"command\" \"w\" {\n  command = [\"echo\", \"default\"]\n  sensitive = false\n}\n";
    let body = "  source = \"./m\"\n  workspace = data.command.w.stdout\n";
    let t = project(&format!("{data}terraform \"old\" {{\n{body}}}\n"));
    t.apply();
    let id = attribute(&t, "m", "thing", "id");
    t.edit("stack.hcl", "\"old\"", "\"new\"")
        .stack(&APPLY)
        .exits(1)
        .says("would share")
        .says("`moved`");

    let removed = format!("removed \"terraform\" \"old\" {{\n{body}  destroy = false\n}}\n");
    t.write("stack.hcl", t.read("stack.hcl") + &removed).apply();
    t.edit("stack.hcl", "destroy = false", "destroy = true")
        .apply();
    assert_eq!(attribute(&t, "m", "thing", "id"), id);
}

#[test]
fn a_new_stage_does_not_take_its_neighbours_state() {
    let t = project("stack { name = \"places\" }\nterraform \"a\" { source = \"./m\" }\n");
    t.apply();
    let id = attribute(&t, "m", "thing", "id");
    let b =
        "terraform \"b\" {\n  source = \"./m\"\n  backend \"local\" { path = \"b.tfstate\" }\n}\n";
    t.write("stack.hcl", t.read("stack.hcl") + b);
    forget_the_ledger(&t);
    t.stack(&MIGRATE).success().never_says("was moved");
    assert_eq!(attribute(&t, "m", "thing", "id"), id);
}

#[test]
fn a_modules_own_backend_is_migrated() {
    let t = project("terraform \"a\" { source = \"./m\" }");
    t.write(
        "m/backend.tf",
        "terraform {\n  backend \"local\" { path = \"one.tfstate\" }\n}\n",
    )
    .apply();
    let id = output(&t, "terraform.a.outputs.id");
    t.edit("m/backend.tf", "one", "two")
        .stack(&MIGRATE)
        .success();
    assert!(t.read("m/two.tfstate").contains(&id));
}

#[test]
#[ignore = "full tier"]
fn another_address_is_a_move_and_the_old_one_is_not_used_again() {
    let t = project("");
    let server = state_server(&t);
    write_http_stack(&t, &format!("\"{}/first\"", server.url));
    t.apply();
    t.set_env("ROUND", "two")
        .edit("stack.hcl", "/first", "/second");
    t.stack(&APPLY).exits(1).says("--migrate-state");
    t.stack(&MIGRATE).success();
    t.edit("stack.hcl", "/second", "/first")
        .stack(&APPLY)
        .exits(1)
        .says("stale copy");
}

#[test]
#[ignore = "full tier"]
fn a_sensitive_address_is_a_place_too() {
    let t = project("");
    let server = state_server(&t);
    write_http_stack(
        &t,
        &format!("sensitive(\"{}/hidden-first?token=one\")", server.url),
    );
    t.apply();
    assert!(t.files_containing(".stack", "hidden-first").is_empty());
    t.edit("stack.hcl", "token=one", "token=two")
        .stack(&["plan", "--detailed-exitcode"])
        .success();
    t.edit("stack.hcl", "-first", "-second")
        .stack(&APPLY)
        .exits(1)
        .says("would move away");
    t.stack(&MIGRATE).exits(1).says("was sensitive");
}

#[test]
fn an_empty_state_is_noted_and_a_missing_one_is_refused() {
    let t = project(
        "stack {\n  name = \"places\"\n  ledger = \"file://ledgers\"\n}\nterraform \"a\" { source = \"./m\" }\n",
    );
    t.apply();
    t.terraform("m", &["destroy", "-auto-approve"]).success();
    t.apply().says("its state is empty");
    std::fs::remove_file(t.path("m/terraform.tfstate")).unwrap();
    t.stack(&["destroy", "--auto-approve"])
        .exits(1)
        .says("is not in this checkout");
}

#[test]
fn without_the_ledger_a_moved_instance_is_found_under_its_former_name() {
    let t = project("terraform \"a\" {\n  for_each = toset([\"x\"])\n  source = \"./m\"\n}\n");
    t.apply();
    forget_the_ledger(&t);
    let renamed = t.read("stack.hcl").replace("\"a\"", "\"b\"");
    t.write(
        "stack.hcl",
        renamed + "moved {\n  from = terraform.a\n  to = terraform.b\n}\n",
    );
    t.stack(&APPLY)
        .exits(1)
        .says("default-a-x")
        .says("--migrate-state");
}

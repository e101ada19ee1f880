//! State in real backends, and moving it between them.

mod direct_reads;
mod fresh_clones;

use stack_e2e::{Minio, Test};

use crate::modules::*;

fn write_stack(t: &Test, backend: &str) {
    let name = t.unique("backends");
    t.write(
        "stack.hcl",
        format!(
            "stack {{ name = \"{name}\" }}\n{backend}\nterraform \"app\" {{ source = \"./app\" }}\n"
        ),
    );
}

fn s3(t: &Test, key: &str) -> String {
    format!(
        "backend \"s3\" {{\n  key = \"${{stack.name}}/{key}\"\n{}\n}}",
        t.minio().backend_arguments()
    )
}

fn consul(t: &Test) -> String {
    format!(
        "backend \"consul\" {{\n  address = {:?}\n  path = \"${{stack.name}}/${{stage.id}}\"\n}}",
        t.consul().address
    )
}

const ID: &str = "terraform.app.outputs.id";

/// While an apply is held in a provisioner, the backend's own lock refuses a plan.
fn keeps_and_locks_state(t: &Test, backend: &str) {
    write_stack(t, backend);
    let held = "resource \"terraform_data\" \"held\" {\n  provisioner \"local-exec\" { command = \"touch ../started; cat ../gate\" }\n}\n";
    t.write("app/main.tf", format!("{THING}{held}"))
        .run("mkfifo", &["gate"])
        .success();
    let mut applying = t.stack_command(&["apply", "--auto-approve"]).spawn();
    applying.wait_until("the provisioner", || t.exists("started"));
    t.stack(&["plan"])
        .exits(1)
        .says("Error acquiring the state lock");
    t.run("sh", &["-c", ": > gate"]).success();
    applying.wait().success();

    assert!(!t.exists("app/terraform.tfstate") && !t.exists("app/stack_override.tf"));
    std::fs::remove_dir_all(t.path(".stack")).unwrap();
    t.stack(&["plan", "--detailed-exitcode"])
        .success()
        .says("no ledger");
    t.destroy();
    assert_eq!(actions(&t.plan()), ["create terraform.app"]);
}

#[test]
fn in_s3() {
    let t = Test::shared();
    if t.has_s3_locking() {
        keeps_and_locks_state(&t, &s3(&t, "app"));
    }
}

#[test]
#[ignore = "full tier"]
fn in_consul() {
    let t = Test::shared();
    keeps_and_locks_state(&t, &consul(&t));
}

#[test]
#[ignore = "full tier"]
fn in_postgresql() {
    let t = Test::shared();
    keeps_and_locks_state(
        &t,
        &format!("backend \"pg\" {{ conn_str = {:?} }}", t.postgres().url),
    );
}

#[test]
#[ignore = "full tier"]
fn in_kubernetes() {
    let t = Test::shared();
    let config = t.kubernetes().kubeconfig.display().to_string();
    keeps_and_locks_state(
        &t,
        &format!(
            "backend \"kubernetes\" {{\n  secret_suffix = stack.name\n  config_path = {config:?}\n}}"
        ),
    );
}

#[test]
fn a_wrong_argument_points_at_its_line() {
    let t = Test::isolated();
    write_stack(
        &t,
        "backend \"consul\" {\n  path = \"a\"\n  adress = \"127.0.0.1:1\"\n}",
    );
    t.write("app/main.tf", THING)
        .stack(&["plan"])
        .exits(1)
        .says("stack.hcl:4")
        .says("adress");
}

#[test]
#[ignore = "full tier"]
fn credentials_among_the_arguments_are_written_nowhere() {
    let t = Test::shared();
    if !t.has_s3_locking() {
        return;
    }
    let keys = format!(
        "{{\n  access_key = {:?}\n  secret_key = env(\"THE_KEY\")\n",
        Minio::ACCESS_KEY
    );
    write_stack(&t, &s3(&t, "app").replacen("{\n", &keys, 1));
    t.unset_env("AWS_ACCESS_KEY_ID")
        .unset_env("AWS_SECRET_ACCESS_KEY")
        .set_env("THE_KEY", Minio::SECRET_KEY);
    t.write("app/main.tf", THING)
        .stack(&["plan", "-v", "--out", "plan"])
        .success()
        .never_says(Minio::SECRET_KEY);
    t.stack(&["apply", "-v", "plan"])
        .success()
        .never_says(Minio::SECRET_KEY);
    assert!(t.files_containing(".", Minio::SECRET_KEY).is_empty());
    assert!(!format!("{:?}", t.calls()).contains(Minio::SECRET_KEY));
}

#[test]
#[ignore = "full tier"]
fn one_stage_starts_the_store_that_the_next_keeps_its_state_in() {
    let t = Test::isolated();
    let stack = r#"
stack { name = "bootstrap" }
terraform "store" { source = "./store" }
terraform "app" {
  source = "./app"
  backend "consul" {
    address = terraform.store.outputs.address
    path    = "app"
  }
}
"#;
    let store = r#"
resource "terraform_data" "consul" {
  input = "127.0.0.1:8500"
  provisioner "local-exec" {
    command = <<-EOT
      setsid consul agent -dev -bind 127.0.0.1 -hcl disable_update_check=true >log 2>&1 </dev/null &
      echo $! > pid
      until consul kv put up yes; do sleep 0.1; done
    EOT
  }
  provisioner "local-exec" {
    when    = destroy
    command = "kill -9 $(cat pid)"
  }
}
output "address" { value = terraform_data.consul.output }
"#;
    t.write("stack.hcl", stack)
        .write("store/main.tf", store)
        .write("app/main.tf", THING);
    assert_eq!(
        actions(&t.plan()),
        ["create terraform.store", "deferred terraform.app"]
    );
    t.apply();
    t.run("consul", &["kv", "get", "app"])
        .success()
        .says(&output(&t, ID));
    t.destroy();
    t.destroy();
    assert_eq!(resources(&t, "store"), [""; 0]);
}

#[test]
fn state_is_only_moved_when_asked_and_only_to_an_empty_place() {
    let t = Test::shared();
    let migrate = || t.stack(&["apply", "--auto-approve", "--migrate-state"]);
    write_stack(&t, "");
    t.write("app/main.tf", THING).apply();
    let id = output(&t, ID);

    write_stack(&t, &consul(&t));
    t.stack(&["apply", "--auto-approve"])
        .exits(1)
        .says("app/terraform.tfstate")
        .says("--migrate-state");
    migrate().success().says("backup");
    assert_eq!(output(&t, ID), id);
    assert!(!t.exists("app/terraform.tfstate") && !t.files_containing("app", &id).is_empty());

    t.write("other/main.tf", THING)
        .terraform("other", &["apply", "-auto-approve"])
        .success();
    let other = t.read("other/terraform.tfstate");
    write_stack(
        &t,
        "backend \"local\" { path = \"other/terraform.tfstate\" }",
    );
    migrate().exits(1).says("not empty");
    assert_eq!(t.read("other/terraform.tfstate"), other);

    write_stack(&t, "");
    t.stack(&["apply", "--auto-approve"])
        .exits(1)
        .says("--migrate-state");
    migrate().success();
    assert_eq!(attribute(&t, "app", "thing", "id"), id);
    t.stack(&["plan", "--detailed-exitcode"]).success();
}

#[test]
fn adopting_a_module_and_its_state_changes_nothing() {
    let t = Test::isolated();
    t.write(
        "app/main.tf",
        format!("{THING}resource \"random_id\" \"x\" {{ byte_length = 2 }}\n"),
    );
    t.terraform("app", &["init"]).success();
    t.terraform("app", &["apply", "-auto-approve"]).success();
    std::fs::remove_dir_all(t.path("app/.terraform")).unwrap();
    std::fs::remove_file(t.path("app/.terraform.lock.hcl")).unwrap();
    write_stack(&t, "");
    commit(&t, ".");
    t.stack(&["plan", "--detailed-exitcode"]).success();
    t.apply();
    assert_eq!(
        t.run("git", &["status", "--short"]).success().stdout,
        "?? app/.terraform.lock.hcl\n"
    );
}

#[test]
fn an_empty_local_backend_keeps_the_path_that_init_was_given() {
    let t = Test::isolated();
    t.write(
        "main.tf",
        format!("{THING}terraform {{\n  backend \"local\" {{}}\n}}\n"),
    )
    .apply();
    t.stack(&["plan", "--detailed-exitcode"]).success();
    t.terraform(
        ".",
        &["init", "-force-copy", "-backend-config=path=other.tfstate"],
    )
    .success();
    t.stack(&["plan", "--detailed-exitcode"])
        .success()
        .says("state other.tfstate");
}

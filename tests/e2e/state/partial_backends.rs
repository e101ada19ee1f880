//! A backend of the stack file, merged with the partial one of a module.

use stack_e2e::Test;

use crate::modules::*;

/// A module whose `s3` backend has all but the bucket and the key. Gives the line with the bucket.
fn write_module(t: &Test, more: &str) -> String {
    let arguments = t.minio().backend_arguments();
    let (bucket, rest) = arguments.trim().split_once('\n').unwrap();
    let backend = format!("terraform {{\nbackend \"s3\" {{\n{rest}\n{more}\n}}\n}}\n");
    t.write("app/main.tf", format!("{backend}{THING}"));
    bucket.to_owned()
}

#[test]
fn the_stacks_backend_completes_a_modules() {
    let t = Test::shared();
    if !t.has_s3_locking() {
        return;
    }
    let (name, bucket) = (t.unique("partial"), write_module(&t, ""));
    t.write(
        "stack.hcl",
        format!(
            r#"
stack {{ name = "{name}" }}
backend "s3" {{
  {bucket}
  key = "{name}/${{each.key}}"
}}
terraform "app" {{
  for_each = toset(["blue"])
  source   = "./app"
}}
"#
        ),
    )
    .apply();
    t.stack(&["plan", "--detailed-exitcode"])
        .success()
        .says(&format!("key {name}/blue"));
}

#[test]
#[ignore = "full tier"]
fn a_state_that_the_stages_backend_placed_alone_stays_there() {
    let t = Test::shared();
    if !t.has_s3_locking() {
        return;
    }
    let (name, bucket) = (t.unique("unmerged"), write_module(&t, ""));
    let stage = format!(
        "terraform \"app\" {{\nsource = \"./app\"\nworkspace = \"blue\"\nbackend \"s3\" {{\n{bucket}\nkey = \"{name}\"\n}}\n}}\n"
    );
    t.write("stack.hcl", stage).apply();

    write_module(&t, "workspace_key_prefix = \"elsewhere\"");
    let unchanged = || t.stack(&["plan", "--detailed-exitcode"]).success();
    unchanged().never_says("elsewhere");
    std::fs::remove_dir_all(t.path(".stack")).unwrap();
    unchanged().says("keeps the state that its own `backend` names");

    t.edit("stack.hcl", "\"blue\"", "\"green\"");
    t.stack(&["plan"])
        .success()
        .says("workspace_key_prefix elsewhere");
}

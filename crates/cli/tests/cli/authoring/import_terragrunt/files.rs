//! The files that go with a unit: those beside it, and those that Terragrunt generates.

use super::{INCLUDE, LOCAL, has, import, with_root};
use crate::Test;

#[test]
fn extra_arguments_and_files_beside_a_unit_go_with_it() {
    let t = with_root();
    let extra = r#"terraform {
  source = "../module"
  extra_arguments "all" {
    commands           = get_terraform_commands_that_need_vars()
    arguments          = ["-var-file=${get_terragrunt_dir()}/../all.tfvars", "-input=false"]
    optional_var_files = ["../mine.tfvars"]
    env_vars           = { AWS_PROFILE = "prod" }
  }
}"#;
    t.write("a/terragrunt.hcl", format!("{INCLUDE}{extra}\n"))
        .write(
            "module/main.tf",
            "locals { policy = file(\"policy.json\") }\n",
        );
    for name in [
        "all.tfvars",
        "a/terraform.tfvars",
        "a/more.tf",
        "a/policy.json",
        "a/README.md",
    ] {
        t.write(name, "");
    }
    let (text, left_over) = import(&t);
    has(
        &text,
        &[
            r#"generate "more.tf" { contents = file("./a/more.tf") }"#,
            r#"generate "policy.json""#,
            r#"["./a/terraform.tfvars"]"#,
            r#"["./all.tfvars"]"#,
            r#"[for path in ["./mine.tfvars"] : path if fileexists(path)]"#,
            r#"env = { AWS_PROFILE = "prod" }"#,
        ],
    );
    assert!(left_over.is_empty() && !text.contains("README"), "{text}");
}

#[test]
fn a_file_that_terragrunt_overwrites_is_not_carried_over() {
    let t = Test::new();
    let root = r#"remote_state {
  backend  = "local"
  generate = { path = "./backend.tf", if_exists = "overwrite" }
  config   = { path = "a.tfstate" }
}
generate "provider" {
  path      = "provider.tf"
  if_exists = "overwrite"
  contents  = "provider \"aws\" { region = \"new\" }"
}
"#;
    let backend = "terraform {\n  backend \"local\" { workspace_dir = \"stale\" }\n}\n";
    t.write("module/main.tf", "")
        .write("a/terragrunt.hcl", format!("{LOCAL}{root}"))
        .write("a/provider.tf", "provider \"aws\" { region = \"stale\" }\n")
        .write("a/backend.tf", backend);
    let (text, left_over) = import(&t);
    has(&text, &[r#"provider "aws" { region = "new" }"#]);
    assert_eq!(left_over, [""; 0]);
    assert!(
        !text.contains("generate \"") && !text.contains("stale"),
        "{text}"
    );
}

#[test]
fn a_units_own_file_wins_where_generating_is_skipped() {
    let t = Test::new();
    let root = r#"remote_state {
  backend  = "local"
  generate = { path = "backend.tf", if_exists = "skip" }
  config   = { path = "fallback.tfstate" }
}
generate "settings" {
  path      = "settings.tf"
  if_exists = "skip"
  contents  = "locals { size = \"fallback\" }"
}
"#;
    let backend = "terraform {\n  backend \"local\" { path = \"own.tfstate\" }\n}\n";
    t.write("module/main.tf", "")
        .write("a/terragrunt.hcl", format!("{LOCAL}{root}"))
        .write("a/settings.tf", "locals { size = \"own\" }\n")
        .write("a/backend.tf", backend);
    let (text, left_over) = import(&t);
    has(&text, &[r#"file("./a/settings.tf")"#, "own.tfstate"]);
    assert!(left_over.is_empty() && !text.contains("fallback"), "{text}");
}

#[test]
fn hidden_files_go_with_a_unit_that_includes_them() {
    let t = Test::new();
    let unit = "terraform {\n  source = \"../module\"\n  include_in_copy = [\".*.json\", \"**/.conf\"]\n}\n";
    t.write("module/main.tf", "")
        .write("a/terragrunt.hcl", unit);
    for name in [
        ".extra.json",
        "deep/.conf/app.ini",
        ".envrc",
        "deep/.other.json",
    ] {
        t.write(format!("a/{name}"), "{}");
    }
    let (text, left_over) = import(&t);
    has(
        &text,
        &[
            r#"generate ".extra.json""#,
            r#"generate "deep/.conf/app.ini""#,
        ],
    );
    assert_eq!(left_over, [""; 0]);
    assert!(
        !text.contains(".envrc") && !text.contains(".other"),
        "{text}"
    );
}

#[test]
fn a_local_state_in_a_workspace_is_listed() {
    let t = with_root();
    let terraform = |name: &str| {
        format!(
            r#"terraform {{
  source = "../module"
  extra_arguments "workspace" {{
    commands = ["plan", "apply"]
    env_vars = {{ TF_WORKSPACE = "{name}" }}
  }}
}}
"#
        )
    };
    t.write("module/main.tf", "")
        .write("blue/terragrunt.hcl", terraform("blue"))
        .write("plain/terragrunt.hcl", terraform("default"))
        .write(
            "remote/terragrunt.hcl",
            format!("{INCLUDE}{}", terraform("blue")),
        );
    let left_over = import(&t).1;
    assert_eq!(left_over.len(), 1, "{left_over:?}");
    has(&left_over[0], &["blue/terragrunt.hcl:1", "`workspace_dir`"]);
}

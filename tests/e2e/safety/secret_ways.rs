//! A secret is followed by every way in, and a mask hides nothing else.

use stack_e2e::Test;

use crate::modules::*;

const SECRET: &str = "tr0mbone-Orchard-41";
/// No search for the secret's text finds this.
const DERIVED: &str = "TR0MBONE-ORCHARD-41";

const MODULE: &str = r#"
variable "password" {}
resource "terraform_data" "thing" { input = upper(var.password) }
output "loud" { value = upper(var.password) }
"#;

fn project(stage: &str) -> Test {
    let t = Test::isolated();
    t.write("a/main.tf", MODULE).write("b/main.tf", THING).write(
        "stack.hcl",
        format!(
            "variable \"password\" {{\nsensitive = true\ndefault = \"{SECRET}\"\n}}\n\
             terraform \"a\" {{\nsource = \"./a\"\n{stage}\n}}\n\
             terraform \"b\" {{\nsource = \"./b\"\ninputs = {{ note = terraform.a.outputs.loud }}\n}}\n"
        ),
    );
    t
}

#[test]
fn what_is_made_of_it_is_hidden_however_it_came_also_under_only_with_no_ledger() {
    for stage in [
        "inputs = { password = var.password }",
        "env = { TF_VAR_password = var.password }",
        "",
    ] {
        let t = project(stage);
        if stage.is_empty() {
            t.set_env("TF_VAR_password", SECRET)
                .set_env("STACK_SECRET_ENV", "TF_VAR_password");
        }
        t.stack(&["plan"])
            .success()
            .says("(sensitive)")
            .never_says(DERIVED);
        t.stack(&["apply", "--auto-approve", "--only", "terraform.a"])
            .success()
            .never_says(DERIVED);
        std::fs::remove_dir_all(t.path(".stack")).unwrap();
        t.stack(&["plan", "--only", "terraform.b"])
            .success()
            .says("(sensitive)")
            .never_says(DERIVED);
    }
}

#[test]
fn a_secret_among_the_engines_flags_hides_each_variable_that_it_may_set() {
    let t = project("env = { TF_CLI_ARGS_plan = \"-var=password=${var.password}\" }");
    t.edit(
        "a/main.tf",
        "\"password\" {}",
        "\"password\" { default = \"\" }",
    );
    t.stack(&["plan"])
        .success()
        .says("a sensitive TF_CLI_ARGS may set any")
        .never_says(DERIVED);
    t.apply().never_says(DERIVED);
}

#[test]
fn where_its_way_cannot_be_followed_all_that_it_might_reach_is_hidden_and_the_plan_says_so() {
    let t = project("env = { PASSWORD = var.password }");
    t.write(
        "a/main.tf",
        r#"
data "external" "loud" { program = ["sh", "-c", "echo \"{\\\"TEXT\\\": \\\"$PASSWORD\\\"}\" | tr a-z A-Z"] }
resource "terraform_data" "thing" { input = data.external.loud.result.TEXT }
output "loud" { value = "" }"#,
    );
    for _ in ["in `env`", "inherited"] {
        t.stack(&["plan"])
            .success()
            .says("all that is made of data.external.loud is hidden")
            .never_says(DERIVED);
        t.write("stack.hcl", r#"terraform "a" { source = "./a" }"#);
        t.set_env("PASSWORD", SECRET)
            .set_env("STACK_SECRET_ENV", "PASSWORD");
    }
}

#[test]
fn an_ordinary_word_in_a_secret_hides_no_other_field_and_changes_no_address_or_place() {
    let t = Test::isolated();
    let module = r#"
variable "image" {}
variable "login" {}
resource "terraform_data" "postgres" { input = var.image }
resource "terraform_data" "login" { input = var.login }
"#;
    t.write("postgres/main.tf", module).write("login.yaml", format!("user: postgres\npassword: {SECRET}\n")).write(
        "stack.hcl",
        r#"
terraform "db" {
  source = "./postgres"
  inputs = { image = env("IMAGE", "postgres:15"), login = sensitive(yamldecode(file("login.yaml"))) }
}"#,
    );
    t.apply();
    assert!(
        t.read(".stack/ledger/default.json")
            .contains("postgres/terraform.tfstate")
    );
    let plan = t
        .set_env("IMAGE", "postgres:16")
        .stack(&["plan", "--out", "plan"])
        .success();
    plan.says("~ terraform_data.postgres")
        .says(r#""postgres:15" → "postgres:16""#);
    t.stack(&["apply", "plan"]).success().never_says(SECRET);
}

#[test]
fn two_secret_keys_are_two_addresses_to_an_approval() {
    let t = Test::isolated();
    let module = "variable \"name\" {}\nresource \"terraform_data\" \"user\" { for_each = toset([var.name]) }\n";
    t.write("a/main.tf", module).write(
        "stack.hcl",
        "terraform \"a\" {\nsource = \"./a\"\ninputs = { name = sensitive(env(\"NAME\")) }\n}\n",
    );
    t.set_env("NAME", SECRET)
        .stack(&["plan", "--out", "plan"])
        .success()
        .never_says(SECRET);
    assert!(!t.read("plan").contains(SECRET));
    t.set_env("NAME", "s0meone-Else-42")
        .stack(&["apply", "plan"])
        .exits(3);
    t.set_env("NAME", SECRET)
        .stack(&["apply", "plan"])
        .success();
}

#[test]
fn a_providers_copy_of_a_secret_argument_is_hidden() {
    let t = Test::shared();
    t.kubernetes();
    let module = r#"
variable "password" {}
variable "name" {}
resource "kubernetes_manifest" "settings" {
  manifest = {
    apiVersion = "v1"
    kind       = "ConfigMap"
    metadata   = { name = var.name, namespace = "default" }
    data       = { password = upper(var.password) }
  }
}"#;
    let inputs = format!(
        "{{ password = sensitive(\"swordfish\"), name = {:?} }}",
        t.unique("copy")
    );
    t.write("a/main.tf", module).write("stack.hcl", format!("cluster \"main\" {{}}\nterraform \"a\" {{\nsource = \"./a\"\ncluster = cluster.main\ninputs = {inputs}\n}}\n"));
    t.stack(&["plan"])
        .success()
        .says("object")
        .never_says("SWORDFISH");
}

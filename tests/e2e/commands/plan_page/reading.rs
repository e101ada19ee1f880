//! A plan's changes are read from its file, and are those that `show` gives.

use stack_e2e::{Engine, Test};

const MODULE: &str = r#"
variable "step" { default = 1 }
variable "token" {
  default   = "only-in-the-module"
  sensitive = true
}
resource "random_password" "renamed" {
  for_each = toset(["kept", "step ${var.step}"])
  length   = 20
}
resource "terraform_data" "updated" {
  input = {
    numbers = [0.1, 1.5, 1e30, -var.step]
    texts   = toset(["1.29", "é\n<", tostring(var.step)])
    nested  = [{ token = var.token, id = random_password.renamed["step ${var.step}"].id, none = null }]
  }
}
resource "terraform_data" "dropped" { count = 12 / var.step }
resource "terraform_data" "old" {}
output "all" {
  value     = terraform_data.updated.input
  sensitive = true
}
output "known" { value = { third = 1 / 3, set = toset([var.step]), empty = [] } }
"#;

const LATER: &str = r#"
moved {
  from = terraform_data.old
  to   = terraform_data.new
}
import {
  to = random_integer.imported
  id = "3,1,5"
}
resource "random_integer" "imported" {
  min = 1
  max = 5
}
"#;

fn shows(t: &Test, args: &[&str], way: &str) -> (usize, String) {
    t.forget_calls();
    let run = t.stack_command(args).env("STACK_READ_PLANS", way).run();
    let run = run.success();
    run.never_says("only-in-the-module");
    let calls = t.calls();
    let shows = calls.iter().filter(|it| it.subcommand() == "show");
    (shows.count(), run.stdout)
}

#[test]
fn each_kind_of_change_is_read_from_the_file_as_show_gives_it() {
    let t = Test::isolated();
    let is_read_alike = |args: &[&str]| {
        let (count, direct) = shows(&t, args, "auto");
        assert_eq!(count, usize::from(t.engine() == Engine::OldTerraform));
        assert_eq!(shows(&t, args, "show"), (1, direct));
    };
    t.write("main.tf", MODULE).apply();
    t.edit("main.tf", "default = 1", "default = 2");
    t.edit("main.tf", "\"old\" {}", "\"new\" {}");
    t.write("later.tf", LATER);
    is_read_alike(&["plan", "--json"]);
    t.apply();
    is_read_alike(&["plan", "--json", "--destroy"]);
}

#[test]
fn a_secret_that_the_file_does_not_mark_stays_hidden() {
    let t = Test::isolated();
    let file = "resource \"local_sensitive_file\" \"f\" {\n  filename = \"made\"\n  \
        content = \"only-in-the-module\"\n}";
    t.write("main.tf", file).apply();
    t.edit("main.tf", "made", "replaced");
    assert_eq!(shows(&t, &["plan", "--json"], "auto").0, 1);

    // Terraform before 1.8 stored no marks for a provider's secrets.
    let mut state: serde_json::Value = serde_json::from_str(&t.read("terraform.tfstate")).unwrap();
    state["resources"][0]["instances"][0]["sensitive_attributes"] = serde_json::json!([]);
    t.write("terraform.tfstate", state.to_string());
    t.write("main.tf", "");
    let (count, plan) = shows(&t, &["plan", "--json", "--refresh=false"], "auto");
    assert!(count == 1 && plan.contains("\"content\""));
    assert!(
        shows(&t, &["plan", "--json"], "auto")
            .1
            .contains("\"content\"")
    );
}

#[test]
#[ignore = "full tier"]
fn the_engine_collects_garbage_less_often_unless_the_user_says_otherwise() {
    let t = Test::isolated();
    t.write("main.tf", "");
    let record = format!("echo \"$GOGC\" > '{}'", t.path("../gogc").display());
    t.intercept(t.engine().program(), &record);
    t.plan();
    assert_eq!(t.read("../gogc"), "400\n");
    t.set_env("GOGC", "off").plan();
    assert_eq!(t.read("../gogc"), "off\n");
}

#[test]
#[ignore = "full tier"]
fn providers_write_no_trace_unless_the_user_asks_for_a_log() {
    let t = Test::isolated();
    t.write(
        "app/main.tf",
        "resource \"random_id\" \"this\" { byte_length = 1 }",
    );
    let stage = |env: &str| format!("terraform \"app\" {{\n  source = \"./app\"\n  {env}\n}}\n");
    let (level, log) = (t.path("../level"), t.path("../trace"));
    let record = format!("echo \"$TF_LOG_SDK\" > '{}'", level.display());
    t.intercept(t.engine().program(), &record);
    t.write("stack.hcl", stage(""));
    t.plan();
    assert_eq!(t.read("../level"), "off\n");

    let env = format!("env = {{ TF_LOG = \"trace\", TF_LOG_PATH = {log:?} }}");
    t.write("stack.hcl", stage(&env));
    t.plan();
    assert!(t.read("../trace").contains("@module=sdk.framework"));
}

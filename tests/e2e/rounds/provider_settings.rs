//! A provider that still has resources never runs with a setting that has become null or empty.

use stack_e2e::{HttpServer, Test};

use crate::modules::*;

const APPLY: [&str; 2] = ["apply", "--auto-approve"];

/// A Vault with a policy on it, through a provider with that `address`. The shell names a decoy.
fn applied(address: &str) -> (Test, HttpServer) {
    let t = Test::isolated();
    let head = r#"
variable "on" { default = true }
variable "url" { default = "http://127.0.0.1:8210" }
resource "terraform_data" "server" {
  count = var.on ? 1 : 0
  input = "http://127.0.0.1:8210"
}
data "external" "echo" {
  program = ["cat"]
  query   = { url = var.url }
}
"#;
    t.write(
        "main.tf",
        format!("{head}{}{}", vault_provider(address), policy("admins")),
    );
    write_vault_script(&t, ".");
    t.run("sh", &["vault.sh", "start", "8210"]).success();
    let decoy = t.decoy();
    t.set_env("VAULT_ADDR", &decoy.url).apply();
    (t, decoy)
}

#[test]
fn a_setting_that_a_switch_makes_null_or_empty_is_refused() {
    for address in [
        "one(terraform_data.server[*].output)",
        "try(terraform_data.server[0].output, \"\")",
        "var.on ? var.url : null",
    ] {
        let (t, decoy) = applied(address);
        t.set_env("TF_VAR_on", "false")
            .stack(&APPLY)
            .exits(1)
            .says("still has resources, and its `address`");
        decoy.assert_untouched();
        assert!(vault_has_policy("admins"));
    }
}

#[test]
fn a_switch_that_leaves_the_setting_a_value_is_applied() {
    let (t, _decoy) = applied("coalesce(one(terraform_data.server[*].output), var.url)");
    t.set_env("TF_VAR_on", "false").apply();
    assert_eq!(resources(&t, "."), ["vault_policy.admins"]);
}

#[test]
fn a_deleted_address_is_refused_unless_the_environment_names_the_same_server() {
    let (t, decoy) = applied("var.url");
    t.edit("main.tf", "address = var.url", "");
    t.stack(&APPLY)
        .exits(1)
        .says("its `address` would become null");
    decoy.assert_untouched();
    t.set_env("VAULT_ADDR", VAULT_URL)
        .apply()
        .says("No changes");
}

#[test]
fn a_stage_that_an_earlier_release_recorded_is_judged_by_the_modules_defaults() {
    let (t, decoy) = applied("var.url");
    let file = ".stack/ledger/default.json";
    let mut ledger: serde_json::Value = serde_json::from_str(&t.read(file)).unwrap();
    ledger["stages"]["terraform.main"]
        .as_object_mut()
        .unwrap()
        .retain(|name, _| name != "memo" && name != "identity");
    t.write(file, ledger.to_string()).set_env("TF_VAR_url", "");
    t.stack(&APPLY)
        .exits(1)
        .says("its `address` would become empty");
    decoy.assert_untouched();
}

#[test]
fn a_destroy_is_refused_if_a_data_source_now_gives_no_address() {
    let (t, _decoy) = applied("data.external.echo.result.url");
    t.set_env("VAULT_ADDR", VAULT_URL.replace("127.0.0.1", "localhost"))
        .set_env("TF_VAR_url", "");
    t.stack(&["destroy", "--auto-approve"])
        .exits(1)
        .says("its `address` would become empty");
    assert!(vault_has_policy("admins"));
}

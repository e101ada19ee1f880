//! What one plain apply does rightly needs no round, and a round keeps Terraform's own meaning.

use stack_e2e::Test;

use crate::modules::*;

/// A running Vault with `rest` in it. The provider reads the server's `input`, which is always known.
fn applied_with_known_address(rest: &str) -> Test {
    let t = Test::isolated();
    let provider = vault_provider("terraform_data.server.input.url");
    t.write("server.tf", format!("{SERVER}{provider}"))
        .write("main.tf", rest);
    write_vault_script(&t, ".");
    t.apply();
    t.forget_calls();
    t
}

#[test]
fn a_new_tag_on_the_server_defers_nothing_and_blocks_no_move() {
    let t = applied_with_known_address(&policy("p"));
    t.set_env("TF_VAR_note", "two")
        .edit("main.tf", "\"# one\"", "\"# two\"\n  count = 1");
    let plan = t.plan();
    assert_eq!(
        changes(&plan["stages"][0]),
        ["update terraform_data.server", "update vault_policy.p[0]"]
    );
    assert_eq!(deferred(&plan["stages"][0]), [""; 0]);
    t.apply();
    assert_eq!(t.applies(), [[""; 0]]);

    t.edit(
        "server.tf",
        "url = \"http://127.0.0.1",
        "url = \"http://localhost",
    );
    assert_eq!(
        deferred(&t.plan()["stages"][0]),
        ["vault_policy.p <- terraform_data.server"],
        "another address closes the gate"
    );
}

#[test]
#[ignore = "full tier"]
fn a_state_from_an_older_provider_is_planned_and_destroyed_in_rounds() {
    let rest = "resource \"vault_auth_backend\" \"b\" { type = \"userpass\" }\n\
                resource \"terraform_data\" \"other\" { input = var.note }\n";
    let t = applied_with_known_address(rest);
    let age = || {
        let state: serde_json::Value = serde_json::from_str(&t.read("terraform.tfstate")).unwrap();
        let (state, current) = (state.to_string(), "\"schema_version\":1");
        assert!(state.contains(current));
        t.write(
            "terraform.tfstate",
            state.replace(current, "\"schema_version\":0"),
        );
    };
    age();
    t.set_env("TF_VAR_note", "two").apply();
    assert_converged(&t, ".");
    age();
    t.destroy();
    assert_eq!(resources(&t, "."), [""; 0]);
}

const CERTIFICATE: &str = r#"
variable "serial" { default = "1" }
resource "terraform_data" "certificate" {
  triggers_replace = var.serial
  lifecycle { create_before_destroy = true }
}
resource "vault_policy" "listener" {
  depends_on = [terraform_data.certificate]
  name       = "listener"
  policy     = "path \"${terraform_data.certificate.id}\" { capabilities = [\"read\"] }"
}
"#;

#[test]
#[ignore = "full tier"]
fn create_before_destroy_holds_or_the_plan_says_that_it_cannot() {
    let t = applied_with_known_address(CERTIFICATE);
    let log = t.set_env("TF_VAR_serial", "2").apply().stderr;
    let position = |step: &str| log.find(step).unwrap();
    assert!(
        position("updated vault_policy.listener") < position("deleting terraform_data.certificate")
    );
    assert_eq!(t.applies(), [[""; 0]]);

    t.forget_calls();
    t.edit("server.tf", "server.input.url", "server.output.url")
        .set_env("TF_VAR_note", "two")
        .set_env("TF_VAR_serial", "3")
        .apply();
    assert_eq!(
        t.applies(),
        [vec!["terraform_data.server"], vec![]],
        "the replacement waits for the listener's round"
    );

    let counted =
        "  name       = \"listener\"\n  count = length(terraform_data.certificate.id) > 0 ? 1 : 0";
    t.edit("main.tf", "  name       = \"listener\"", counted)
        .apply();
    t.set_env("TF_VAR_serial", "4")
        .stack(&["plan"])
        .success()
        .says("the old terraform_data.certificate is deleted before");
}

#[test]
fn alongside_is_suggested_and_puts_a_resource_in_the_users_round() {
    let t = Test::isolated();
    let module = r#"
resource "terraform_data" "cluster" {}
resource "terraform_data" "nodes" {
  input = terraform_data.cluster.id
  provisioner "local-exec" {
    command = "test -e patient || exit 1; until test -e plugin; do sleep 0.1; done"
  }
}
resource "terraform_data" "plugin" {
  provisioner "local-exec" { command = "touch plugin" }
}
"#;
    let stack = |more: &str| {
        format!(
            "terraform \"main\" {{\n  source = \".\"\n  gate \"terraform_data.plugin\" {{\n    \
             after = [\"terraform_data.cluster\"]\n    {more}\n  }}\n}}\n"
        )
    };
    let alongside = r#"alongside = ["terraform_data.nodes"]"#;
    t.write("main.tf", module).write("stack.hcl", stack(""));
    t.stack(&["apply", "--auto-approve"])
        .exits(1)
        .says("left for a later round: terraform_data.plugin")
        .says(alongside);

    t.write(
        "stack.hcl",
        stack(r#"alongside = ["terraform_data.cluster"]"#),
    )
    .stack(&["validate"])
    .exits(1)
    .says("terraform_data.cluster cannot be applied alongside");

    t.write("stack.hcl", stack(alongside)).write("patient", "");
    t.destroy();
    t.forget_calls();
    t.apply();
    assert_eq!(t.applies(), [vec!["terraform_data.cluster"], vec![]]);
}

//! What a later round built is deleted before what an earlier one built.

use stack_e2e::Test;

use crate::modules::*;

/// A server, a grant on it that no provider mentions, and an add-on behind the gate whose removal
/// takes a while and fails without the grant.
const PLATFORM: &str = r#"
variable "wanted" { default = 1 }
resource "terraform_data" "server" {}
resource "terraform_data" "grant" {
  count = var.wanted
  input = terraform_data.server.id
  provisioner "local-exec" { command = "touch granted" }
  provisioner "local-exec" {
    when    = destroy
    command = "rm granted"
  }
}
resource "local_file" "route" {
  filename = "route"
  content  = terraform_data.server.id
}
resource "terraform_data" "addon" {
  count = var.wanted
  provisioner "local-exec" {
    when    = destroy
    command = "sleep 0.5 && test -e granted"
  }
}
"#;

fn applied_platform() -> Test {
    let t = Test::isolated();
    let stack = r#"
terraform "main" {
  source = "."
  gate "terraform_data.addon" { after = ["terraform_data.server"] }
}
"#;
    t.write("stack.hcl", stack)
        .write("main.tf", PLATFORM)
        .apply();
    t.forget_calls();
    t
}

#[test]
fn a_grant_outlives_what_needs_it_in_a_destroy() {
    let t = applied_platform();
    let moved = "moved {\n  from = local_file.route\n  to = local_file.nat\n}\n";
    t.edit(
        "main.tf",
        "\"local_file\" \"route\"",
        "\"local_file\" \"nat\"",
    )
    .write("moved.tf", moved);
    let plan = ["plan", "--destroy", "--json", "--out", "down.plan"];
    let plan = t.stack(&plan).success().json();
    let rounds = &plan["stages"][0]["rounds"];
    assert_eq!(
        rounds[0]["targets"],
        serde_json::json!(["terraform_data.addon"])
    );
    assert_eq!(rounds[1]["targets"], serde_json::json!([]));
    t.stack(&["apply", "down.plan"]).success();
    assert!(
        t.applies()
            .ends_with(&[vec!["terraform_data.addon".to_owned()], vec![]])
    );
    assert_eq!(resources(&t, "."), [""; 0]);
}

#[test]
fn a_grant_outlives_what_needs_it_in_a_saved_plan() {
    let t = applied_platform();
    t.set_env("TF_VAR_wanted", "0");
    t.stack(&["plan", "--out", "next.plan"])
        .success()
        .says("Round 1  terraform_data.addon");
    t.stack(&["apply", "next.plan"]).success();
    assert_eq!(t.applies(), [vec!["terraform_data.addon"], vec![]]);
    assert_converged(&t, ".");
}

#[test]
#[ignore = "full tier"]
fn what_is_gone_already_is_not_deleted_in_a_later_round() {
    let t = applied_platform();
    std::fs::remove_file(t.path("route")).unwrap();
    let run = t.stack(&["destroy", "--auto-approve", "-v"]);
    let run = run.success();
    assert!(
        !run.stderr.contains("local_file.route: Destroying"),
        "{}",
        run.stderr
    );
    assert!(
        run.stderr.contains("terraform_data.server: Destroying"),
        "{}",
        run.stderr
    );
    assert_eq!(resources(&t, "."), [""; 0]);
}

#[test]
#[ignore = "full tier"]
fn removed_blocks_go_in_the_same_order() {
    let t = Test::isolated();
    let grant = r#"
resource "terraform_data" "grant" { input = terraform_data.server.id }
resource "terraform_data" "drain" { depends_on = [vault_policy.p] }
"#;
    write_vault_root(&t, ".", &format!("{}{grant}", policy("p")));
    t.apply();
    t.forget_calls();
    t.write("main.tf", "").apply();
    assert_eq!(
        t.applies(),
        [vec!["terraform_data.drain", "vault_policy.p"], vec![]]
    );
    assert_eq!(resources(&t, "."), ["terraform_data.server"]);
}

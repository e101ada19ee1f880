use stack_e2e::Test;

use super::{assert_clean, findings};

#[test]
fn a_deleted_resource_is_found_behind_an_edit_and_nothing_is_written() {
    let t = Test::isolated();
    t.write(
        "stack.hcl",
        r#"
terraform "base" { source = "./base" }
terraform "app" {
  source = "./app"
  inputs = { name = terraform.base.outputs.name }
}"#,
    );
    t.write(
        "base/main.tf",
        r#"
resource "terraform_data" "name" { input = "one" }
output "name" { value = terraform_data.name.output }"#,
    );
    t.write(
        "app/main.tf",
        r#"
variable "name" {}
resource "local_file" "app" {
  for_each = toset([var.name])
  filename = "${each.key}.txt"
  content  = "hello"
}
resource "terraform_data" "follows" { input = local_file.app[var.name].id }"#,
    );
    t.apply();
    t.edit("base/main.tf", "one", "two");
    let edit = "terraform.base: unapplied update terraform_data.name";
    assert_eq!(findings(&t, 0), [edit]);

    std::fs::remove_file(t.path("app/one.txt")).unwrap();
    let stored =
        || ["app/terraform.tfstate", ".stack/ledger/default.json"].map(|file| t.read(file));
    let before = stored();
    assert_eq!(
        findings(&t, 2),
        [edit, r#"terraform.app: local_file.app["one"] deleted"#]
    );
    assert_eq!(stored(), before);
    assert!(!t.exists("app/one.txt"));
}

#[test]
fn a_destroy_by_hand_is_drift_and_a_new_resource_is_not() {
    let t = Test::isolated();
    t.write("main.tf", r#"resource "terraform_data" "a" { count = 1 }"#)
        .apply();
    t.terraform(".", &["destroy", "-auto-approve"]).success();
    t.edit("main.tf", "count = 1", "count = 2");
    assert_eq!(
        findings(&t, 2),
        [
            "terraform.main: terraform_data.a[0] deleted",
            "terraform.main: unapplied create terraform_data.a[1]"
        ]
    );
}

/// A server that stands for the test's Vault, with more `arguments`, and a provider configured from it.
fn gated_vault(t: &Test, arguments: &str) -> String {
    let address = &t.vault().url;
    format!(
        r#"resource "terraform_data" "server" {{
  input            = "{address}"
  triggers_replace = 1
  {arguments}
}}
provider "vault" {{ address = terraform_data.server.output }}"#
    )
}

#[test]
#[ignore = "full tier"]
fn changed_fields_are_told_from_edits_also_in_what_the_plan_defers() {
    let t = Test::shared();
    let (server, name) = (gated_vault(&t, ""), t.unique("drift"));
    t.write(
        "main.tf",
        format!(
            r#"
{server}
resource "vault_mount" "kv" {{
  path                      = "{name}"
  type                      = "kv"
  description               = "ours"
  default_lease_ttl_seconds = 60
  listing_visibility        = "hidden"
  lifecycle {{ ignore_changes = [listing_visibility] }}
}}
resource "vault_kv_secret" "login" {{
  path      = "${{vault_mount.kv.path}}/login"
  data_json = jsonencode({{ password = "first-password" }})
}}"#
        ),
    );
    t.apply();
    let tune = |flag: &str| t.run("vault", &["secrets", "tune", flag, &name]).success();
    // One is ignored and the other computed, so no apply would touch them.
    tune("-listing-visibility=unauth");
    tune("-max-lease-ttl=900");
    assert_clean(&t);
    t.edit("main.tf", "= 60", "= 90");
    let edit = "terraform.main: unapplied update vault_mount.kv";
    assert_eq!(findings(&t, 0), [edit]);

    tune("-description=theirs");
    let drift = r#"terraform.main: vault_mount.kv changed, description "ours" > "theirs""#;
    assert_eq!(findings(&t, 2), [drift, edit]);

    t.edit("main.tf", "triggers_replace = 1", "triggers_replace = 2");
    assert_eq!(
        findings(&t, 2),
        [
            drift,
            "terraform.main: unapplied update terraform_data.server"
        ]
    );
    t.stack(&["drift", "-v"])
        .exits(2)
        .never_says("first-password");
}

#[test]
#[ignore = "full tier"]
fn an_edit_before_a_provider_or_one_that_deletes_neither_is_drift_nor_hides_it() {
    let t = Test::shared();
    let server = gated_vault(&t, "depends_on = [terraform_data.option]");
    let name = t.unique("drift");
    t.write(
        "main.tf",
        format!(
            r#"
resource "terraform_data" "option" {{ count = 0 }}
{server}
resource "vault_mount" "kv" {{
  count       = 1
  path        = "{name}"
  type        = "kv"
  description = "ours"
}}"#
        ),
    );
    t.apply();
    let tune = |flag: &str| t.run("vault", &["secrets", "tune", flag, &name]).success();
    tune("-max-lease-ttl=900");
    t.edit("main.tf", "count       = 1", "count       = 0");
    t.stack(&["plan"]).success().never_says("changed outside");

    tune("-description=theirs");
    let drift = r#"terraform.main: vault_mount.kv[0] changed, description "ours" > "theirs""#;
    t.stack(&["plan"]).success().says("changed outside");
    assert_eq!(findings(&t, 2)[0], drift);

    t.edit("main.tf", "count       = 0", "count       = 1");
    t.edit("main.tf", "triggers_replace = 1", "triggers_replace = 2");
    assert_eq!(findings(&t, 2)[0], drift);
    t.edit("main.tf", "count = 0", "count = 1");
    assert_eq!(findings(&t, 2)[0], drift);

    t.write("main.tf", gated_vault(&t, ""));
    let without_its_block = t.stack(&["drift"]).exits(1);
    without_its_block.says("vault_mount.kv[0]: description");
}

//! `provider` blocks, with the real vault and aws providers.

use stack_e2e::{Test, http};

use super::entries;
use crate::modules::*;

const APPLY: [&str; 2] = ["apply", "--auto-approve"];

const TOPIC: &str = "resource \"aws_sns_topic\" \"a\" { name = \"a\" }\n";

const PROVIDER: &str = r#"
provider "vault" {
  address          = ADDRESS
  token            = "root"
  skip_child_token = true
  max_retries      = 0
}
terraform "app" { source = "./app" }
"#;

/// `terraform.server` starts the Vault that `terraform.app` reaches through a child module.
fn with_server(t: &Test) {
    let url = "output \"url\" { value = terraform_data.server.output.url }\n";
    let stack = PROVIDER.replace("ADDRESS", "terraform.server.outputs.url")
        + "terraform \"server\" { source = \"./server\" }\n";
    t.write("server/main.tf", format!("{SERVER}{url}"))
        .write("policies/main.tf", policy("admins"))
        .write("stack.hcl", stack)
        .write(
            "app/main.tf",
            "module \"policies\" { source = \"../policies\" }\nresource \"terraform_data\" \"plain\" {}\n",
        );
    write_vault_script(t, "server");
}

/// A policy on a Vault that runs already, through a provider whose address is `var.url`.
fn with_policy(t: &Test) {
    let url = format!("variable \"url\" {{ default = {VAULT_URL:?} }}\n");
    t.write("app/main.tf", policy("admins"))
        .write("stack.hcl", url + &PROVIDER.replace("ADDRESS", "var.url"));
    write_vault_script(t, ".");
    t.run("sh", &["vault.sh", "start", "8210"]).success();
}

#[test]
fn an_unknown_provider_defers_its_resources_and_no_others() {
    let t = Test::isolated();
    with_server(&t);
    let decoy = t.decoy();
    t.set_env("VAULT_ADDR", &decoy.url);
    let plan = t.plan();
    let app = stage(&plan, "terraform.app");
    assert_eq!(changes(app), ["create terraform_data.plain"]);
    assert_eq!(
        deferred(app),
        ["module.policies.vault_policy.admins <- terraform.server"]
    );
    t.apply();
    assert!(vault_has_policy("admins"));
    assert_eq!(entries(&t, "app"), ["main.tf"]);
    decoy.assert_untouched();
}

#[test]
#[ignore = "full tier"]
fn every_command_gets_the_provider() {
    let t = Test::isolated();
    with_server(&t);
    let decoy = t.decoy();
    t.set_env("VAULT_ADDR", &decoy.url);
    t.stack(&["plan", "--out", "saved"]).success();
    t.stack(&["apply", "saved"]).success();
    t.stack(&["drift"]).success();
    let program = t.engine().program();
    t.stack(&[
        "exec",
        "terraform.app",
        "--",
        program,
        "plan",
        "-detailed-exitcode",
    ])
    .success();

    t.stack(&["plan", "--changed"])
        .success()
        .says("skipped by --changed");

    t.edit("stack.hcl", "max_retries      = 0", "max_retries = 1");
    t.stack(&["plan", "--changed"])
        .success()
        .never_says("skipped by --changed");

    let removed = "removed \"terraform\" \"app\" {\nsource = \"./app\"\ndestroy = true\n}";
    t.edit(
        "stack.hcl",
        "terraform \"app\" { source = \"./app\" }",
        removed,
    );
    t.apply();
    assert!(!vault_has_policy("admins"));
    t.destroy();
    decoy.assert_untouched();
}

#[test]
#[ignore = "full tier"]
fn a_provider_that_has_resources_does_not_move_to_the_default_server() {
    let t = Test::isolated();
    with_policy(&t);
    let decoy = t.decoy();
    t.set_env("VAULT_ADDR", &decoy.url).apply();
    let stack = t.read("stack.hcl");
    t.edit("stack.hcl", "= var.url", "= null")
        .stack(&APPLY)
        .exits(1)
        .says("its `address` would become null")
        .says("stack.hcl:4");
    t.write("stack.hcl", "terraform \"app\" { source = \"./app\" }")
        .stack(&APPLY)
        .exits(1)
        .says("its `address` would become null");

    // The ledger does not hold a sensitive address, only that there was one.
    let secret = stack.replace("= var.url", "= sensitive(var.url)");
    t.write("stack.hcl", secret).apply();
    let removed = "removed \"terraform\" \"app\" {\nsource = \"./app\"\ndestroy = true\n}";
    let refused = t.write("stack.hcl", removed).stack(&APPLY).exits(1);
    refused.says("its `address` would become null");

    t.write("stack.hcl", stack).write("app/main.tf", "").apply();
    assert!(!vault_has_policy("admins"));
    decoy.assert_untouched();
}

#[test]
#[ignore = "full tier"]
fn stages_that_share_a_folder_run_side_by_side_on_different_servers() {
    let t = Test::isolated();
    let (one, two) = (t.start_vault(8220), t.start_vault(8230));
    t.write(
        "app/main.tf",
        r##"
terraform {
  required_providers {
    safe = { source = "hashicorp/vault", configuration_aliases = [safe.own] }
  }
}
variable "name" {}
variable "meeting" {}
resource "vault_policy" "a" {
  provider = safe.own
  name     = var.name
  policy   = "# one"
  provisioner "local-exec" {
    working_dir = var.meeting
    command     = "touch ${var.name}; until [ -f one ] && [ -f two ]; do sleep 0.1; done"
  }
}
"##,
    )
    .write("meeting/.keep", "")
    .write(
        "stack.hcl",
        format!(
            r#"
terraform "app" {{
  for_each = {{ one = {:?}, two = {:?} }}
  source   = "./app"
  timeout  = "5m"
  inputs   = {{ name = each.key, meeting = "${{stack.root}}/meeting" }}
  provider "vault" {{
    alias   = "own"
    address = each.value
    token   = {:?}
    dynamic "headers" {{
      for_each = each.key == "one" ? ["x-stage"] : []
      content {{
        name  = headers.value
        value = stage.id
      }}
    }}
  }}
}}
"#,
            one.url, two.url, one.token
        ),
    );
    t.stack(&["apply", "--auto-approve", "--parallelism", "2"])
        .success();
    let has = |url: &str, name: &str| {
        let url = format!("{url}/v1/sys/policies/acl/{name}");
        let reply = http::request("GET", &url, &[("X-Vault-Token", &one.token)], "");
        reply.unwrap().status == 200
    };
    assert!(has(&one.url, "one") && has(&two.url, "two"));
    assert!(!has(&one.url, "two") && !has(&two.url, "one"));
}

#[test]
#[ignore = "full tier"]
fn a_saved_plan_is_not_applied_in_another_region() {
    let t = Test::isolated();
    t.moto();
    t.write("queue/main.tf", TOPIC).write(
        "stack.hcl",
        r#"
provider "aws" { region = env("REGION") }
terraform "queue" { source = "./queue" }
"#,
    );
    t.set_env("REGION", "eu-west-1")
        .stack(&["plan", "--out", "saved"])
        .success();
    (t.set_env("REGION", "us-west-2").stack(&["apply", "saved"]))
        .exits(3)
        .says("the region of provider.aws is us-west-2");
}

#[test]
#[ignore = "full tier"]
fn the_heading_says_where_the_aws_provider_acts() {
    let t = Test::isolated();
    t.moto();
    t.write("queue/main.tf", TOPIC).write(
        "stack.hcl",
        r#"
provider "aws" {
  region = "eu-west-1"
  assume_role { role_arn = sensitive("arn:aws:iam::111122223333:role/deploy") }
  default_tags { tags = { stage = stage.id } }
}
terraform "queue" { source = "./queue" }
"#,
    );
    t.apply()
        .says("aws region eu-west-1 role (sensitive)")
        .never_says("role/deploy");
    let topic = |name| attribute(&t, "queue", "a", name);
    assert_eq!(topic("arn"), "arn:aws:sns:eu-west-1:111122223333:a");
    assert_eq!(topic("tags_all")["stage"], "queue");
}

//! `generate` blocks, and the mirror in which a module with additions runs.

use stack_e2e::Test;

use super::entries;
use crate::modules::*;

#[test]
fn a_generated_file_changes_no_path_and_nothing_in_the_folder() {
    let t = Test::isolated();
    t.write("child/main.tf", "output \"path\" { value = path.module }\n")
        .write("beside.txt", "beside")
        .write("app/size.tf", "locals { size = 1 }\n")
        .write(
            "app/main.tf",
            r#"
module "child" { source = "../child" }
resource "terraform_data" "paths" {
  input = [path.module, module.child.path, abspath(path.module), path.cwd, file("../beside.txt")]
}
resource "terraform_data" "sized" {
  count = local.size - 1
  provisioner "local-exec" { command = "cat files/note > made.txt" }
}
"#,
        )
        .write("stack.hcl", "terraform \"app\" {\nsource = \"./app\"\n}\n")
        .apply();

    t.write(
        "stack.hcl",
        r#"
terraform "app" {
  source = "./app"
  inputs = { size = 2 }
  generate "size.tf" {
    contents = <<-HCL
      variable "size" {}
      locals { size = var.size }
      output "size" { value = length(terraform_data.sized) }
    HCL
  }
  generate "files/note" { contents = stage.id }
}
output "size" { value = terraform.app.outputs.size }
"#,
    );
    assert_eq!(
        changes(stage(&t.plan(), "terraform.app")),
        ["create terraform_data.sized[0]"]
    );
    t.apply().says("size = 1");
    assert_eq!(entries(&t, "app"), ["made.txt", "main.tf", "size.tf"]);
    assert_eq!(t.read("app/made.txt"), "app");
    assert_eq!(t.read("app/size.tf"), "locals { size = 1 }\n");
    assert_eq!(resources(&t, "app").len(), 2);
}

#[test]
#[ignore = "full tier"]
fn a_file_that_is_not_known_yet_defers_the_stage_and_may_hold_its_backend() {
    let t = Test::isolated();
    t.write(
        "first/main.tf",
        "resource \"terraform_data\" \"a\" { input = \"states\" }\n\
         output \"folder\" { value = terraform_data.a.output }\n",
    )
    .write("app/main.tf", "resource \"terraform_data\" \"a\" {}\n")
    .write(
        "stack.hcl",
        r#"
terraform "first" { source = "./first" }
terraform "app" {
  for_each  = toset(["a", "b"])
  source    = "./app"
  workspace = "default"
  generate "backend.tf" {
    contents = <<-HCL
      terraform {
        backend "local" { path = "../${terraform.first.outputs.folder}/${each.key}/terraform.tfstate" }
      }
    HCL
  }
}
"#,
    );
    assert_eq!(
        stage(&t.plan(), "terraform.app[\"a\"]")["action"],
        "deferred"
    );
    t.apply();
    t.stack(&["plan"]).success().says("No changes");
    for dir in ["states/a", "states/b"] {
        assert_eq!(resources(&t, dir), ["terraform_data.a"]);
    }
    t.destroy();
    assert!(resources(&t, "states/a").is_empty());
    assert_eq!(std::fs::read_dir(t.path("app")).unwrap().count(), 1);
}

#[test]
#[ignore = "full tier"]
fn a_secret_in_a_generated_file_or_a_provider_stays_private() {
    const SECRET: &str = "correct-horse-battery";
    let t = Test::isolated();
    let vault = t.start_vault(8220);
    t.write(
        "app/main.tf",
        policy("admins")
            + r#"
resource "terraform_data" "a" { input = upper(local.password) }
resource "terraform_data" "b" { input = upper(file("password.txt")) }
"#,
    )
    .write(
        "stack.hcl",
        r#"
variable "secret" { sensitive = true }
terraform "app" {
  source = "./app"
  provider "vault" {
    address = env("ADDRESS")
    token   = env("TOKEN")
    headers {
      name  = "x-password"
      value = var.secret
    }
  }
  generate "password.tf" { contents = "locals { password = \"${var.secret}\" }" }
  generate "password.txt" { contents = var.secret }
}
"#,
    )
    .set_env("ADDRESS", &vault.url)
    .set_env("TOKEN", &vault.token)
    .set_env("STACK_VAR_secret", SECRET);
    for command in [&["plan", "--out", "saved"][..], &["apply", "saved"]] {
        (t.stack(command).success())
            .never_says(SECRET)
            .never_says(&SECRET.to_uppercase());
    }
    t.edit("stack.hcl", "\\\" }\"", "\\\" + nothing.a }\"")
        .stack(&["plan"])
        .exits(1)
        .says("which is sensitive")
        .never_says(SECRET);
    let files = t.files_containing(".", SECRET);
    assert!(files.is_empty(), "{files:?}");
}

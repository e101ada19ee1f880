//! `data "terraform_state"` reads a state that the stack does not own.

use stack_e2e::Test;

const OTHER: &str = r#"
resource "terraform_data" "db" { input = { port = 5432 } }
output "name" { value = "main" }
output "password" {
  value     = "correct-horse-battery"
  sensitive = true
}
"#;

const READER: &str = r#"
output "address" {
  value = "${data.terraform_state.other.outputs.name}:${data.terraform_state.other.resources["terraform_data.db"].output.port}"
}
output "password" {
  value     = data.terraform_state.other.outputs.password
  sensitive = true
}
"#;

fn assert_reads(t: &Test) {
    assert_eq!(
        t.stack(&["output", "--raw", "address"])
            .success()
            .stdout
            .trim(),
        "main:5432"
    );
    t.stack(&["output", "-v"])
        .success()
        .never_says("correct-horse-battery");
}

#[test]
fn from_a_local_file() {
    let t = Test::isolated();
    t.write("other/main.tf", OTHER)
        .terraform("other", &["apply", "-auto-approve"])
        .success();
    let data = "data \"terraform_state\" \"other\" {\n  backend = \"local\"\n  config = { path = \"other/terraform.tfstate\" }\n}\n";
    t.write("stack.hcl", format!("{data}{READER}"));
    assert_reads(&t);
    t.edit("stack.hcl", "other/terraform", "missing/terraform");
    t.stack(&["output"])
        .exits(1)
        .says("data.terraform_state.other found no state");
}

#[test]
fn from_s3_with_good_and_bad_credentials() {
    let t = Test::shared();
    let minio = t.minio();
    let endpoint = match t.engine() {
        stack_e2e::Engine::OldTerraform => {
            format!("endpoint = {:?}\nforce_path_style = true", minio.url)
        }
        _ => format!(
            "endpoints = {{ s3 = {:?} }}\nuse_path_style = true\nskip_requesting_account_id = true\nskip_s3_checksum = true",
            minio.url
        ),
    };
    let config = format!(
        "bucket = {:?}\nkey = {:?}\nregion = \"us-east-1\"\n{endpoint}\n\
         skip_credentials_validation = true\nskip_metadata_api_check = true\n",
        stack_e2e::Minio::BUCKET,
        t.unique("other"),
    );
    t.write(
        "other/main.tf",
        format!("{OTHER}terraform {{\nbackend \"s3\" {{\n{config}}}\n}}\n"),
    );
    t.terraform("other", &["init"]).success();
    t.terraform("other", &["apply", "-auto-approve"]).success();
    let data = format!(
        "data \"terraform_state\" \"other\" {{\nbackend = \"s3\"\nconfig = {{\n{config}}}\n}}\n"
    );
    t.write("stack.hcl", format!("{data}{READER}"));
    assert_reads(&t);

    t.set_env("AWS_SECRET_ACCESS_KEY", "no-longer-valid");
    t.stack(&["output"])
        .exits(1)
        .says("data.terraform_state.other cannot read its state")
        .says("403");
}

//! The stack file is read and checked before anything runs.

use crate::Test;

const MODULE: &str = r#"
variable "name" { type = string }
output "endpoint" { value = "https://${var.name}" }
"#;

#[test]
fn a_stack_that_is_not_valid_runs_nothing() {
    let t = Test::with_programs(&["touch"]);
    t.write("infra/main.tf", MODULE).write(
        "stack.hcl",
        r#"
task "first" { command = ["touch", "ran"] }

terraform "infra" {
  for_each  = toset(["a", "b"])
  source    = "./infra"
  workspace = "shared"
  inputs    = { name = each.key }
}
"#,
    );
    t.stack(&["apply", "--auto-approve"])
        .exits(1)
        .says("would share one Terraform state");
    assert!(!t.exists("ran"));
}

#[test]
fn a_stack_file_is_read_as_editors_save_it() {
    let text =
        "locals {\n\tname = \"é\"\n}\noutput \"text\" {\n\tvalue = <<EOT\n${local.name}\nEOT\n}";
    let crlf = text.replace('\n', "\r\n");
    let utf16 = format!("\u{feff}{crlf}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let t = Test::new();
    for bytes in [
        format!("\u{feff}{text}").into_bytes(),
        crlf.into_bytes(),
        utf16,
    ] {
        t.write("é dir/stack.hcl", bytes);
        assert_eq!(
            t.stack(&["-C", "é dir", "output", "--raw", "text"])
                .success()
                .stdout,
            "é\n"
        );
    }
}

fn with_backend(block: &str, stage: &str) -> Test {
    let t = Test::new();
    let environments = "environment \"default\" {}\nenvironment \"prod\" {}\n";
    t.write("app/main.tf", format!("terraform {{\n{block}\n}}\n"))
        .write(
            "stack.hcl",
            format!("{environments}terraform \"app\" {{\nsource = \"./app\"\n{stage}\n}}\n"),
        );
    t
}

#[test]
fn a_backend_with_one_workspace_cannot_serve_an_environment() {
    let named =
        |header| format!("{header} {{\norganization = \"a\"\nworkspaces {{ name = \"app\" }}\n}}");
    let http = "backend \"http\" { address = \"http://state.test\" }".to_owned();
    for block in [http.clone(), named("cloud"), named("backend \"remote\"")] {
        let t = with_backend(&block, "");
        t.stack(&["validate"])
            .exits(1)
            .says("`terraform.app` needs the workspace `prod`")
            .says("app/main.tf:2");
        t.stack(&["validate", "-e", "default"]).success();
        t.stack(&["graph"]).success();
    }
    let own = "backend \"http\" { address = \"http://state.test/${stack.environment}\" }";
    with_backend(&http, own).stack(&["validate"]).success();
}

#[test]
fn a_backend_that_may_run_remotely_gets_a_warning() {
    with_backend("cloud {\nworkspaces { tags = [\"app\"] }\n}", "")
        .stack(&["validate"])
        .success()
        .says("only if its workspaces use local execution");
}

#[test]
fn a_modules_key_tells_two_states_apart() {
    let t = Test::new();
    for name in ["a", "b"] {
        let module = format!("terraform {{\nbackend \"s3\" {{ key = {name:?} }}\n}}\n");
        t.write(format!("{name}/main.tf"), module);
    }
    t.write(
        "stack.hcl",
        r#"
stack { name = "shop" }
backend "s3" { bucket = "states" }
terraform "a" { source = "./a" }
terraform "b" { source = "./b" }
"#,
    );
    t.stack(&["validate"]).success();
    t.edit("b/main.tf", "\"b\"", "\"a\"")
        .stack(&["validate"])
        .exits(1)
        .says("would share one Terraform state");
}

#[test]
fn a_misspelt_default_input_gets_a_warning() {
    let t = Test::new();
    t.write("app/main.tf", "variable \"region\" { default = \"us\" }")
        .write(
            "stack.hcl",
            r#"
defaults "terraform" { inputs = { regoin = "eu", account = 1 } }
terraform "app" { source = "./app" }
"#,
        );
    t.stack(&["validate"])
        .success()
        .says("did you mean `region`?")
        .never_says("input `account`");
}

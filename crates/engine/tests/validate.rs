//! `Project::validate` finds every mistake in one pass, with no tool and no credentials.
#![allow(clippy::unwrap_used)]

use std::fmt::Write;
use std::fs;

use stack_engine::{Host, Project};
use stack_hcl_parse::stack::Assignments;

const MODULE: &str = r#"
variable "name" { type = string }
output "endpoint" { value = "https://${var.name}" }
"#;

/// Validates a stack that has the module in `infra`. An error is the text of all that was found.
fn validate(stack: &str, environment: Option<&str>) -> Result<(), String> {
    let dir = tempfile::tempdir().unwrap();
    fs::create_dir(dir.path().join("infra")).unwrap();
    fs::write(dir.path().join("infra/main.tf"), MODULE).unwrap();
    fs::write(dir.path().join("stack.hcl"), stack).unwrap();
    let assignments = Assignments {
        environment: environment.map(String::from),
        ..Assignments::default()
    };
    let mut host = Host::default();
    host.env
        .insert("PATH".into(), dir.path().join("empty").into());

    let problems = Project::load(dir.path(), None, assignments, host)
        .unwrap()
        .validate();
    let mut text = String::new();
    for problem in problems.iter() {
        writeln!(text, "{}", problem.message()).unwrap();
        for (span, label) in problem.labels() {
            writeln!(text, "{span} {label}").unwrap();
        }
        for line in problem.detail().into_iter().chain(problem.help()) {
            writeln!(text, "{line}").unwrap();
        }
    }
    if problems.has_errors() {
        Err(text)
    } else {
        Ok(())
    }
}

#[track_caller]
fn assert_invalid(stack: &str, environment: Option<&str>, mentions: &[&str]) {
    let text = validate(stack, environment).unwrap_err();
    for mention in mentions {
        assert!(text.contains(mention), "no {mention:?} in:\n{text}");
    }
}

#[test]
fn reports_mistakes_of_every_kind_at_once() {
    let stack = r#"
variable "region" { type = string }

terraform "infra" {
  source = "./infra"
  inputs = { nmae = var.regoin }
}

helm "app" {
  chart   = "./charts/app"
  timeuot = "5m"
  values  = { url = terraform.infra.outputs.endpont }
}

task "a" {
  depends_on = [task.b]
  command    = ["true"]
}

task "b" {
  depends_on = [task.a]
  command    = ["true"]
}
"#;
    let mentions = [
        "did you mean `var.region`?",
        "did you mean `name`?",
        "did you mean `timeout`?",
        "did you mean `endpoint`?",
        "the chart charts/app does not exist",
        "cycle",
        "stack.hcl:11",
    ];
    assert_invalid(stack, None, &mentions);
}

#[test]
fn needs_no_values_and_checks_every_environment() {
    let stack = r#"
variable "token" { sensitive = true }
variable "timeout" { default = "1m" }

environment "dev-*" {}
environment "prod" { variables = { timeout = "soon" } }

terraform "infra" {
  source  = "./infra"
  inputs  = { name = stack.environment }
  env     = { TOKEN = var.token, KEY = env("ONLY_SET_IN_PRODUCTION") }
  timeout = var.timeout
}
"#;
    assert_invalid(stack, None, &["invalid `timeout`", "In environment prod."]);
    assert_eq!(validate(stack, Some("dev-ann")), Ok(()));
    assert_eq!(validate(&stack.replace("soon", "1h"), None), Ok(()));
}

#[test]
fn a_fixed_workspace_would_be_shared() {
    let stack = r#"
environment "dev-*" {}
terraform "infra" {
  source    = "./infra"
  inputs    = { name = "a" }
  workspace = "w"
}
"#;
    assert_invalid(stack, Some("dev-a"), &["every environment would share"]);
    let apart = stack.replace("\"w\"", "stack.environment");
    assert_eq!(validate(&apart, None), Ok(()));
}

//! The plan as people read it: one page, or a pull-request comment.

mod contents;
mod reading;
mod size;

use stack_e2e::{Engine, Test};

use crate::transcript;

const STACK: &str = r#"
stack { name = "shop" }
variable "release" { default = 1 }
variable "password" {
  default   = "correct-horse"
  sensitive = true
}
terraform "infra" {
  source = "./infra"
  inputs = { release = var.release, password = "${var.password}-${var.release}" }
}
task "announce" {
  command = ["echo", terraform.infra.outputs.server]
}
output "release" { value = var.release }
"#;

const INFRA: &str = r#"
variable "release" { type = number }
variable "password" {
  type      = string
  sensitive = true
}
resource "terraform_data" "server" {
  triggers_replace = var.release
}
resource "terraform_data" "config" {
  input = {
    password = var.password
    port     = 8080 + var.release
    script   = "set -e\ncd /srv\nfetch\nunpack\nstart v${var.release}\n"
  }
}
resource "terraform_data" "old" {
  count = var.release == 1 ? 1 : 0
}
output "server" { value = terraform_data.server.id }
"#;

const ROUNDS: &str = r#"resource "terraform_data" "seed" {
}
resource "terraform_data" "shard" {
  count = length(terraform_data.seed.id) > 0 ? 2 : 0
}
"#;

#[test]
fn a_stack_from_creation_to_its_second_release() {
    let t = Test::isolated().with_engine(Engine::Terraform);
    t.write("stack.hcl", STACK).write("infra/main.tf", INFRA);
    insta::assert_snapshot!("create", transcript::of_stdout(&t, &t.stack(&["plan"])));
    insta::assert_snapshot!("summary", transcript::of_stdout(&t, &t.apply()));

    let update = t.stack(&["plan", "--var", "release=2"]);
    update.never_says("correct-horse");
    insta::assert_snapshot!("update", transcript::of_stdout(&t, &update));
    let comment = t.stack(&["plan", "--var", "release=2", "--format", "markdown"]);
    insta::assert_snapshot!("markdown", transcript::of_stdout(&t, &comment));
}

#[test]
fn rounds_come_with_their_reasons() {
    let t = Test::isolated().with_engine(Engine::Terraform);
    t.write("main.tf", ROUNDS);
    insta::assert_snapshot!(
        "rounds_explained",
        transcript::of(&t, &t.stack(&["rounds", "."]))
    );
    insta::assert_snapshot!(
        "rounds_planned",
        transcript::of_stdout(&t, &t.stack(&["plan"]))
    );

    let events = t
        .stack(&["apply", "--auto-approve", "--json"])
        .success()
        .events();
    let rounds = events.last().unwrap()["stages"][0]["rounds"]
        .as_array()
        .unwrap();
    let targets: Vec<String> = rounds
        .iter()
        .map(|round| round["targets"].to_string())
        .collect();
    assert_eq!(targets, [r#"["terraform_data.seed"]"#, "[]"]);
    for kind in ["applying", "round_started", "resource"] {
        assert!(
            events
                .iter()
                .any(|event| event["type"] == kind && event["step"] == "terraform.main"),
            "{kind}"
        );
    }
}

#[test]
fn escapes_in_names_values_and_tool_output_are_inert_in_every_view() {
    let t = Test::isolated();
    t.write(
        "stack.hcl",
        r#"
locals { text = "a\u001b]0;title\u0007\u009b2J\u202e\r<b>" }
task "say" {
  for_each = toset([local.text])
  command  = ["sh", "-c", "echo \"$0\"; echo \"$0\" >&2; exit $CODE", local.text]
  env      = { CODE = env("CODE", "0") }
}
output "text" { value = local.text }
"#,
    );
    for (line, code) in [
        ("plan -v", 0),
        ("plan --json", 0),
        ("plan --format markdown", 0),
        ("graph --json", 0),
        ("apply --auto-approve -v", 1),
        ("apply --auto-approve -v --json", 1),
        ("apply --auto-approve", 0),
        ("output", 0),
        ("output text", 0),
        ("output --json", 0),
    ] {
        let args: Vec<&str> = line.split(' ').collect();
        let run = t
            .stack_command(&args)
            .env("CODE", code.to_string())
            .run()
            .exits(code);
        run.says("title");
        let active = |c: char| (c.is_control() && c != '\n') || c == '\u{202e}';
        assert!(!run.output().contains(active), "{line}");
    }
    let raw = t.stack(&["output", "--raw", "text"]).success();
    assert_eq!(raw.stdout, "a\u{1b}]0;title\u{7}\u{9b}2J\u{202e}\r<b>");
}

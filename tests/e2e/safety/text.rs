//! Users' text arrives unchanged, and an instance key is never a path or a flag.

use serde_json::{Value, json};
use stack_e2e::Test;

const TEXTS: [&str; 16] = [
    "${x} $${y} %{ if z }",
    "{{ .x }}",
    r#"say "hi", it's \n \"#,
    "a,b=c.d[0]",
    "one\n  two\r\n\tthree\n",
    "--help",
    "🦀 é\u{2028}\u{85}",
    "yes",
    "null",
    "~",
    "010",
    "1e3",
    "2001-01-01",
    " # a: b ",
    "$(touch ran) `touch ran` $HOME",
    "",
];

/// A project whose variable `texts` holds [`TEXTS`], by `t0`, `t1` and so on.
fn project(t: &Test, blocks: &str) -> Value {
    let named = TEXTS.iter().enumerate();
    let texts: Value = named.map(|(n, text)| (format!("t{n}"), *text)).collect();
    t.write("texts.json", json!({ "texts": texts }).to_string())
        .write(
            "stack.hcl",
            format!("variable \"texts\" {{ type = map(string) }}\n{blocks}"),
        )
        .write(
            "module/main.tf",
            r#"
variable "texts" {}
resource "terraform_data" "x" { input = var.texts }
output "texts" { value = terraform_data.x.output }"#,
        );
    texts
}

#[track_caller]
fn stack(t: &Test, args: &[&str]) -> stack_e2e::Run {
    t.stack(&[args, &["--var-file", "texts.json"]].concat())
        .success()
}

#[test]
fn text_and_keys_pass_through_terraform_to_a_task() {
    const KEY: &str = "-x/../../../../escaped \"${y}\"\n🦀";
    let t = Test::isolated();
    project(
        &t,
        r#"
variable "key" {}
terraform "a" {
  for_each = toset([var.key])
  source   = "./module"
  inputs   = { texts = merge(var.texts, { key = each.key }) }
}
task "b" {
  for_each = terraform.a[var.key].outputs.texts
  command  = ["sh", "-c", "printf '%s|%s' \"$1\" \"$TEXT\" >$0", each.key, each.value]
  env      = { TEXT = each.value }
}
task "c" {
  for_each = toset([var.key, "..", "/"])
  command  = ["echo", each.key]
}"#,
    );
    t.set_env("STACK_VAR_key", KEY);
    stack(&t, &["apply", "--auto-approve"]);
    for (n, text) in TEXTS.iter().enumerate() {
        assert_eq!(t.read(format!("t{n}")), format!("{text}|{text}"));
    }
    assert_eq!(t.read("key"), format!("{KEY}|{KEY}"));
    assert!(!t.exists("ran"));
    stack(&t, &["plan", "--detailed-exitcode"]);

    let states = t.files_containing("..", "\"lineage\"");
    assert!(!states.is_empty());
    for state in states {
        let workspaces = state.canonicalize().unwrap();
        let workspaces = workspaces.ancestors().nth(2).unwrap();
        assert!(
            workspaces.ends_with("module/terraform.tfstate.d"),
            "{state:?}"
        );
    }
    let named_by_key = t.run("find", &["..", "-name", "escaped*"]).success();
    assert_eq!(named_by_key.stdout, "");
    let mut args = t.calls().into_iter().flat_map(|call| call.args);
    assert_eq!(args.find(|arg| arg.starts_with("-x")), None);
}

#[test]
fn text_and_keys_pass_through_terraform_to_helm_and_nomad() {
    let t = Test::shared();
    t.kubernetes();
    t.nomad();
    let name = t.unique("text");
    let blocks = r#"
terraform "a" {
  source = "./module"
  inputs = { texts = var.texts }
}
locals { keys = toset(["--dry-run/../X y"]) }
helm "b" {
  for_each  = local.keys
  chart     = "./chart"
  namespace = "NAME"
  values    = { texts = terraform.a.outputs.texts }
}
nomad "c" {
  for_each = local.keys
  file     = "./job.hcl"
  inputs   = { texts = terraform.a.outputs.texts }
}"#;
    let texts = project(&t, &blocks.replace("NAME", &name));
    t.write(
        "chart/Chart.yaml",
        "{apiVersion: v2, name: b, version: 1.0.0}",
    );
    // In base64, so that only the way in is tried, and not the chart's own quoting.
    t.write(
        "chart/templates/all.yaml",
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: texts}\n\
         data:\n  json: {{ toJson .Values.texts | b64enc }}\n",
    );
    let job = r#"
variable "texts" { type = map(string) }
job "NAME" {
  meta = var.texts
  group "g" {
    count = 0
    task "t" {
      driver = "raw_exec"
      config { command = "/bin/true" }
    }
  }
}"#;
    t.write("job.hcl", job.replace("NAME", &name));
    stack(&t, &["apply", "--auto-approve"]);

    let decoded = "-ogo-template={{base64decode .data.json}}";
    let in_helm = t.run("kubectl", &["get", "-n", &name, "configmap/texts", decoded]);
    assert_eq!(in_helm.success().json(), texts);
    let in_nomad = t.run("nomad", &["operator", "api", &format!("/v1/job/{name}")]);
    assert_eq!(in_nomad.success().json()["Meta"], texts);
    stack(&t, &["plan", "--detailed-exitcode"]);
    stack(&t, &["destroy", "--auto-approve"]);
}

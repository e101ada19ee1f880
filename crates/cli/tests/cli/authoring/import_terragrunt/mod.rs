//! `stack import terragrunt`, as far as it needs no tool.

mod files;
mod secrets;

use serde_json::{Value, json};

use crate::Test;
use crate::editors::ways_to_save;

const INCLUDE: &str =
    "include \"root\" {\n  path = find_in_parent_folders(\"root.hcl\")\n  expose = true\n}\n";
const REMOTE: &str = "terraform { source = \"tfr:///acme/thing/aws?version=1.0.0\" }\n";
const LOCAL: &str = "terraform { source = \"../module\" }\n";

const ROOT: &str = r#"
locals {
  region = "eu-west-1"
  tags   = { team = "payments", owner = get_env("OWNER", "nobody") }
}
remote_state {
  backend = "s3"
  config = {
    bucket         = "acme-state"
    key            = "${path_relative_to_include()}/terraform.tfstate"
    region         = local.region
    s3_bucket_tags = local.tags
  }
}
generate "provider" {
  path      = "provider.tf"
  if_exists = "overwrite_terragrunt"
  contents  = <<-EOF
    provider "aws" {
      region = "${local.region}"
    }
  EOF
}
inputs = { tags = local.tags }
"#;

fn unit(t: &Test, dir: &str, rest: &str) {
    t.write(
        format!("{dir}/terragrunt.hcl"),
        format!("{INCLUDE}{REMOTE}{rest}\n"),
    );
}

fn with_root() -> Test {
    let t = Test::new();
    t.write("root.hcl", ROOT);
    t
}

/// Imports, and holds the file against `validate` and `fmt`. Gives its text on one line, and each
/// thing that is left over.
fn import(t: &Test) -> (String, Vec<String>) {
    let report = t
        .stack(&["import", "terragrunt", "--json"])
        .success()
        .json();
    println!("{}", t.read("stack.hcl"));
    t.stack(&["validate"]).success();
    t.stack(&["fmt", "--check"]).success();
    let line = |it: &Value| {
        let [file, message] = ["file", "message"].map(|key| it[key].as_str().unwrap());
        let line = format!("{file}:{}: {message}", it["line"]);
        assert!(
            t.read("stack.hcl").contains(&format!("# TODO {line}")),
            "{line}"
        );
        line
    };
    let left_over = report["left_over"].as_array().unwrap().iter().map(line);
    let text = t.read("stack.hcl");
    (
        Vec::from_iter(text.split_whitespace()).join(" "),
        left_over.collect(),
    )
}

#[track_caller]
fn has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no `{part}` in {text}");
    }
}

#[test]
fn what_units_share_stands_once_and_wiring_stays_wiring() {
    let t = with_root();
    unit(&t, "network", "prevent_destroy = true");
    unit(&t, "dns", "dependencies { paths = [\"../network\"] }");
    let app = r#"dependency "net" {
  config_path  = "../network"
  mock_outputs = { id = "mock" }
}
inputs = { name = "on-${dependency.net.outputs.id}", ids = dependency.net.outputs.subnets[*].id }"#;
    unit(&t, "app", app);
    assert_eq!(import(&t).1, [""; 0]);
    let file = t.read("stack.hcl");
    let expected = r#"variable "owner" { default = env("OWNER", "nobody") }

locals { region = "eu-west-1" }

backend "s3" {
  bucket = "acme-state"
  key    = "${stage.name}/terraform.tfstate"
  region = local.region
}

provider "aws" { region = local.region }

# With loose_inputs, a module gets its inputs as it did from Terragrunt.
defaults "terraform" {
  loose_inputs = true

  inputs = {
    tags = {
      team  = "payments"
      owner = var.owner
    }
  }
}

terraform "network" {
  source          = "tfr:///acme/thing/aws?version=1.0.0"
  prevent_destroy = true
}

terraform "app" {
  source = "tfr:///acme/thing/aws?version=1.0.0"

  inputs = {
    name = "on-${terraform.network.outputs.id}"
    ids  = terraform.network.outputs.subnets[*].id
  }
}

terraform "dns" {
  source     = "tfr:///acme/thing/aws?version=1.0.0"
  depends_on = [terraform.network]
}
"#;
    assert_eq!(file.split_once("}\n\n").unwrap().1, expected);
    t.stack(&["import", "terragrunt"])
        .exits(1)
        .says("left as it is");
    assert_eq!(t.read("stack.hcl"), file);
}

#[test]
fn a_file_as_users_save_it_gives_the_same_stack() {
    let t = with_root();
    unit(&t, "a", "");
    let printed = || {
        t.stack(&["import", "terragrunt", "--stdout"])
            .success()
            .stdout
    };
    let clean = printed();
    for (way, bytes) in ways_to_save(ROOT) {
        t.write("root.hcl", bytes);
        assert_eq!(printed(), clean, "{way}");
    }
    assert!(!t.exists("stack.hcl"));
}

#[test]
fn what_cannot_be_carried_over_is_listed_and_marked() {
    let t = Test::new();
    let hook = "terraform {\n  before_hook \"login\" {\n    commands = [\"plan\"]\n    execute = [\"login\"]\n  }\n}\n";
    t.write("a/main.tf", "")
        .write("a/terragrunt.hcl", format!("{hook}iam_role = \"x\"\ninputs = {{ at = timestamp(), kept = 1 }}\n"))
        .write("b/terragrunt.hcl", "terraform { source = \"s3::https://example.com/b.zip\" }\n")
        .write("c/terragrunt.hcl", "inputs = {\n")
        .write("d/main.tf", "")
        .write("d/terragrunt.hcl", "dependency \"b\" { config_path = \"../b\" }\ninputs = { b = dependency.b.outputs.id }\n");
    let (text, left_over) = import(&t);
    let places = Vec::from_iter(left_over.iter().map(|it| it.split(": ").next().unwrap()));
    assert_eq!(
        places,
        [
            "a/terragrunt.hcl:2",
            "a/terragrunt.hcl:7",
            "a/terragrunt.hcl:8",
            "b/terragrunt.hcl:1",
            "c/terragrunt.hcl:1",
            "d/terragrunt.hcl:1",
        ]
    );
    has(&text, &["inputs = { kept = 1 }", "b has no stage"]);
}

#[test]
fn a_value_that_chooses_a_file_is_guarded() {
    let t = with_root();
    t.write("dev.hcl", "locals { size = 1 }\n");
    unit(
        &t,
        "a",
        "inputs = read_terragrunt_config(\"../${get_env(\"TIER\")}.hcl\").locals",
    );
    t.stack(&["import", "terragrunt", "--stdout"])
        .says("TIER is not set");
    t.set_env("TIER", "dev");
    has(&import(&t).0, &["size = 1"]);
    t.set_env("TIER", "prod");
    t.stack(&["validate"])
        .exits(1)
        .says("was imported for another value");
}

#[test]
fn an_excluded_unit_gets_no_stage_and_is_read_as_a_state() {
    let t = with_root();
    unit(
        &t,
        "old",
        "feature \"old\" { default = false }\nexclude {\n  if = !feature.old.value\n  actions = [\"all\"]\n}",
    );
    unit(
        &t,
        "app",
        "dependency \"old\" { config_path = \"../old\" }\ninputs = dependency.old.outputs",
    );
    let with_flag = t.stack(&["import", "terragrunt", "--stdout", "--var", "old=true"]);
    with_flag.success().says("terraform \"old\"");
    let (text, left_over) = import(&t);
    has(
        &text,
        &[
            "data \"terraform_state\" \"old\"",
            "key = \"old/terraform.tfstate\"",
        ],
    );
    assert!(
        left_over.is_empty() && !text.contains("terraform \"old\""),
        "{text}"
    );
}

/// `x` is a look-up, so each expression has to be written back out.
#[test]
fn an_expression_that_waits_for_a_run_keeps_its_value() {
    let cases = [
        ("(x.n + 1) * -x.n - (1 - x.n)", json!(-5)),
        (
            "!(x.n > 1 && x.s == \"a\") ? 1 : (x.n == 2 ? 2 : 3)",
            json!(2),
        ),
        (
            "[for local in x.l : [for k, v in local : \"${k}${v}\"] if local.a > 1]",
            json!([["a2"]]),
        ),
        ("{ for v in x.l : x.s => v.a... }", json!({ "a": [1, 2] })),
        (
            "[for k, v in { b = x.n, a = 1 } : [k, v]]",
            json!([["a", 1], ["b", 2]]),
        ),
        ("element(x.l[*].a, 1) + (x.l[*].a)[0]", json!(3)),
        (
            "\"%{ for v in x.l }${v.a}%{ if v.a == 1 },%{ else }.%{ endif }%{ endfor }\"",
            json!("1,2."),
        ),
        ("\"${\"$\"}${x.s} $${x}\"", json!("$a ${x}")),
        (
            "<<-EOF\n  one ${x.s}\n\n    $${two}\n  EOF\n",
            json!("one a\n\n  ${two}\n"),
        ),
        ("merge({ s = 1, t = 1 }, x, { n = 5 }).s", json!("a")),
        (
            "try(x.missing, { a = 1 }.b, lookup(x, \"s\", 0))",
            json!("a"),
        ),
        ("x.n == 2 ? \"fine\" : { a = 1 }.b", json!("fine")),
        ("{ (x.s) = true ? 1 : \"a\" }", json!({ "a": "1" })),
        ("max(x.l[*].a...)", json!(2)),
    ];
    let t = Test::new();
    let inputs = cases
        .iter()
        .enumerate()
        .map(|(at, it)| format!("c{at} = {}\n", it.0));
    let data = r#"{ "n": 2, "s": "a", "l": [{ "a": 1 }, { "a": 2 }] }"#;
    let inputs = String::from_iter(inputs);
    let unit = format!("inputs = [for x in [jsondecode(file(\"x.json\"))] : {{\n{inputs}}}][0]\n");
    t.write("main.tf", "")
        .write("x.json", data)
        .write("terragrunt.hcl", unit);
    assert_eq!(import(&t).1, [""; 0]);
    let file = t.read("stack.hcl");
    let (_, written) = file.split_once("\n  inputs = ").unwrap();

    t.write(
        "stack.hcl",
        format!(
            "output \"all\" {{\n  value = jsonencode({})\n}}\n",
            written.trim_end().trim_end_matches('}')
        ),
    );
    let all = t.stack(&["output", "--raw", "all"]).success().json();
    for (at, (expression, value)) in cases.iter().enumerate() {
        assert_eq!(&all[format!("c{at}")], value, "{expression}");
    }
}

#[test]
fn a_file_that_reads_itself_is_an_error_and_no_crash() {
    let t = Test::new();
    t.stack(&["import", "terragrunt"])
        .exits(1)
        .says("no Terragrunt unit");
    t.write("a/main.tf", "")
        .write(
            "a/terragrunt.hcl",
            "locals { a = local.a }\ninputs = { a = local.a }\n",
        )
        .write("b/main.tf", "")
        .write(
            "b/terragrunt.hcl",
            "inputs = read_terragrunt_config(\".\").inputs\n",
        );
    has(
        &import(&t).1.concat(),
        &["depends on itself", "reads itself"],
    );
}

#[test]
fn init_points_to_the_importer() {
    let t = with_root();
    unit(&t, "a", "");
    t.stack(&["init"]).success().says("stack import terragrunt");
}

//! `stack import terragrunt`, as far as it needs no tool.

use serde_json::{Value, json};

use crate::Test;
use crate::editors::ways_to_save;

const INCLUDE: &str =
    "include \"root\" {\n  path = find_in_parent_folders(\"root.hcl\")\n  expose = true\n}\n";
const REMOTE: &str = "terraform { source = \"tfr:///acme/thing/aws?version=1.0.0\" }\n";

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
fn no_secret_is_copied_and_no_command_runs() {
    let t = Test::with_programs(&["touch"]);
    let inputs = r#"locals { private = read_terragrunt_config("../private.hcl").locals }
inputs = {
  token   = get_env("API_TOKEN")
  said    = run_cmd("--terragrunt-quiet", "touch", "ran")
  sops    = yamldecode(sops_decrypt_file("../secrets.yaml")).key
  yaml    = yamldecode(file("../data.yaml")).key
  tfvars  = jsondecode(read_tfvars_file("../data.tfvars")).key
  private = local.private.password
  here    = "${get_terragrunt_dir()}/x"
}"#;
    t.write("root.hcl", ROOT)
        .write(".gitignore", "private.hcl\n")
        .write("private.hcl", "locals { password = \"hunter2\" }\n")
        .write("data.yaml", "key: hunter2\n")
        .write("data.tfvars", "key = \"hunter2\"\n")
        .set_env("API_TOKEN", "hunter2");
    unit(&t, "a", inputs);
    let (text, left_over) = import(&t);
    assert!(!text.contains("hunter2") && !t.exists("a/ran"), "{text}");
    assert!(!text.contains(t.dir().to_str().unwrap()), "{text}");
    has(
        &text,
        &[
            r#"variable "api_token" { default = env("API_TOKEN") sensitive = true }"#,
            r#"data "command" "touch" { command = ["touch", "ran"] dir = "./a" }"#,
            r#"command = ["sops", "--decrypt", "./secrets.yaml"]"#,
            r#"yamldecode(file("./data.yaml")).key"#,
            r#"tfvarsdecode(file("./data.tfvars")).key"#,
            r#""${stack.root}/a/x""#,
        ],
    );
    has(
        &left_over.concat(),
        &["private.hcl:1: git ignores this file"],
    );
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

#[test]
fn extra_arguments_and_files_beside_a_unit_go_with_it() {
    let t = with_root();
    let extra = r#"terraform {
  source = "../module"
  extra_arguments "all" {
    commands           = get_terraform_commands_that_need_vars()
    arguments          = ["-var-file=${get_terragrunt_dir()}/../all.tfvars", "-input=false"]
    optional_var_files = ["../mine.tfvars"]
    env_vars           = { AWS_PROFILE = "prod" }
  }
}"#;
    t.write("a/terragrunt.hcl", format!("{INCLUDE}{extra}\n"))
        .write(
            "module/main.tf",
            "locals { policy = file(\"policy.json\") }\n",
        );
    for name in [
        "all.tfvars",
        "a/terraform.tfvars",
        "a/more.tf",
        "a/policy.json",
        "a/README.md",
    ] {
        t.write(name, "");
    }
    let (text, left_over) = import(&t);
    has(
        &text,
        &[
            r#"generate "more.tf" { contents = file("./a/more.tf") }"#,
            r#"generate "policy.json""#,
            r#"["./a/terraform.tfvars"]"#,
            r#"["./all.tfvars"]"#,
            r#"[for path in ["./mine.tfvars"] : path if fileexists(path)]"#,
            r#"env = { AWS_PROFILE = "prod" }"#,
        ],
    );
    assert!(left_over.is_empty() && !text.contains("README"), "{text}");
}

const LOCAL: &str = "terraform { source = \"../module\" }\n";

#[test]
fn a_file_that_terragrunt_overwrites_is_not_carried_over() {
    let t = Test::new();
    let root = r#"remote_state {
  backend  = "local"
  generate = { path = "./backend.tf", if_exists = "overwrite" }
  config   = { path = "a.tfstate" }
}
generate "provider" {
  path      = "provider.tf"
  if_exists = "overwrite"
  contents  = "provider \"aws\" { region = \"new\" }"
}
"#;
    let backend = "terraform {\n  backend \"local\" { workspace_dir = \"stale\" }\n}\n";
    t.write("module/main.tf", "")
        .write("a/terragrunt.hcl", format!("{LOCAL}{root}"))
        .write("a/provider.tf", "provider \"aws\" { region = \"stale\" }\n")
        .write("a/backend.tf", backend);
    let (text, left_over) = import(&t);
    has(&text, &[r#"provider "aws" { region = "new" }"#]);
    assert_eq!(left_over, [""; 0]);
    assert!(
        !text.contains("generate \"") && !text.contains("stale"),
        "{text}"
    );
}

#[test]
fn a_units_own_file_wins_where_generating_is_skipped() {
    let t = Test::new();
    let root = r#"remote_state {
  backend  = "local"
  generate = { path = "backend.tf", if_exists = "skip" }
  config   = { path = "fallback.tfstate" }
}
generate "settings" {
  path      = "settings.tf"
  if_exists = "skip"
  contents  = "locals { size = \"fallback\" }"
}
"#;
    let backend = "terraform {\n  backend \"local\" { path = \"own.tfstate\" }\n}\n";
    t.write("module/main.tf", "")
        .write("a/terragrunt.hcl", format!("{LOCAL}{root}"))
        .write("a/settings.tf", "locals { size = \"own\" }\n")
        .write("a/backend.tf", backend);
    let (text, left_over) = import(&t);
    has(&text, &[r#"file("./a/settings.tf")"#, "own.tfstate"]);
    assert!(left_over.is_empty() && !text.contains("fallback"), "{text}");
}

#[test]
fn hidden_files_go_with_a_unit_that_includes_them() {
    let t = Test::new();
    let unit = "terraform {\n  source = \"../module\"\n  include_in_copy = [\".*.json\", \"**/.conf\"]\n}\n";
    t.write("module/main.tf", "")
        .write("a/terragrunt.hcl", unit);
    for name in [
        ".extra.json",
        "deep/.conf/app.ini",
        ".envrc",
        "deep/.other.json",
    ] {
        t.write(format!("a/{name}"), "{}");
    }
    let (text, left_over) = import(&t);
    has(
        &text,
        &[
            r#"generate ".extra.json""#,
            r#"generate "deep/.conf/app.ini""#,
        ],
    );
    assert_eq!(left_over, [""; 0]);
    assert!(
        !text.contains(".envrc") && !text.contains(".other"),
        "{text}"
    );
}

#[test]
fn a_local_state_in_a_workspace_is_listed() {
    let t = with_root();
    let terraform = |name: &str| {
        format!(
            r#"terraform {{
  source = "../module"
  extra_arguments "workspace" {{
    commands = ["plan", "apply"]
    env_vars = {{ TF_WORKSPACE = "{name}" }}
  }}
}}
"#
        )
    };
    t.write("module/main.tf", "")
        .write("blue/terragrunt.hcl", terraform("blue"))
        .write("plain/terragrunt.hcl", terraform("default"))
        .write(
            "remote/terragrunt.hcl",
            format!("{INCLUDE}{}", terraform("blue")),
        );
    let left_over = import(&t).1;
    assert_eq!(left_over.len(), 1, "{left_over:?}");
    has(&left_over[0], &["blue/terragrunt.hcl:1", "`workspace_dir`"]);
}

#[test]
fn a_computed_list_is_guarded_without_its_values() {
    let t = Test::new();
    let unit = r#"terraform {
  extra_arguments "secrets" {
    commands  = ["apply"]
    arguments = [for k, v in yamldecode(file("secrets.yaml")) : "-var=${k}=${v}"]
  }
}
"#;
    t.write("main.tf", "")
        .write("terragrunt.hcl", unit)
        .write("secrets.yaml", "x: hunter2<&>\n");
    let text = import(&t).0;
    assert!(!text.contains("hunter2"), "{text}");
    t.write("secrets.yaml", "x: other\n");
    t.stack(&["validate"])
        .exits(1)
        .says("was imported for another value");
}

#[test]
fn no_part_of_an_ignored_file_is_copied() {
    let t = Test::new();
    let private = r#"feature "word" { default = "hunter2" }
feature "off" { default = false }
dependency "b" {
  config_path  = "../b"
  skip_outputs = true
  mock_outputs = { password = "hunter2" }
}
inputs = { fallback = get_env("FALLBACK", "hunter2") }
"#;
    let a = r#"include "private" { path = "../private.hcl" }
exclude {
  if      = feature.off.value
  actions = ["all"]
}
inputs = { a = feature.word.value, b = dependency.b.outputs.password, c = values.pin }
"#;
    let generated =
        "# Auto-generated by the terragrunt.stack.hcl file by Terragrunt.\nsize = \"large\"\n";
    t.write(".gitignore", "private.hcl\n*.values.hcl\n")
        .write("private.hcl", private)
        .write("a/terragrunt.hcl", format!("{REMOTE}{a}"))
        .write("a/terragrunt.values.hcl", "pin = \"hunter2\"\n")
        .write(
            "b/terragrunt.hcl",
            format!("{REMOTE}inputs = {{ size = values.size }}\n"),
        )
        .write("b/terragrunt.values.hcl", generated);
    t.stack(&["import", "terragrunt", "--json"]).success();
    let text = t.read("stack.hcl");
    assert!(!text.contains("hunter2"), "{text}");
    has(
        &text,
        &[
            "`var.word`",
            "`var.pin`",
            "`var.fallback`",
            "the input `b` is left out",
            "\"large\"",
        ],
    );
}

#[test]
fn a_secret_is_known_by_a_part_of_its_name() {
    let t = with_root();
    let inputs = r#"inputs = { a = get_env("PGPASSWORD", ""), b = get_env("MYSQL_PWD", ""), c = get_env("OLDPWD", "") }"#;
    unit(&t, "a", inputs);
    has(
        &import(&t).0,
        &[
            r#"env("PGPASSWORD", "") sensitive = true"#,
            r#"env("MYSQL_PWD", "") sensitive = true"#,
            r#"env("OLDPWD", "") }"#,
        ],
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

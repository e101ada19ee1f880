//! `validate` holds stages against their modules and jobspecs, and against each other's outputs.

use crate::Test;

const NETWORK: &str = r#"
variable "on"    { default = true }
variable "names" {
  type    = list(string)
  default = null
}
locals { database = { host = "db", port = 5432 } }
resource "terraform_data" "subnet" { count = 2 }
module "child" { source = "./child" }
module "many" {
  source   = "./child"
  for_each = toset(["a"])
}
output "declared" {
  type  = list(object({ id = string }))
  value = terraform_data.subnet
}
output "database" { value = local.database }
output "port"     { value = local.database.port }
output "ids"      { value = terraform_data.subnet[*].id }
output "id"       { value = terraform_data.subnet[0].id }
output "zones"    { value = module.child.zones }
output "many"     { value = module.many }
output "names"    { value = var.names }
output "maybe"    { value = var.on ? local.database : null }
output "read"     { value = jsondecode(file("${path.module}/written.json")) }
output "secret" {
  value     = "x"
  sensitive = true
}
output "path"     { value = "written/later.yaml" }
"#;

const APP: &str = r#"
variable "text" {
  type    = string
  default = ""
}
variable "texts" {
  type    = list(string)
  default = []
}
variable "server" {
  type    = object({ host = string, port = string, tls = optional(bool) })
  default = null
}
variable "most" { default = 3 }
variable "count_of" {
  type    = number
  default = 1
  validation {
    condition     = var.count_of <= var.most
    error_message = "At most ${var.most}, not ${var.count_of}."
  }
}
variable "tier" {
  type     = string
  default  = "small"
  nullable = false
  validation {
    condition     = can(regex("^(small|large)$", var.tier))
    error_message = "The tier is small or large."
  }
  validation {
    condition     = fileexists("${var.tier}.json") && provider::x::is_fine(var.tier)
    error_message = "Only the engine can tell."
  }
}
variable "password" {
  default   = "long enough"
  sensitive = true
  validation {
    condition     = length(var.password) > 8
    error_message = "${nonsensitive(var.password)} is too short."
  }
}
variable "zone" { default = "a" }
module "child" {
  source = "../network/child"
  zone   = upper(var.zone)
}
"#;

const CHILD: &str = r#"
variable "zone" {
  default = "A"
  validation {
    condition     = contains(["A", "B"], var.zone)
    error_message = "No zone ${var.zone}."
  }
}
output "zones" { value = split(",", var.zone) }
"#;

const JOB: &str = r#"
variable "image" { type = string }
variable "copies" { default = 1 }
variable "tier" {
  type    = string
  default = "small"
  validation {
    condition     = var.tier == "small"
    error_message = "It is small."
  }
}
job "web" {}
"#;

fn project() -> Test {
    let t = Test::with_programs(&["true"]);
    t.write("network/main.tf", NETWORK)
        .write("network/written.json", "[1]")
        .write("network/child/main.tf", CHILD)
        .write("app/main.tf", APP)
        .write("web.nomad", JOB);
    t
}

/// Asserts that `validate` finds one thing for each `severity: words` in `expected`.
#[track_caller]
fn finds(t: &Test, blocks: &str, expected: &[&str]) {
    let network = "terraform \"net\" { source = \"./network\" }";
    t.write("stack.hcl", format!("{network}\n{blocks}\n"));
    let report = t.stack(&["validate", "--json"]).json();
    let found = report["diagnostics"].as_array().unwrap();
    assert_eq!(found.len(), expected.len(), "{blocks}\n{report:#}");
    for (found, expected) in found.iter().zip(expected) {
        let (severity, words) = expected.split_once(": ").unwrap();
        let says_it = found.to_string().contains(words);
        assert!(
            found["severity"] == severity && says_it,
            "{blocks}\n{report:#}"
        );
    }
}

fn app(inputs: &str) -> String {
    let inputs = inputs.replace("NET", "terraform.net.outputs");
    format!("terraform \"app\" {{\n  source = \"./app\"\n  inputs = {{\n{inputs}\n}}\n}}")
}

#[test]
fn what_can_never_work_is_an_error() {
    let t = project();
    for (inputs, expected) in [
        ("text = NET.declared", "a string is required, not a list"),
        ("text = NET.ids", "a string is required, not a list"),
        ("text = NET.zones", "a string is required, not a list"),
        ("text = [for id in NET.ids : id]", "not a list"),
        ("texts = NET.port", "a list is required, not a number"),
        ("texts = NET.many", "a list is required"),
        (
            "server = { host = NET.database.host }",
            "`port` is required",
        ),
        ("text = NET.database.hots", "did you mean `host`"),
        ("text = merge(NET.database, { a = 1 }).hots", "`hots`"),
        ("text = NET.declared[0].di", "`di`"),
        ("text = NET.many.a.zoens", "did you mean `zones`"),
        ("text = NET.maybe.hots", "did you mean `host`"),
        ("text = upper(NET.ids)", "invalid argument to `upper`"),
        ("tier = \"huge\"", "The tier is small or large."),
        ("count_of = \"5\"\nmost = 4", "At most 4, not 5."),
        ("zone = \"c\"", "No zone C."),
    ] {
        finds(&t, &app(inputs), &[&format!("error: {expected}")]);
    }
    let all = app("text = NET.database.hots\ntexts = NET.port\ntier = \"huge\"");
    finds(
        &t,
        &all,
        &["error: `hots`", "error: `texts`", "error: `tier`"],
    );
}

#[test]
fn what_may_work_is_not() {
    let t = project();
    for inputs in [
        "text = NET.port",
        "texts = NET.id",
        "server = NET.database",
        "text = NET.maybe",
        "text = NET.names",
        "text = NET.read",
        "text = NET.id == \"\" ? NET.ids : null",
        "text = try(NET.database.hots, \"none\")",
        "text = can(NET.database.hots) ? NET.database.hots : \"none\"",
        "text = NET.id == \"\" ? NET.database.hots : \"none\"",
        "text = file(NET.path)",
        "tier = null",
        "tier = NET.path",
        "count_of = 5\nmost = NET.port",
    ] {
        finds(&t, &app(inputs), &[]);
    }
    finds(&t, &app("texts = NET.declared"), &["warning: is empty"]);
    finds(&t, &app("count_of = 5"), &["warning: At most 3, not 5."]);

    let wrong = app("text = NET.ids\ntier = \"huge\"");
    let with = |line: &str| wrong.replacen('{', &format!("{{\n{line}"), 1);
    finds(&t, &with("enabled = false"), &[]);
    finds(&t, &with("for_each = {}"), &[]);
    finds(
        &t,
        &with("destroy = true").replacen("terraform", "removed \"terraform\"", 1),
        &[],
    );
    let environments = "environment \"dev\" {}\nenvironment \"prod\" { variables = { on = true } }";
    let in_one = app("text = NET.ids").replacen('{', "{\nenabled = var.on", 1);
    let in_one = format!("{environments}\nvariable \"on\" {{}}\n{in_one}");
    finds(
        &t,
        &in_one,
        &["warning: In environment dev", "error: In environment prod"],
    );
    let undecided = format!("variable \"on\" {{}}\n{}", with("enabled = var.on"));
    finds(&t, &undecided, &["warning: `text`", "warning: `tier`"]);
    finds(
        &t,
        &app("text = NET.ids").replacen('{', "{\nloose_inputs = true", 1),
        &[],
    );
    finds(
        &t,
        "locals { unused = terraform.net.outputs.database.hots }",
        &["warning: `hots`"],
    );
}

#[test]
fn types_pass_through_locals_and_instances() {
    let t = project();
    let blocks = r#"
terraform "nets" {
  for_each = toset(["a", "b"])
  source   = "./network"
}
locals { databases = { for key, net in terraform.nets : key => net.outputs.database } }
"#;
    let reading = |inputs| format!("{blocks}{}", app(inputs));
    finds(&t, &reading("text = local.databases.a.host"), &[]);
    let chosen =
        "variable \"key\" {}\noutput \"port\" { value = terraform.nets[var.key].outputs.port }";
    finds(&t, &format!("{blocks}{chosen}"), &[]);
    finds(
        &t,
        &reading("text = local.databases.a"),
        &["error: not an object"],
    );
    finds(
        &t,
        &reading("text = terraform.nets[\"b\"].outputs.ids"),
        &["error: not a list"],
    );
}

#[test]
fn the_files_that_the_engine_would_read_decide() {
    let t = project();
    t.write("network/override.tf", "output \"ids\" { value = \"one\" }");
    finds(&t, &app("text = NET.ids"), &[]);
    t.write(
        "network/main.tofu",
        "output \"ids\" { value = 1 }\noutput \"port\" { value = [] }",
    );
    finds(&t, &app("text = NET.port"), &[]);
}

#[test]
fn a_refused_secret_is_not_shown() {
    let t = project();
    t.write("secret.tfvars", "tier = \"hunter2\"");
    let from_file = app("").replacen('{', "{\nvar_files = [\"secret.tfvars\"]", 1);
    for (blocks, place) in [
        (app("password = \"hunter2\""), "stack.hcl:5"),
        (from_file, "secret.tfvars:1"),
    ] {
        finds(&t, &blocks, &[&format!("error: {place}")]);
        t.stack(&["validate"])
            .exits(1)
            .says("app/main.tf")
            .never_says("hunter2");
    }
}

#[test]
fn a_run_is_not_stopped_by_a_stage_that_it_leaves_alone() {
    let t = project();
    let task = "task \"hello\" { command = [\"true\"] }";
    let blocks = format!("{task}\n{}", app("text = NET.ids\ntier = \"huge\""));
    finds(&t, &blocks, &["error: `text`", "error: `tier`"]);
    t.stack(&["apply", "--auto-approve", "--only", "task.hello"])
        .success();
}

#[test]
fn a_jobspec_is_checked_as_a_module_is() {
    let t = project();
    let job = |inputs: &str| {
        format!("nomad \"web\" {{\nfile = \"web.nomad\"\ninputs = {{ {inputs} }}\n}}")
    };
    finds(&t, &job("image = 1, copies = \"2\""), &[]);
    finds(&t, &job("imgae = 1"), &["error: did you mean `image`"]);
    finds(
        &t,
        &job("image = terraform.net.outputs.ids"),
        &["error: not a list"],
    );
    finds(
        &t,
        &job("image = 1, copies = \"two\""),
        &["error: `copies`"],
    );
    finds(
        &t,
        &job("image = 1, tier = \"huge\""),
        &["error: It is small."],
    );
    finds(&t, &job(""), &["warning: needs the input `image`"]);
    t.set_env("NOMAD_VAR_image", "web");
    finds(&t, &job(""), &[]);
    t.write("web.nomad", "job \"web\" {\n");
    finds(&t, &job(""), &["error: is never closed"]);
}

#[test]
fn a_module_that_does_not_parse_is_reported() {
    let t = project();
    t.write(
        "app/main.tf",
        "variable \"name\" {\n\noutput \"a\" { value = 1 + }\n",
    );
    let expected = [
        "error: is never closed",
        "error: invalid syntax",
        "warning: `nmae`",
    ];
    finds(&t, &app("name = 1\nnmae = 1"), &expected);

    t.write("app/main.tf", "");
    t.write("network/child/more.tf", "locals { a = 1 + }\n");
    finds(&t, "", &["warning: network/child/more.tf"]);
}

#[test]
fn a_value_that_nothing_reads_gets_a_warning() {
    let t = project();
    let variable = "variable \"tier\" { default = \"small\" }\n";
    let (passed, left) = (
        format!("{variable}{}", app("tier = var.tier")),
        format!("{variable}{}", app("")),
    );

    t.set_env("TF_VAR_tier", "large");
    finds(&t, &passed, &["warning: set STACK_VAR_tier"]);
    finds(&t, &left, &[]);
    t.unset_env("TF_VAR_tier")
        .set_env("STACK_VAR_teir", "large");
    finds(&t, &passed, &["warning: did you mean `tier`"]);
    t.unset_env("STACK_VAR_teir");

    t.write("a.auto.tfvars", "tier = \"large\"");
    finds(&t, &passed, &["warning: --var-file a.auto.tfvars"]);
    t.stack(&["validate", "--var-file", "a.auto.tfvars"])
        .success()
        .never_says("ignored");
    let listed = left.replace("  source", "  var_files = [\"a.auto.tfvars\"]\n  source");
    finds(&t, &listed, &[]);
    t.write("a.auto.tfvars", "teir = \"large\"");
    finds(&t, &listed, &["warning: did you mean `tier`"]);
}

#[test]
fn a_command_that_only_reads_asks_for_the_variables_that_it_needs() {
    let t = Test::with_programs(&["true"]);
    t.write(
        "stack.hcl",
        r#"
environment "dev" {}
variable "names" { type = set(string) }
variable "region" {}
locals { region = upper(var.region) }
task "each" {
  for_each = var.names
  command  = ["true"]
}
task "plain" { command = ["true"] }
output "fixed" { value = "same" }
output "region" { value = local.region }
"#,
    );
    t.set_env("STACK_ENV", "dev");
    t.stack(&[
        "apply",
        "--auto-approve",
        "--var",
        "names=[\"a\"]",
        "--var",
        "region=eu",
    ])
    .success();

    t.stack(&["output", "fixed"]).success().says("same");
    t.stack(&["output"])
        .exits(1)
        .says("`var.region` has no value")
        .never_says("var.names");
    t.stack(&["output", "--var", "region=eu"])
        .success()
        .says("EU");
    t.stack(&["status", "--json"])
        .success()
        .says("\"applied\"")
        .never_says("leaving");
    t.stack(&["unlock"]).success();
    t.stack(&["exec", "task.plain", "--", "true"]).success();
    t.stack(&["exec", "task.each[\"a\"]", "--", "true"])
        .exits(1)
        .says("`var.names` has no value");
    t.stack(&["plan"]).exits(1).says("`var.names` has no value");
}

#[test]
fn a_default_may_be_replaced_in_a_run() {
    let t = project();
    let blank = "variable \"tier\" { default = \"CHANGEME\" }";
    let blocks = format!("{blank}\n{}", app("tier = var.tier"));
    finds(&t, &blocks, &["warning: left to its default"]);
    t.stack(&["validate", "--var", "tier="]).exits(1);
    let blocks = format!("{blank}\n{}", app("text = var.tier\ntier = \"huge\""));
    finds(&t, &blocks, &["error: The tier is small or large."]);
}

#[test]
fn a_refusal_counts_whatever_its_words() {
    let t = project();
    t.write(
        "app/main.tf",
        APP.replace("The tier is small or large.", "It may be sensitive."),
    );
    finds(
        &t,
        &app("tier = \"huge\""),
        &["error: It may be sensitive."],
    );
}

#[test]
fn a_var_file_may_serve_the_stack_and_a_stage() {
    let t = project();
    t.write("both.tfvars", "tier = \"small\"\nstray = 1\n")
        .write(
            "stack.hcl",
            "terraform \"app\" {\n  source = \"./app\"\n  var_files = [\"both.tfvars\"]\n}\n",
        );
    let report = t
        .stack(&["validate", "--json", "--var-file", "both.tfvars"])
        .json();
    let said = report["diagnostics"].to_string();
    assert!(
        said.contains("`var.stray`") && !said.contains("`var.tier`"),
        "{said}"
    );
}

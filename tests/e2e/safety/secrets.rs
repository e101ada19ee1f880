//! No secret, old, new or derived, in any view, log, stored file or command line.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use stack_e2e::{Run, Test};

use crate::state_store::StateStore;

/// Every secret has this in it, so escaping its other characters does not hide it from the search.
const CANARY: &str = "canarybird";

/// The canary in upper case and reversed too, each plain and at the three offsets of base64.
fn forms() -> Vec<String> {
    let reversed = CANARY.chars().rev().collect();
    let mut forms = vec![CANARY.to_owned(), CANARY.to_uppercase(), reversed];
    for form in forms.clone() {
        forms.extend((0..3).map(|skip| STANDARD.encode(&form[skip..skip + 6])));
    }
    forms
}

/// Runs `stack -v`, and searches all that it printed, kept and ran.
#[track_caller]
fn stack(t: &Test, line: &str, code: i32) -> Run {
    let args: Vec<&str> = line.split(' ').chain(["-v"]).collect();
    let run = t.stack(&args).exits(code);
    let calls = format!("{:?}", t.calls());
    for form in forms() {
        run.never_says(&form);
        assert!(!calls.contains(&form), "{form} in {calls}");
        for place in [".stack", "module/.terraform", "saved.plan"] {
            if t.exists(place) {
                let files = t.files_containing(place, &form);
                assert!(files.is_empty(), "{form} in {files:?}");
            }
        }
    }
    run
}

const UNMARKED: &str = r#"
variable "password" {
  validation {
    condition     = !startswith(var.password, "invalid")
    error_message = "Not ${strrev(var.password)}."
  }
}
variable "users" {}
variable "fail" { default = "" }

resource "terraform_data" "derived" {
  input = upper(var.password)
  provisioner "local-exec" { command = "true ${strrev(var.password)}" }
}
resource "terraform_data" "user" {
  for_each         = var.users
  input            = strrev(each.value.password)
  triggers_replace = each.value.role
}
module "user" {
  source   = "./child"
  for_each = var.users
  text     = "in a module ${upper(each.value.password)}"
}
resource "terraform_data" "broken" {
  count = var.fail == "" ? 0 : 1
  input = var.fail == "plan" ? tonumber("not ${strrev(var.password)}") : 0
  provisioner "local-exec" { command = "echo no luck; false ${strrev(var.password)}" }
}
output "derived" { value = "out ${strrev(var.password)}" }
"#;

#[test]
fn a_module_that_marks_nothing_shows_nothing_that_it_makes_of_a_secret() {
    let t = Test::isolated();
    t.write("module/main.tf", UNMARKED).write(
        "module/child/main.tf",
        "variable \"text\" {}\nresource \"terraform_data\" \"x\" { input = var.text }",
    );
    t.write(
        "stack.hcl",
        r#"
variable "password" { sensitive = true }
variable "fail" { default = "" }
terraform "a" {
  source = "./module"
  inputs = {
    password = var.password
    users    = { ann = { role = "librarian", password = "${var.password}!" } }
    fail     = var.fail
  }
}
task "use" {
  command = ["sh", "-c", "echo \"$A $B $C\" | tee seen"]
  env = {
    A = terraform.a.outputs.derived
    B = terraform.a.resources["terraform_data.derived"].output
    C = terraform.a.resources["terraform_data.user"]["ann"].input
  }
}"#,
    );
    t.set_env("STACK_VAR_password", "1-canarybird");
    stack(&t, "apply --auto-approve", 0)
        .says("librarian")
        .says("[id=(sensitive)]");
    assert_eq!(
        t.read("seen"),
        "out dribyranac-1 1-CANARYBIRD !dribyranac-1\n"
    );

    t.set_env("STACK_VAR_password", "invalid-canarybird");
    stack(&t, "plan", 1).says("Invalid value for variable");
    t.set_env("STACK_VAR_password", "2-canarybird");
    stack(&t, "plan --var fail=plan", 1).says("cannot convert (sensitive) to number");
    stack(&t, "apply --auto-approve --var fail=apply", 1).says("Output: no luck");

    // The stack no longer has a secret, but the state does.
    t.edit("stack.hcl", "sensitive = true", "")
        .set_env("STACK_VAR_password", "open");
    stack(&t, "plan --json", 0).says("terraform_data.derived");

    // What names a stage's place would be kept in the ledger.
    for (kind, arguments) in [
        ("terraform", "source = \"./module\"\nworkspace = local.x"),
        (
            "terraform",
            "source = \"./module\"\nbackend \"local\" { path = local.x }",
        ),
        ("helm", "chart = \"oci://localhost/x\"\nrelease = local.x"),
        ("nomad", "jobspec = \"x\"\nnamespace = local.x"),
    ] {
        let secret = "locals { x = sensitive(\"name\") }";
        t.write(
            "stack.hcl",
            format!("{secret}\n{kind} \"a\" {{\n{arguments}\n}}"),
        );
        stack(&t, "validate", 1).says("wrap it in nonsensitive()");
    }
}

#[test]
fn a_secret_that_the_module_makes_a_key_stays_off_the_command_line() {
    let t = Test::isolated();
    t.write(
        "stack.hcl",
        r#"
variable "name" { sensitive = true }
terraform "a" {
  source = "./module"
  inputs = { name = var.name }
}"#,
    );
    t.write(
        "module/main.tf",
        r#"
variable "name" {}
module "keyed" {
  source   = "./child"
  for_each = toset([var.name])
}"#,
    );
    t.write(
        "module/child/main.tf",
        r#"
resource "terraform_data" "first" { input = 1 }
resource "terraform_data" "second" { count = terraform_data.first.id == "" ? 0 : 1 }"#,
    );
    t.set_env("STACK_VAR_name", "it's a `$canarybird`");
    stack(&t, "plan --json --out saved.plan", 0);
    stack(&t, "apply saved.plan", 0);
    assert_eq!(t.applies().len(), 2);
    assert!(t.read("module/terraform.tfstate").contains("\"second\""));
}

/// Before each call of a tool, lists the mode and the name of the temporary files with a secret.
fn watch_temporary_files(t: &Test) {
    let (dir, list) = (t.path(".stack"), t.path("modes"));
    let (dir, list) = (dir.display(), list.display());
    let hook =
        format!("grep -rlZs {CANARY} '{dir}' | xargs -0r stat -c '%a %n' >>'{list}' 2>/dev/null");
    for tool in ["terraform", "tofu", "helm", "nomad"] {
        t.intercept(tool, &hook);
    }
}

#[track_caller]
fn assert_were_private(t: &Test, endings: &[&str]) {
    let modes = t.read("modes");
    assert!(
        modes.lines().all(|line| line.starts_with("600 ")),
        "{modes}"
    );
    for ending in endings {
        let was_seen = modes.lines().any(|line| line.ends_with(ending));
        assert!(was_seen, "no {ending} in {modes}");
    }
}

#[test]
fn the_files_that_must_hold_a_secret_are_private_and_short_lived() {
    let t = Test::isolated();
    let store = StateStore::start(&t);
    let login = "username = \"u\"\npassword = var.password\nretry_max";
    let blocks = r#"
variable "password" { sensitive = true }
terraform "a" {
  source = "./module"
  inputs = { text = var.password }
}
terraform "b" {
  source = "./module"
  inputs = { text = [var.password, terraform.a.outputs.id] }
}"#;
    let backend = store
        .stack_backend("${stage.id}")
        .replace("retry_max", login);
    t.write("stack.hcl", backend + blocks).write(
        "module/main.tf",
        r#"
variable "text" {}
resource "terraform_data" "x" { input = var.text }
output "id" { value = terraform_data.x.id }"#,
    );
    t.set_env("STACK_VAR_password", CANARY);
    watch_temporary_files(&t);
    stack(&t, "plan", 0);
    assert_were_private(&t, &[".tfvars.json", ".tfbackend.json", ".tfstate", ".tf"]);
}

const EVERY_KIND: &str = r#"
stack { name = "NAME" }
variable "password" { sensitive = true }
variable "fail" { default = "" }
data "vault" "db" { path = "secret/NAME" }
data "command" "key" { command = ["cat", "key"] }

terraform "a" {
  source = "./module"
  inputs = { text = join(" ", [var.password, data.vault.db.data.password, data.command.key.stdout]) }
  backend "consul" {
    path         = "NAME"
    access_token = env("BACKEND_TOKEN")
  }
}
locals {
  text = "${terraform.a.outputs.made} ${terraform.a.outputs.text} ${base64encode(var.password)}"
}
helm "b" {
  chart     = "./chart"
  namespace = "NAME"
  values    = { text = local.text, fail = var.fail == "all" }
}
nomad "c" {
  file   = "./job.hcl"
  inputs = { text = local.text, instances = var.fail == "all" ? local.text : "0" }
}
task "d" {
  command = ["sh", "-c", "printf %s \"$TEXT\" | tee seen; echo; printf %s \"$TEXT\" | base64 -w0; test -z \"$FAIL\""]
  env     = { TEXT = local.text, FAIL = var.fail }
}
output "text" {
  value     = local.text
  sensitive = true
}
"#;

const MODULE: &str = r#"
variable "text" {}
resource "terraform_data" "x" { input = { plain = var.text, encoded = base64encode(upper(var.text)) } }
output "text" { value = terraform_data.x.output.plain }
output "made" {
  value     = "made-${join("", ["canary", "bird"])}"
  sensitive = true
}
"#;

const TEMPLATE: &str = r#"
{{ if .Values.fail }}{{ fail (toJson .Values.text) }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  text: {{ toJson .Values.text }}
  upper: {{ upper .Values.text | b64enc }}
"#;

const JOB: &str = r#"
variable "text" {}
variable "instances" {}
job "NAME" {
  meta {
    text     = var.text
    reversed = strrev(var.text)
  }
  group "g" {
    count = parseint(var.instances, 10)
    task "t" {
      driver = "raw_exec"
      config { command = "/bin/true" }
    }
  }
}
"#;

#[test]
fn secrets_of_every_origin_pass_unseen_through_every_kind_of_stage() {
    let t = Test::shared();
    t.kubernetes();
    t.nomad();
    t.vault();
    t.consul();
    let name = t.unique("secrets");
    t.write("stack.hcl", EVERY_KIND.replace("NAME", &name))
        .write("module/main.tf", MODULE)
        .write(
            "chart/Chart.yaml",
            "{apiVersion: v2, name: b, version: 1.0.0}",
        )
        .write("chart/templates/all.yaml", TEMPLATE)
        .write("job.hcl", JOB.replace("NAME", &name));
    let plant = |round: u8| {
        let secret = |origin: &str| format!("{origin}\"{round}<é\\{CANARY}");
        t.set_env("STACK_VAR_password", secret("variable"))
            .set_env("BACKEND_TOKEN", format!("backend-{round}-{CANARY}"))
            .write("key", secret("command"));
        let (path, pair) = (format!("secret/{name}"), secret("password=vault"));
        t.run("vault", &["kv", "put", &path, &pair]).success();
        let [variable, vault, command] = ["variable", "vault", "command"].map(secret);
        let encoded = STANDARD.encode(&variable);
        format!("made-{CANARY} {variable} {vault} {command} {encoded}")
    };
    let assert_arrived = |text: &str| {
        let settings = ["get", "-n", &name, "configmap/settings", "-ojson"];
        let job = ["operator", "api", &format!("/v1/job/{name}")];
        assert_eq!(t.run("kubectl", &settings).json()["data"]["text"], text);
        assert_eq!(t.run("nomad", &job).json()["Meta"]["text"], text);
        assert_eq!(t.read("seen"), text);
    };

    let text = plant(1);
    watch_temporary_files(&t);
    stack(&t, "apply --auto-approve --json", 0);
    assert_were_private(&t, &[".tfvars.json"]);
    assert_arrived(&text);
    stack(&t, "output", 0).says("(sensitive)");
    let failed = stack(&t, "apply --auto-approve --var fail=all", 1);
    for stage in ["helm.b", "nomad.c", "task.d"] {
        failed.says(&format!("[{stage}] ✗"));
    }

    let text = plant(2);
    stack(&t, "plan --format markdown", 0).says("terraform_data.x");
    stack(&t, "plan --json --out saved.plan", 0);
    stack(&t, "apply saved.plan", 0);
    assert_arrived(&text);
    stack(&t, "destroy --auto-approve", 0);
}

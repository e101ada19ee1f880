//! No secret is shown.

use super::*;

/// Every secret has `SECRET` in its value.
const STACK: &str = r#"variable "marked" {
  sensitive = true
  default   = { SECRETkey = "SECRET1" }
}
variable "for_module" {
  default = "SECRET2"
}
variable "from_file" {}
variable "from_shell" {}
variable "plain" {
  default = "harmless"
}
environment "dev" {
  variables = { for_module = "SECRET3" }
}
locals {
  derived   = upper(var.marked["SECRETkey"])
  half      = "SECRET4"
  joined    = "${local.half}-${var.for_module}"
  also      = lower(local.half)
  shell     = env("OF_THE_SHELL")
  read      = trimspace(file("key.txt"))
  number    = tonumber(local.read)
  inline    = tonumber(file("key.txt"))
  whole     = { guarded = "SECRET5" }
  wrapped   = "SECRET6"
  wrapper   = sensitive(local.wrapped)
  login     = { user = "me", apiKey = "SECRET7" }
  encoded   = jsonencode(local.login)
  for_chart = "SECRET8"
  for_nomad = "SECRET9"
  each      = { a = "SECRET10" }
  given     = [var.from_file, var.from_shell, var.plain]
}
terraform "a" {
  source = "./vault"
  inputs = { guarded = local.joined, open = var.plain }
}
terraform "b" {
  source    = "./vault"
  workspace = "b"
  inputs    = merge(local.whole, {})
}
terraform "c" {
  for_each = local.each
  source   = "./vault"
  inputs   = { guarded = each.value }
}
helm "app" {
  chart  = "./app"
  values = { url = local.for_chart, auth = { password = "SECRET11" }, replicas = 2 }
}
nomad "job" {
  file  = "job.nomad.hcl"
  token = local.for_nomad
}
output "hidden" {
  sensitive = true
  value     = "SECRET12"
}
"#;

#[test]
fn no_hover_completion_or_diagnostic_has_a_secret() {
    let t = project(STACK);
    t.write("key.txt", "SECRET13\n")
        .write("given.tfvars", "from_file = { inner = \"SECRET14\" }\n")
        .write("vault/main.tf", "variable \"guarded\" {\n  sensitive = true\n  default = \"SECRET15\"\n}\nvariable \"open\" {\n  default = 1\n}\n")
        .write("app/values.yaml", "replicas: 1\nurl: SECRET16\nauth:\n  password: SECRET17\n")
        .write("app/templates/secret.yaml", "kind: Secret\nmetadata:\n  name: a{{ .Values.replicas }}\nstringData:\n  url: {{ .Values.url }}\n")
        .set_env("OF_THE_SHELL", "SECRET18")
        .set_env("STACK_VAR_from_shell", "SECRET19");
    let mut editor = start(&t, &["--var-file", "given.tfvars"], json!({}));
    editor.open(MAIN).unwrap();
    assert_eq!(marked(&mut editor).len(), 2);
    let word = regex::Regex::new(r"[a-z_]+").unwrap();
    for (line, text) in STACK.lines().enumerate() {
        for found in word
            .find_iter(text)
            .filter(|it| !text[..it.start()].ends_with("SECRET"))
        {
            let position = json!({ "line": line, "character": found.end() });
            let params =
                json!({ "textDocument": { "uri": editor.uri(MAIN) }, "position": position });
            editor.request("textDocument/hover", params).unwrap();
        }
    }
    assert_has(&hover(&mut editor, "open = var.pl|ain"), &["harmless"]);
    assert_has(&hover(&mut editor, "op|en = var"), &["harmless"]);
    assert_has(&hover(&mut editor, "repl|icas = 2"), &["dev: 2"]);
    assert_has(&hover(&mut editor, "jo|ined    ="), &["dev: (sensitive)"]);
    for typed in [
        "var.",
        "var.marked.",
        "var.from_file.",
        "local.",
        "local.login.",
        "local.given.",
    ] {
        editor
            .set(MAIN, &format!("{STACK}locals {{\n  last = {typed}\n}}\n"))
            .unwrap();
        ask(&mut editor, "completion", MAIN, &format!("last = {typed}|"));
    }
    ask(&mut editor, "completion", MAIN, "{ |url");
    editor.diagnostics().unwrap();
    for message in editor.received.iter().map(Value::to_string) {
        assert!(
            !message.contains("SECRET") && !message.contains("secret4"),
            "{message}"
        );
    }
}

#[test]
fn a_modules_error_message_does_not_show_a_hidden_value() {
    let variable = |name: &str| {
        let rule =
            format!("condition = var.{name} == \"\"\nerror_message = \"not ${{var.{name}}}\"");
        format!("variable \"{name}\" {{\nvalidation {{\n{rule}\n}}\n}}\n")
    };
    let inputs = "{ a = file(\"key.txt\"), password = \"SECRET2\", b = \"harmless\" }";
    let t = project(&format!(
        "terraform \"a\" {{\n  source = \"./checked\"\n  inputs = {inputs}\n}}\n"
    ));
    t.write("key.txt", "SECRET1").write(
        "checked/main.tf",
        ["a", "password", "b"].map(variable).concat(),
    );
    let found = json!(edit(&t).diagnostics().unwrap()).to_string();
    assert_eq!(found.matches("not (sensitive)").count(), 2, "{found}");
    assert_has(&found, &["not harmless"]);
}

#[test]
fn a_failed_call_does_not_quote_a_hidden_argument() {
    let t = project(
        "locals {\n  a = cidrhost(file(\"key.txt\"), 1)\n  b = cidrhost(\"harmless\", 1)\n}\n",
    );
    t.write("key.txt", "SECRET1");
    let found = json!(edit(&t).diagnostics().unwrap()).to_string();
    assert_eq!(found.matches("is required").count(), 2, "{found}");
    assert_has(&found, &["is required: harmless"]);
    assert!(!found.contains("SECRET"), "{found}");
}

#[test]
fn the_value_beside_a_credentials_name_is_hidden() {
    let t = project(
        r#"locals {
  first  = "SECRET1"
  second = "harmless"
  listed = [{ name = "DB_PASSWORD", value = local.first }, { name = "MODE", value = local.second }]
  paired = [for name in ["API_TOKEN"] : { name = name, value = "SECRET2" }]
}
"#,
    );
    let mut editor = edit(&t);
    for place in ["fi|rst  =", "lis|ted =", "pai|red ="] {
        assert_has(&hover(&mut editor, place), &["value: (sensitive)"]);
    }
    assert_has(&hover(&mut editor, "sec|ond ="), &["harmless"]);
}

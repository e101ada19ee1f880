//! A plan that fails where it read the world gets a round. One that fails elsewhere applies nothing.

use stack_e2e::Test;

use crate::modules::*;

const WRITER: &str = r#"
resource "local_file" "list" {
  filename = "${path.module}/made/list.txt"
  content  = "one"
}
resource "terraform_data" "bystander" {}
locals { path = local_file.list.filename }
"#;

#[test]
fn a_file_is_written_before_it_is_read() {
    let t = Test::isolated();
    let reader = "resource \"terraform_data\" \"x\" { input = filesha1(local.path) }\n\
                  output \"size\" { value = length(file(local.path)) }\n";
    t.write("main.tf", format!("{WRITER}{reader}"));
    t.stack(&["plan", "--out", "first.plan"])
        .success()
        .says("terraform_data.x would read a file too early")
        .says("no such file");
    t.stack(&["apply", "first.plan"]).success();
    assert_eq!(t.applies(), [vec!["local_file.list"], vec![]]);

    assert_eq!(output(&t, "terraform.main.outputs.size"), "3");

    t.edit("main.tf", "\"one\"", "\"two\"").forget_calls();
    t.stack(&["plan", "--out", "next.plan"])
        .success()
        .says("terraform_data.x reads a file that local_file.list writes");
    t.stack(&["apply", "next.plan"]).success();
    assert_eq!(t.applies(), [vec!["local_file.list"], vec![]]);
    assert_converged(&t, ".");
}

#[test]
fn an_empty_look_up_waits_with_all_that_is_made_of_it() {
    let t = Test::isolated();
    let readers = r#"
data "external" "found" {
  program = ["sh", "-c", "printf '{\"names\":\"%s\"}' \"$(cat $0 2>/dev/null)\"", local.path]
}
locals { names = compact([data.external.found.result.names]) }
resource "terraform_data" "first" { input = local.names[0] }
resource "terraform_data" "all" { input = local.names }
"#;
    t.write("main.tf", format!("{WRITER}{readers}"));
    let plan = t
        .stack(&["plan", "--json", "--out", "first.plan"])
        .success()
        .json();
    assert_eq!(
        changes(&plan["stages"][0]),
        ["create local_file.list", "create terraform_data.bystander"]
    );
    t.stack(&["apply", "first.plan"]).success();
    assert_eq!(t.applies(), [vec!["local_file.list"], vec![]]);
    assert_converged(&t, ".");
}

#[test]
fn a_mistake_applies_nothing_and_a_doubtful_one_only_what_it_depends_on() {
    let t = Test::isolated();
    let with = |arguments: &str| {
        let variables =
            "variable \"list\" { default = [] }\nvariable \"mode\" { default = \"999\" }\n";
        let resource = format!(
            "resource \"local_file\" \"x\" {{\n  filename = \"${{local.path}}.copy\"\n  {arguments}\n}}\n"
        );
        t.write("main.tf", format!("{WRITER}{variables}{resource}"))
            .stack(&["apply", "--auto-approve"])
    };
    with("content = var.list[0]").exits(1).says("Invalid index");
    with("content = \"\"\n  file_permission = var.mode")
        .exits(1)
        .says("999");
    with("content = file(\"missing.txt\")")
        .exits(1)
        .says("missing.txt");
    assert!(t.applies().is_empty());

    with("content = file(\"${local.path}.typo\")")
        .exits(1)
        .says("list.txt.typo");
    assert_eq!(t.applies(), [["local_file.list"]]);
}

#[test]
fn a_look_up_waits_for_the_module_that_it_asks_about_and_shows_no_secret() {
    let t = Test::isolated();
    let network = r#"
variable "subnets" {}
resource "terraform_data" "network" { input = "subnets" }
resource "local_file" "subnet" {
  count    = var.subnets
  filename = "subnets/${count.index}"
  content  = terraform_data.network.id
}
output "folder" { value = terraform_data.network.input }
"#;
    let root = r#"
variable "token" { sensitive = true }
variable "subnets" { default = 0 }
module "network" {
  source  = "./network"
  subnets = var.subnets
}
data "external" "subnet" {
  count   = var.subnets
  program = ["sh", "-c", "test -e $0/0 && echo {} || { echo $1 >&2; false; }", module.network.folder, var.token]
}
"#;
    t.write("network/main.tf", network).write("main.tf", root);
    t.set_env("TF_VAR_token", "k3vTq9-not-a-word").apply();
    t.set_env("TF_VAR_subnets", "1").forget_calls();
    let run = t.stack(&["apply", "--auto-approve", "-v"]).success();
    assert!(!run.stderr.contains("k3vTq9"), "{}", run.stderr);
    run.says("its error is in the log");
    assert_eq!(t.applies(), [vec!["module.network"], vec![]]);
}

#[test]
#[ignore = "full tier"]
fn an_import_and_a_refresh_wait_for_what_lets_them_succeed() {
    let t = Test::isolated();
    let login = "export VAULT_ADDR=http://127.0.0.1:8210 VAULT_TOKEN=root";
    let module = format!(
        r#"
variable "runner" {{ default = "one" }}
resource "terraform_data" "grant" {{
  triggers_replace = [var.runner, terraform_data.server.id]
  provisioner "local-exec" {{ command = "{login}; vault token create -id=deployer -policy=root" }}
}}
resource "terraform_data" "service" {{
  input = "logs"
  provisioner "local-exec" {{ command = "{login}; vault secrets enable -path=logs kv" }}
  depends_on = [vault_policy.p]
}}
{}"#,
        policy("p")
    );
    write_vault_root(&t, ".", &module);
    t.edit("server.tf", "\"root\"", "\"deployer\"").apply();

    t.run(
        "sh",
        &["-c", &format!("{login}; vault token revoke deployer")],
    )
    .success();
    t.forget_calls();
    t.set_env("TF_VAR_runner", "two").apply();
    assert_eq!(t.applies(), [vec!["terraform_data.grant"], vec![]]);

    if t.engine() == stack_e2e::Engine::OldTerraform {
        return t.skip("its import ids are literals, so only the refresh is checked");
    }
    let import = "import {\n  to = vault_mount.audit\n  id = terraform_data.service.input\n}\n\
                  resource \"vault_mount\" \"audit\" {\n  path = \"audit-logs\"\n  type = \"kv\"\n}\n";
    let module = module
        .replace("logs", "audit-logs")
        .replace("\"service\" {", "\"service\" {\n  triggers_replace = 2");
    t.write("main.tf", format!("{module}{import}"))
        .forget_calls();
    t.apply();
    assert_eq!(t.applies(), [vec!["terraform_data.service"], vec![]]);
    assert_converged(&t, ".");
}

#[test]
#[ignore = "full tier"]
fn a_custom_resource_waits_for_its_namespace_its_new_field_and_its_lost_crd() {
    let t = Test::isolated();
    let _server = t.start_kubernetes(16443, "lab");
    t.copy("cases/18-crd-by-manifest", ".").apply();
    let applied_in_rounds = |first: &str| {
        t.forget_calls();
        t.apply();
        assert_eq!(t.applies(), [vec![first], vec![]]);
        assert_converged(&t, ".");
    };

    let size = r#""size": {"type": "integer"}"#;
    let mut crd: serde_json::Value = serde_json::from_str(&t.read("crd.json")).unwrap();
    let schema = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    let fields = format!(r#"{{{size}, "colour": {{"type": "string"}}}}"#);
    schema["properties"]["spec"]["properties"] = serde_json::from_str(&fields).unwrap();
    t.write("crd.json", crd.to_string())
        .edit("main.tf", "size = 1", "size = 1, colour = \"red\"");
    applied_in_rounds("kubernetes_manifest.crd");

    let address = "kubernetes_manifest.crd";
    let lose = "kubectl -s https://127.0.0.1:16443 --token lab --insecure-skip-tls-verify delete crd --all";
    t.run("sh", &["-c", lose]).success();
    applied_in_rounds(address);

    let schema = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    *schema = serde_json::json!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true });
    t.destroy();
    let source = t.read("main.tf");
    let (definition, widget) = source
        .split_once("resource \"kubernetes_manifest\" \"widget\"")
        .unwrap();
    t.write("crd.json", crd.to_string())
        .write("main.tf", definition)
        .apply();
    let namespace =
        "resource \"kubernetes_namespace_v1\" \"team\" {\n  metadata { name = \"team\" }\n}\n";
    let widget = widget.replace("\"default\"", "\"team\"");
    t.write(
        "more.tf",
        format!("{namespace}resource \"kubernetes_manifest\" \"widget\"{widget}"),
    );
    applied_in_rounds("kubernetes_namespace_v1.team");
}

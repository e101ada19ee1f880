//! Links that no reference shows: `gate` blocks, and a file that a provider reads.

use stack_e2e::Test;

use crate::modules::*;

const CASE: &str = "cases/04-provider-static-no-signal";

#[test]
fn case_04_suggests_a_gate_and_converges_and_destroys_with_it() {
    let t = Test::isolated();
    t.copy(CASE, ".");
    let gate = r#"gate "provider.vault" { after = ["terraform_data.server"] }"#;
    t.stack(&["apply", "--auto-approve"])
        .exits(1)
        .says("connection refused")
        .says(gate);
    assert!(t.applies().is_empty());

    t.write(
        "stack.hcl",
        format!("terraform \"main\" {{\n  source = \".\"\n  {gate}\n}}\n"),
    )
    .apply();
    assert_eq!(t.applies(), [vec!["terraform_data.server"], vec![]]);
    assert_converged(&t, ".");

    t.forget_calls();
    let plan = t.stack(&["plan", "--destroy", "--json"]).success().json();
    assert_eq!(
        changes(&plan["stages"][0]),
        ["delete terraform_data.server", "delete vault_policy.p"]
    );
    t.destroy();
    assert_eq!(t.applies(), [vec!["vault_policy.p"], vec![]]);
    assert_eq!(resources(&t, "."), [""; 0]);
}

#[test]
#[ignore = "full tier"]
fn a_gate_waits_for_a_task_and_a_probe_and_brings_its_environment() {
    let t = Test::isolated();
    let stack = r#"
terraform "main" {
  source = "./main"
  gate "provider.vault" {
    after      = ["terraform_data.server"]
    depends_on = [task.login]
    env        = { VAULT_ADDR = "http://127.0.0.1:8210", VAULT_TOKEN = data.command.token.stdout }
    ready { http = "http://127.0.0.1:8210/v1/sys/health" }
  }
}
task "login" {
  depends_on = [terraform.main.resources["terraform_data.server"]]
  command    = ["sh", "-c", "test -e main/vault-8210.pid && echo root > token"]
}
data "command" "token" {
  depends_on = [task.login]
  command    = ["cat", "token"]
}
"#;
    let provider = "provider \"vault\" { skip_child_token = true }\n";
    t.write("stack.hcl", stack)
        .write("main/main.tf", format!("{SERVER}{provider}{}", policy("p")));
    write_vault_script(&t, "main");
    let decoy = t.decoy();
    t.set_env("VAULT_ADDR", &decoy.url);

    let plan = t.plan();
    assert_eq!(
        deferred(stage(&plan, "terraform.main")),
        ["vault_policy.p <- task.login"]
    );
    t.apply();
    assert_eq!(t.applies(), [vec!["terraform_data.server"], vec![]]);
    assert!(vault_has_policy("p"));
    t.stack(&["plan", "--detailed-exitcode"]).success();
    t.destroy();
    assert_eq!(resources(&t, "main"), [""; 0]);
    decoy.assert_untouched();
}

#[test]
fn a_gate_orders_two_modules() {
    let t = Test::isolated();
    let stack = "terraform \"main\" {\n  source = \".\"\n  gate \"module.second\" { after = [\"module.first\"] }\n}\n";
    let root = "module \"first\" {\n  source = \"./first\"\n}\nmodule \"second\" {\n  source = \"./second\"\n}\n";
    let first =
        "resource \"local_file\" \"f\" {\n  filename = \"made.txt\"\n  content = \"x\"\n}\n";
    let second = "data \"local_file\" \"f\" { filename = \"made.txt\" }\nresource \"terraform_data\" \"x\" { input = data.local_file.f.content }\n";
    t.write("stack.hcl", stack)
        .write("main.tf", root)
        .write("first/main.tf", first)
        .write("second/main.tf", second)
        .apply();
    assert_eq!(t.applies(), [vec!["module.first"], vec![]]);
    t.destroy();
    assert_eq!(resources(&t, "."), [""; 0]);
}

#[test]
#[ignore = "full tier"]
fn a_provider_waits_for_the_file_that_it_reads() {
    let t = Test::isolated();
    let cluster = t.kubernetes();
    let module = r#"
variable "kubeconfig" {}
resource "local_sensitive_file" "kubeconfig" {
  filename = "${path.module}/kubeconfig"
  content  = file(var.kubeconfig)
}
provider "kubernetes" { config_path = "${path.module}/kubeconfig" }
data "kubernetes_all_namespaces" "all" {}
resource "kubernetes_config_map_v1" "c" {
  metadata { name = "from-the-file" }
}
"#;
    t.write("main.tf", module)
        .set_env("TF_VAR_kubeconfig", &cluster.kubeconfig)
        .apply();
    assert_eq!(
        t.applies(),
        [vec!["local_sensitive_file.kubeconfig"], vec![]]
    );
    t.run("kubectl", &["get", "configmap/from-the-file"])
        .success();
    t.destroy();
    t.run("kubectl", &["get", "configmap/from-the-file"])
        .exits(1);
}

#[test]
fn a_gate_that_waits_for_a_finished_task_defers_nothing() {
    let t = Test::isolated();
    let stack = r#"
terraform "main" {
  source = "./main"
  gate "terraform_data.user" { depends_on = [task.login] }
}
task "login" {
  depends_on = [terraform.main.resources["terraform_data.server"]]
  command    = ["true"]
}
"#;
    let module =
        "resource \"terraform_data\" \"server\" {}\nresource \"terraform_data\" \"user\" {}\n";
    t.write("stack.hcl", stack)
        .write("main/main.tf", module)
        .apply();
    t.stack(&["plan", "--detailed-exitcode"]).success();
}

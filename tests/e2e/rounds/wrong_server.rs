//! A provider with an unknown address falls back to its environment. A decoy there gets no request.

use stack_e2e::{HttpServer, Test};

use crate::modules::*;

/// `server.output` is `address`, and is unknown whenever `note` changes.
fn never_reaches(t: &Test, decoy: &HttpServer, address: &str, module: &str) {
    let server = format!(
        "variable \"note\" {{ default = \"one\" }}\n\
         resource \"terraform_data\" \"server\" {{ input = {{ address = {address:?}, note = var.note }} }}\n\
         locals {{ address = terraform_data.server.output.address }}\n"
    );
    t.write("main.tf", server + module);
    t.plan();
    t.apply();
    let created = resources(t, ".");
    assert!(created.len() > 1);

    t.set_env("TF_VAR_note", "two");
    assert_eq!(
        changes(&t.plan()["stages"][0]),
        ["update terraform_data.server"]
    );
    t.apply();
    assert_eq!(resources(t, "."), created);

    t.set_env("TF_VAR_note", "three");
    t.stack(&["plan", "--destroy"]).success();
    t.destroy();
    assert_eq!(resources(t, "."), [""; 0]);
    decoy.assert_untouched();
}

#[test]
fn vault() {
    let t = Test::isolated();
    write_vault_script(&t, ".");
    t.run("sh", &["vault.sh", "start", "8210"]).success();
    let decoy = t.decoy();
    t.set_env("VAULT_ADDR", &decoy.url);
    let module = format!(
        "{}{}data \"vault_auth_backends\" \"all\" {{}}\n",
        vault_provider("local.address"),
        policy("p")
    );
    never_reaches(&t, &decoy, VAULT_URL, &module);
    assert!(!vault_has_policy("p"));
}

#[test]
fn kubernetes_and_helm() {
    let t = Test::isolated();
    let (_cluster, decoy) = (t.start_kubernetes(16443, "lab"), t.decoy());
    let kubeconfig = t.kubeconfig_for(&decoy.url);
    t.set_env("KUBE_CONFIG_PATH", &kubeconfig)
        .set_env("KUBECONFIG", &kubeconfig);
    t.write(
        "chart/Chart.yaml",
        "apiVersion: v2\nname: empty\nversion: 0.1.0\n",
    );
    let module = r#"
provider "kubernetes" {
  host     = local.address
  token    = "lab"
  insecure = true
}
provider "helm" {
  kubernetes = { host = local.address, token = "lab", insecure = true }
}
data "kubernetes_all_namespaces" "all" {}
resource "kubernetes_config_map_v1" "c" {
  metadata { name = "c" }
}
resource "helm_release" "r" {
  name  = "r"
  chart = "./chart"
}
"#;
    never_reaches(&t, &decoy, "https://127.0.0.1:16443", module);
}

#[test]
fn consul() {
    let t = Test::isolated();
    let (address, decoy) = (t.consul().address.clone(), t.decoy());
    t.set_env("CONSUL_HTTP_ADDR", &decoy.url);
    let module = r#"
provider "consul" { address = local.address }
data "consul_datacenters" "all" {}
resource "consul_key_prefix" "k" {
  path_prefix = "app/"
  subkeys     = { a = "b" }
}
"#;
    never_reaches(&t, &decoy, &address, module);
}

#[test]
fn postgresql() {
    let t = Test::isolated();
    let (port, decoy) = (t.postgres().port, t.decoy());
    t.set_env("PGHOST", "127.0.0.1")
        .set_env("PGPORT", decoy.port.to_string());
    let module = r#"
provider "postgresql" {
  host     = "127.0.0.1"
  port     = local.address
  username = "postgres"
  sslmode  = "disable"
}
data "postgresql_schemas" "all" { database = "postgres" }
resource "postgresql_role" "r" { name = "app" }
"#;
    never_reaches(&t, &decoy, &port.to_string(), module);
}

#[test]
fn destroy_refuses_a_provider_whose_server_has_left_the_state() {
    let t = Test::isolated();
    write_vault_root(&t, ".", &policy("p"));
    t.apply();
    t.terraform(".", &["state", "rm", "terraform_data.server"])
        .success();
    let decoy = t.decoy();
    t.set_env("VAULT_ADDR", &decoy.url);
    t.stack(&["destroy", "--auto-approve"])
        .exits(1)
        .says("terraform_data.server, which is not in the state");
    assert!(vault_has_policy("p"));
    decoy.assert_untouched();
}

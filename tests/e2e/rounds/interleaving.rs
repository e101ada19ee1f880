//! Stages that read from each other, where their resources have no cycle.

use stack_e2e::{IMAGE, Test};

use crate::modules::*;

const STACK: &str = r#"
terraform "a" {
  source = "./a"
  inputs = { from_b = terraform.b.outputs.id }
}
terraform "b" {
  source = "./b"
  inputs = { from_a = terraform.a.outputs.first, label = terraform.a.outputs.label }
}
"#;

/// Each resource notes its creation and its destruction in one file.
fn noted(name: &str, input: &str) -> String {
    format!(
        "resource \"terraform_data\" \"{name}\" {{\n  input = {input}\n  \
         provisioner \"local-exec\" {{ command = \"echo +{name} >> ../order\" }}\n  \
         provisioner \"local-exec\" {{\n    when = destroy\n    command = \"echo -{name} >> ../order\"\n  }}\n}}\n"
    )
}

fn interleaved() -> Test {
    let t = Test::isolated();
    let outputs = r#"
variable "from_b" { type = string }
variable "seed" { default = "one" }
output "first" { value = terraform_data.first.output }
output "label" { value = "constant" }
output "mixed" { value = "${terraform_data.first.output}/${var.from_b}" }
"#;
    t.write("stack.hcl", STACK);
    t.write(
        "a/main.tf",
        format!(
            "{}{}{outputs}",
            noted("first", "var.seed"),
            noted("last", "var.from_b")
        ),
    );
    let b = "variable \"from_a\" {}\nvariable \"label\" {}\noutput \"id\" { value = terraform_data.between.output }\n";
    t.write(
        "b/main.tf",
        format!("{}{b}", noted("between", "\"${var.label}-${var.from_a}\"")),
    );
    t
}

fn order(t: &Test) -> String {
    t.read("order")
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn outputs_link_two_modules_both_ways() {
    let t = interleaved();
    let plan = t.plan();
    let a = stage(&plan, "terraform.a");
    assert_eq!(
        changes(a),
        ["create terraform_data.first", "create terraform_data.last"]
    );
    assert_eq!(a["rounds"][0]["targets"][0], "terraform_data.first");
    assert!(
        a["notes"]
            .to_string()
            .contains("outputs.first is read early by terraform.b"),
        "{a}"
    );

    t.apply();
    assert_eq!(order(&t), "+first +between +last");
    t.stack(&["output", "--raw", "terraform.a.outputs.mixed"])
        .success()
        .says("one/constant-one");
    assert!(!t.exists("a/stack_override.tf"));
    t.forget_calls();
    t.stack(&["plan", "--detailed-exitcode"]).success();
    t.apply();
    assert!(t.applies().is_empty());

    t.write("a/terraform.tfvars", "seed = \"two\"").apply();
    t.stack(&["output", "--raw", "terraform.a.outputs.mixed"])
        .success()
        .says("two/constant-two");
    t.destroy();
    assert_eq!(order(&t), "+first +between +last -last -between -first");
}

#[test]
fn no_stand_in_reaches_the_state_when_the_stage_between_fails() {
    let t = interleaved();
    t.edit("b/main.tf", "echo +between >> ../order", "exit 1");
    t.stack(&["apply", "--auto-approve"]).exits(1);
    assert_eq!(resources(&t, "a"), ["terraform_data.first"]);
    let state = t.read("a/terraform.tfstate");
    assert!(
        !state.contains("mixed") && !state.contains("not-known"),
        "{state}"
    );
    t.destroy();
    assert!(resources(&t, "a").is_empty() && resources(&t, "b").is_empty());
}

#[test]
fn a_true_cycle_is_refused_with_its_path_through_the_module() {
    let t = interleaved();
    t.edit("a/main.tf", "input = var.seed", "input = var.from_b");
    for command in [&["validate"][..], &["apply", "--auto-approve"]] {
        let run = t.stack(command).exits(1);
        run.says("terraform.a → terraform.b → terraform.a")
            .says("a/main.tf")
            .says("through terraform_data.first");
    }
    assert!(t.calls().is_empty());
}

#[test]
fn a_resource_links_a_module_to_a_release_and_back() {
    let t = Test::shared();
    t.kubernetes();
    let name = t.unique("between");
    let stack = r#"
terraform "a" {
  source = "./a"
  inputs = { release = helm.b.release }
}
helm "b" {
  chart   = "./chart"
  release = "NAME"
  values  = { id = terraform.a.resources["terraform_data.first"].id }
}
"#;
    let module = r#"
variable "release" {}
resource "terraform_data" "first" {}
resource "terraform_data" "last" {
  input = var.release
  provisioner "local-exec" { command = "kubectl get configmap ${self.input}" }
  provisioner "local-exec" {
    when    = destroy
    command = "kubectl get configmap ${self.input}"
  }
}
"#;
    t.write("stack.hcl", stack.replace("NAME", &name))
        .write("a/main.tf", module);
    t.write(
        "chart/Chart.yaml",
        "apiVersion: v2\nname: b\nversion: 0.1.0\n",
    );
    let template = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\ndata:\n  id: {{ .Values.id | quote }}\n";
    t.write("chart/templates/map.yaml", template).plan();
    t.apply();
    let id = t
        .run(
            "kubectl",
            &["get", "configmap", &name, "-o=jsonpath={.data.id}"],
        )
        .success()
        .stdout;
    assert_eq!(attribute(&t, "a", "first", "id"), id);
    t.destroy();
    t.run("kubectl", &["get", "configmap", &name]).exits(1);
    assert_eq!(resources(&t, "a"), [""; 0]);
}

#[test]
#[ignore = "full tier"]
fn the_example_installs_vault_between_two_parts_of_one_root() {
    let t = Test::shared();
    let Some(cluster) = t.pods() else { return };
    t.copy_example("one-root");
    let variables = serde_json::json!({
        "create_cluster": format!("cp '{}' \"$KUBECONFIG\"", cluster.kubeconfig.display()),
        "delete_cluster": "rm \"$KUBECONFIG\"",
        "namespace": t.unique("vault"),
        "chart_values": {
            "image": IMAGE,
            "hostBinary": t.tool("vault"),
            "hostNetwork": true,
            "port": stack_e2e::free_port(),
        },
    });
    t.write("test.json", variables.to_string());
    let stack = |args: &[&str]| t.stack(&[args, &["--var-file", "test.json"]].concat());

    let plan = stack(&["plan", "--json"]).success().json();
    assert_eq!(deferred(stage(&plan, "terraform.platform")).len(), 2);
    stack(&["apply", "--auto-approve"]).success();
    assert_eq!(
        resources(&t, "platform"),
        [
            "random_password.root_token",
            "terraform_data.cluster",
            "vault_mount.apps",
            "vault_policy.app"
        ]
    );
    stack(&["plan", "--detailed-exitcode"]).success();
    stack(&["destroy", "--auto-approve"]).success();
    assert_eq!(resources(&t, "platform"), [""; 0]);
    t.run("helm", &["list", "-A"])
        .success()
        .never_says(&t.unique("vault"));
}

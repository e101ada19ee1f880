//! `stack exec` runs a command as a stage's own tool would be run.

use stack_e2e::Test;

use crate::modules::*;

#[test]
fn terraform_imports_and_moves_in_any_environment() {
    let t = Test::isolated();
    let stack = r#"
stack { name = "exec" }
environment "dev" {}
backend "local" { path = "states here/${stack.environment}-${stage.id}.tfstate" }
terraform "app" {
  for_each = toset(["api"])
  source   = "./app"
  inputs   = { name = each.key }
}
"#;
    let module = "variable \"name\" {}\nresource \"terraform_data\" \"old\" {}\n";
    t.write("stack.hcl", stack)
        .write("app/main.tf", module)
        .set_env("STACK_ENV", "dev");
    let exec = |args: &[&str]| {
        t.stack(
            &[
                &["exec", "terraform.app[\"api\"]", "--", t.engine().program()],
                args,
            ]
            .concat(),
        )
    };
    exec(&["import", "terraform_data.old", "known-id"]).success();
    t.edit("app/main.tf", "\"old\"", "\"new\"");
    exec(&["state", "mv", "terraform_data.old", "terraform_data.new"]).success();
    assert!(
        t.read("states here/dev-app-api.tfstate")
            .contains("known-id")
    );
    assert_eq!(actions(&t.plan()), ["none terraform.app[\"api\"]"]);
    assert!(!t.exists("app/stack_override.tf"));

    t.stack(&["exec", "terraform.app[\"api\"]", "--", "sh", "-c", "exit 7"])
        .exits(7);
    t.stack(&["exec", "terraform.app", "--", "true"])
        .exits(1)
        .says("name one of terraform.app[\"api\"]");
}

#[test]
fn helm_sees_the_stage_s_cluster_and_namespace() {
    let t = Test::shared();
    let kubeconfig = t.kubernetes().kubeconfig.display().to_string();
    let namespace = t.unique("exec");
    let stack = format!(
        "cluster \"main\" {{ kubeconfig = {kubeconfig:?} }}\nhelm \"web\" {{\n  cluster = cluster.main\n  chart = \"./chart\"\n  namespace = \"{namespace}\"\n}}\n"
    );
    t.write("stack.hcl", stack).write(
        "chart/Chart.yaml",
        "apiVersion: v2\nname: web\nversion: 0.1.0\n",
    );
    t.unset_env("KUBECONFIG").apply();
    t.stack(&["exec", "helm.web", "--", "helm", "history", "web"])
        .success()
        .says("deployed");
    t.stack(&["unlock"]).success().says("Nothing was locked");
}

#[test]
fn a_command_runs_when_init_fails_and_never_on_another_state() {
    let t = Test::isolated();
    let stack = r#"
terraform "app" {
  source = "./app"
  backend "local" {
    path = "kept.tfstate"
  }
}"#;
    t.write("stack.hcl", stack)
        .write("app/main.tf", "resource \"terraform_data\" \"old\" {}\n");
    t.apply();
    let exec = |script: &str| {
        let engine = t.engine().program();
        t.stack(&["exec", "terraform.app", "--", "sh", "-c", script, engine])
    };
    t.write("app/later.tf", "module \"later\" { source = \"./later\" }");
    exec("mkdir later && touch later/main.tf && $0 init && $0 state list")
        .success()
        .says("the command runs anyway")
        .says("terraform_data.old");

    t.edit("stack.hcl", "path =", "unheard_of = true\npath =");
    exec("echo started && $0 init && $0 apply -auto-approve")
        .exits(1)
        .says("started")
        .says("Backend initialization required");
}

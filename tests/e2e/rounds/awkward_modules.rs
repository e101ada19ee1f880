//! Shapes of real modules that a simpler method of rounds gets wrong.

use stack_e2e::{Engine, HttpServer, Test};

use crate::modules::*;

const KEY: &str = "resource \"consul_keys\" \"k\" {\n  key {\n    path = \"k\"\n    value = \"v\"\n    delete = true\n  }\n}\n";

/// A real Consul at `var.address`, and a decoy where its provider would fall back to.
fn consul_and_decoy(t: &Test) -> HttpServer {
    let decoy = t.decoy();
    t.write("address.txt", &t.consul().address)
        .set_env("CONSUL_HTTP_ADDR", &decoy.url);
    decoy
}

#[test]
fn a_delete_that_defers_the_provider_s_data_source_gets_a_round() {
    let t = Test::isolated();
    let decoy = consul_and_decoy(&t);
    let module = r#"
variable "pools" { default = 2 }
resource "terraform_data" "pool" { count = var.pools }
data "local_file" "address" {
  filename   = "address.txt"
  depends_on = [terraform_data.pool]
}
provider "consul" { address = data.local_file.address.content }
"#;
    t.write("main.tf", format!("{module}{KEY}")).apply();
    t.set_env("TF_VAR_pools", "1").forget_calls();
    t.apply();
    assert_eq!(t.applies().len(), 2);

    // With a change pending and the data source renamed, the state alone cannot configure the provider.
    t.write(
        "main.tf",
        format!(
            "{}{KEY}",
            module
                .replace("local_file.address", "local_file.url")
                .replace("\"address\" {", "\"url\" {")
        ),
    );
    t.set_env("TF_VAR_pools", "3").stack(&["plan", "--destroy"]);
    let destroyed = t.stack(&["destroy", "--auto-approve"]);
    assert!(
        destroyed.code == 0 || destroyed.stderr.contains("which is not in the state"),
        "{destroyed:?}"
    );
    decoy.assert_untouched();
}

#[test]
#[ignore = "full tier"]
fn destroy_reads_credentials_again_when_it_cannot_refresh_everything() {
    let t = Test::isolated();
    let decoy = consul_and_decoy(&t);
    let module = r#"
variable "seed" { default = 1 }
resource "terraform_data" "server" { triggers_replace = var.seed }
data "local_file" "address" {
  filename   = "address.txt"
  depends_on = [terraform_data.server]
}
provider "consul" { address = data.local_file.address.content }
"#;
    t.write("main.tf", format!("{module}{KEY}")).apply();
    let stale = t
        .read("terraform.tfstate")
        .replace(&t.consul().address, decoy.url.trim_start_matches("http://"));
    t.write("terraform.tfstate", stale)
        .set_env("TF_VAR_seed", "2")
        .destroy();
    assert_eq!(resources(&t, "."), [""; 0]);
    decoy.assert_untouched();
}

#[test]
#[ignore = "full tier"]
fn a_server_is_not_switched_off_under_its_contents() {
    let t = Test::isolated();
    let decoy = consul_and_decoy(&t);
    let module = r#"
variable "on" { default = 1 }
resource "terraform_data" "server" {
  count = var.on
  input = file("address.txt")
}
provider "consul" { address = one(terraform_data.server[*].output) }
"#;
    t.write(
        "main.tf",
        format!(
            "{module}{}",
            KEY.replacen("{\n", "{\n  count = var.on\n", 1)
        ),
    )
    .apply();
    t.set_env("TF_VAR_on", "0")
        .stack(&["apply", "--auto-approve"])
        .exits(1)
        .says("which would be deleted");
    t.destroy();
    decoy.assert_untouched();
}

#[test]
fn one_module_called_twice_with_the_second_count_from_the_first() {
    let t = Test::isolated();
    let root = "module \"a\" {\n  source = \"./m\"\n}\nmodule \"b\" {\n  source = \"./m\"\n  peer = module.a.id\n}\n";
    let module = "variable \"peer\" { default = \"\" }\nresource \"terraform_data\" \"x\" { count = length(var.peer) > 100 ? 0 : 1 }\n\
                  output \"id\" { value = terraform_data.x[0].id }\n";
    t.write("main.tf", root).write("m/main.tf", module).apply();
    assert_eq!(t.applies(), [vec!["module.a"], vec![]]);
}

#[test]
fn an_expression_that_can_never_be_known_applies_nothing() {
    let t = Test::isolated();
    t.copy("cases/10-for-each-resource", ".");
    t.write(
        "bad.tf",
        "resource \"terraform_data\" \"bad\" { for_each = toset([timestamp()]) }\n",
    );
    t.stack(&["apply", "--auto-approve"])
        .exits(1)
        .says("bad.tf:1");
    assert!(t.applies().is_empty());
}

/// `content` waits for `server` through a gate alone.
fn gated(t: &Test, server: &str, content: &str, rest: &str) {
    t.write("stack.hcl", "terraform \"main\" {\n  source = \".\"\n  gate \"terraform_data.content\" { after = [\"terraform_data.server\"] }\n}\n");
    let seed = "variable \"seed\" { default = \"one\" }\n";
    t.write("main.tf", format!("{seed}resource \"terraform_data\" \"server\" {{\n{server}\n}}\nresource \"terraform_data\" \"content\" {{\n{content}\n}}\n{rest}"));
}

/// A resource that is the folder `name`, which cannot be made twice or removed while it holds another.
fn folder(label: &str, name: &str) -> String {
    format!(
        "resource \"terraform_data\" \"{label}\" {{\n  triggers_replace = {name}\n  \
         provisioner \"local-exec\" {{ command = \"mkdir ${{self.triggers_replace}}\" }}\n  \
         provisioner \"local-exec\" {{\n    when = destroy\n    command = \"rmdir ${{self.triggers_replace}}\"\n  }}\n}}\n"
    )
}

#[test]
fn destroy_in_rounds_heeds_prevent_destroy_and_pending_moves() {
    let t = Test::isolated();
    gated(
        &t,
        "lifecycle { prevent_destroy = true }",
        "",
        "resource \"terraform_data\" \"old\" {}\n",
    );
    t.apply();
    t.stack(&["destroy", "--auto-approve"])
        .exits(1)
        .says("Instance cannot be destroyed");
    assert_eq!(resources(&t, ".").len(), 3);

    gated(
        &t,
        "",
        "",
        "resource \"terraform_data\" \"new\" {}\nmoved {\n  from = terraform_data.old\n  to = terraform_data.new\n}\n",
    );
    t.stack(&["plan", "--destroy"])
        .success()
        .says("terraform_data.content");
    t.destroy();
    assert_eq!(resources(&t, "."), [""; 0]);
}

#[test]
fn a_round_keeps_a_replacement_with_its_dependents_and_a_rename_together() {
    let t = Test::isolated();
    let inner = folder(
        "inner",
        "\"${terraform_data.outer.triggers_replace}/inner\"",
    )
    .replacen("{\n", "{\n  depends_on = [terraform_data.content]\n", 1);
    // The new instance may start a moment before the old one has gone.
    let patient = "for _ in $(seq 100); do mkdir unique && exit; sleep 0.1; done; exit 1";
    let rekeyed = folder("rekeyed", "\"unique\"\n  for_each = toset([var.seed])")
        .replace("mkdir ${self.triggers_replace}", patient);
    let folders = format!("{}{inner}{rekeyed}", folder("outer", "var.seed"));
    gated(&t, "triggers_replace = var.seed", "", &folders);
    t.apply();
    t.set_env("TF_VAR_seed", "two").apply();
    assert!(t.exists("two/inner") && t.exists("unique") && !t.exists("one"));
}

#[test]
fn a_trigger_that_was_never_reached_replaces_nothing() {
    let t = Test::isolated();
    let rest = "resource \"terraform_data\" \"first\" {\n  count = var.seed == \"one\" ? 0 : 1\n  \
                provisioner \"local-exec\" { command = \"false\" }\n}\n\
                resource \"terraform_data\" \"trigger\" {\n  input = var.seed\n  depends_on = [terraform_data.first]\n}\n";
    gated(
        &t,
        "input = var.seed",
        "lifecycle { replace_triggered_by = [terraform_data.trigger] }",
        rest,
    );
    t.apply();
    let id = attribute(&t, ".", "content", "id");
    t.set_env("TF_VAR_seed", "two")
        .stack(&["apply", "--auto-approve"])
        .exits(1);
    t.set_env("TF_VAR_seed", "one").apply();
    assert_eq!(attribute(&t, ".", "content", "id"), id);
}

#[test]
#[ignore = "full tier"]
fn an_unknown_for_each_inside_a_module_whose_keys_are_probed() {
    let t = Test::isolated();
    write_vault_root(
        &t,
        ".",
        "module \"outer\" {\n  source = \"./outer\"\n  count = 1\n}\n",
    );
    t.write("outer/main.tf", "resource \"terraform_data\" \"key\" {}\nmodule \"inner\" {\n  source = \"./inner\"\n  for_each = toset([terraform_data.key.id])\n}\n");
    t.write(
        "outer/inner/main.tf",
        format!("resource \"terraform_data\" \"free\" {{}}\n{}", policy("p")),
    )
    .apply();
    assert!(vault_has_policy("p"));
}

#[test]
fn an_absolute_path_is_the_real_one_in_a_plan_with_unknown_inputs() {
    let t = Test::isolated();
    let stack = "terraform \"a\" { source = \"./a\" }\nterraform \"b\" {\n  source = \"./b\"\n  inputs = { note = terraform.a.outputs.id }\n}\n";
    let paths = "resource \"terraform_data\" \"paths\" { triggers_replace = [abspath(path.module), abspath(\"${path.root}/x\"), \"${path.cwd}/y\"] }\n";
    t.write("stack.hcl", stack)
        .write("a/main.tf", THING)
        .write("b/main.tf", format!("{THING}{paths}"))
        .apply();
    t.write("a/terraform.tfvars", "seed = \"two\"");
    assert_eq!(
        changes(stage(&t.plan(), "terraform.b")),
        ["update terraform_data.thing"]
    );
}

#[test]
#[ignore = "full tier"]
fn an_encrypted_state_gives_its_outputs() {
    let t = Test::isolated().with_engine(Engine::Tofu);
    let encryption = "key_provider \"pbkdf2\" \"k\" {\n  passphrase = \"sixteen-characters-or-more\"\n  iterations = 200000\n}\n\
                      method \"aes_gcm\" \"m\" { keys = key_provider.pbkdf2.k }\nstate { method = method.aes_gcm.m }\nplan { method = method.aes_gcm.m }\n";
    let backend = format!(
        "terraform {{\n  backend \"consul\" {{\n    address = {:?}\n    path = \"a\"\n  }}\n}}\n",
        t.consul().address
    );
    let stack = "terraform \"a\" { source = \"./a\" }\nterraform \"b\" {\n  source = \"./b\"\n  inputs = { seed = terraform.a.outputs.id }\n}\n";
    t.write("stack.hcl", stack)
        .write("a/main.tf", format!("{THING}{backend}"))
        .write("b/main.tf", THING);
    t.set_env("TF_ENCRYPTION", encryption).plan();
    t.apply();
    t.stack(&["plan", "--detailed-exitcode"]).success();
}

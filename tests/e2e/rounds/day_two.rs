//! Rounds on a module that has been applied before.

use stack_e2e::{Engine, Test};

use crate::modules::*;

fn applied_vault_root(rest: &str) -> Test {
    let t = Test::isolated();
    write_vault_root(&t, ".", rest);
    t.apply();
    t.forget_calls();
    t
}

#[test]
fn the_server_is_updated_replaced_and_killed() {
    let t = applied_vault_root(&policy("p"));
    let decoy = t.decoy();
    t.set_env("VAULT_ADDR", &decoy.url);
    t.apply();
    assert!(
        t.applies().is_empty(),
        "nothing changed, so nothing is applied"
    );

    t.set_env("TF_VAR_note", "two");
    let plan = t.plan();
    assert_eq!(
        changes(&plan["stages"][0]),
        ["update terraform_data.server"]
    );
    assert_eq!(
        deferred(&plan["stages"][0]),
        ["vault_policy.p <- terraform_data.server"]
    );
    t.apply();
    assert_eq!(t.applies(), [vec!["terraform_data.server"], vec![]]);

    t.set_env("TF_VAR_generation", "two");
    t.apply();
    assert!(
        vault_has_policy("p"),
        "the new server is filled in the same apply"
    );

    t.run("sh", &["vault.sh", "stop", "8210"]).success();
    let flag = "terraform.main:terraform_data.server";
    t.stack(&["apply", "--auto-approve"])
        .exits(1)
        .says(&format!("stack apply --replace {flag}"));
    t.stack(&["apply", "--auto-approve", "--replace", flag])
        .success();
    assert!(vault_has_policy("p"));
    assert_converged(&t, ".");
    decoy.assert_untouched();
}

#[test]
#[ignore = "full tier"]
fn a_server_that_comes_back_empty_at_the_same_address_is_filled() {
    let t = Test::isolated();
    let waiting = policy("p").replace("}", "  depends_on = [terraform_data.server]\n}");
    t.write(
        "main.tf",
        format!(
            "{SERVER}{}{waiting}",
            vault_provider(&format!("{VAULT_URL:?}"))
        ),
    );
    write_vault_script(&t, ".");
    t.apply();
    t.set_env("TF_VAR_generation", "two");
    t.apply();
    assert!(vault_has_policy("p"));
    assert_converged(&t, ".");
}

#[test]
fn for_each_keys_change_and_deletes_wait_for_the_last_round() {
    let t = Test::isolated();
    let module = r#"
variable "seed" { default = "one" }
resource "terraform_data" "a" { triggers_replace = var.seed }
resource "terraform_data" "x" { for_each = toset([terraform_data.a.id]) }
"#;
    t.write("main.tf", module)
        .write("old.tf", r#"resource "terraform_data" "old" {}"#);
    t.apply();
    t.forget_calls();
    t.write("old.tf", "").set_env("TF_VAR_seed", "two");
    assert_eq!(
        changes(&t.plan()["stages"][0]),
        ["replace terraform_data.a", "delete terraform_data.old"]
    );
    t.apply();
    assert_eq!(t.applies(), [vec!["terraform_data.a"], vec![]]);
    assert_converged(&t, ".");
}

#[test]
#[ignore = "full tier"]
fn moved_import_and_removed_blocks_beside_a_gate() {
    let t = applied_vault_root(&format!(
        "{}{}resource \"terraform_data\" \"old\" {{}}\n",
        policy("p"),
        policy("kept")
    ));
    let renamed = policy("p").replacen("\"p\"", "\"q\"", 1);
    let move_policy = "moved {\n  from = vault_policy.p\n  to = vault_policy.q\n}\n";
    let rest = format!(
        "{}resource \"terraform_data\" \"old\" {{}}\n",
        policy("kept")
    );
    t.write("main.tf", format!("{renamed}{move_policy}{rest}"));
    t.apply();
    assert_eq!(
        t.applies(),
        [[""; 0]],
        "with the gate at rest, a move behind it needs no round"
    );

    let mut module = format!(
        "{renamed}resource \"terraform_data\" \"new\" {{}}\n\
         moved {{\n  from = terraform_data.old\n  to = terraform_data.new\n}}\n\
         import {{\n  to = vault_mount.secret\n  id = \"secret\"\n}}\n\
         resource \"vault_mount\" \"secret\" {{\n  path = \"secret\"\n  type = \"kv\"\n  options = {{ version = \"2\" }}\n}}\n"
    );
    let forgets = t.engine() != Engine::OldTerraform;
    if forgets {
        module += "removed {\n  from = vault_policy.kept\n  lifecycle { destroy = false }\n}\n";
    } else {
        t.skip("it has no `removed` block, so only `moved` and `import` are checked");
    }
    let id = attribute(&t, ".", "old", "id");
    let decoy = t.decoy();
    t.write("main.tf", module)
        .set_env("TF_VAR_note", "two")
        .set_env("VAULT_ADDR", &decoy.url);
    let plan = t.plan();
    assert_eq!(
        changes(&plan["stages"][0]).contains(&"delete vault_policy.kept".to_owned()),
        !forgets
    );
    t.apply();
    assert_eq!(attribute(&t, ".", "new", "id"), id);
    assert_eq!(vault_has_policy("kept"), forgets);
    assert_eq!(
        resources(&t, "."),
        [
            "terraform_data.new",
            "terraform_data.server",
            "vault_mount.secret",
            "vault_policy.q"
        ]
    );
    assert_converged(&t, ".");
    decoy.assert_untouched();
}

#[test]
fn a_move_that_deadlocks_gets_its_repair_command() {
    let t = Test::isolated();
    t.write("main.tf", r#"resource "terraform_data" "x" {}"#)
        .apply();
    let id = attribute(&t, ".", "x", "id");
    let counted = "resource \"terraform_data\" \"n\" { input = 2 }\nresource \"terraform_data\" \"x\" { count = terraform_data.n.output }\n";
    t.write("main.tf", counted).forget_calls();
    let repair = format!(
        "{} state mv terraform_data.x 'terraform_data.x[0]'",
        t.engine().program()
    );
    t.stack(&["apply", "--auto-approve"]).exits(1).says(&repair);
    assert!(t.applies().is_empty());
    t.run("sh", &["-c", &repair]).success();
    t.apply();
    assert_eq!(attribute(&t, ".", "x", "id"), id);
}

const TRIGGERED: &str = r#"
variable "seed" { default = "one" }
resource "terraform_data" "a" {
  input            = 1
  triggers_replace = var.seed
}
resource "terraform_data" "t" {
  count = terraform_data.a.output
  lifecycle { replace_triggered_by = [terraform_data.a] }
}
"#;

#[test]
fn replace_triggered_by_holds_across_rounds_and_a_failure_between_them() {
    let t = Test::isolated();
    t.write("main.tf", TRIGGERED).apply();
    let first = attribute(&t, ".", "t", "id");
    t.set_env("TF_VAR_seed", "two");
    assert_eq!(
        changes(&t.plan()["stages"][0]),
        ["replace terraform_data.a", "replace terraform_data.t[0]"]
    );
    t.apply();
    let second = attribute(&t, ".", "t", "id");
    assert_ne!(second, first);

    let (applied, broken) = (t.path("applied"), t.path("broken"));
    let (applied, broken) = (applied.display(), broken.display());
    let fail_after_a_round = format!(
        "[ -e '{applied}' ] && [ -e '{broken}' ] && exit 9; [ \"$1\" = apply ] && touch '{applied}'; :"
    );
    t.intercept(t.engine().program(), &fail_after_a_round);
    t.write("broken", "").set_env("TF_VAR_seed", "three");
    t.stack(&["apply", "--auto-approve"]).exits(1);
    assert_eq!(attribute(&t, ".", "t", "id"), second);
    std::fs::remove_file(t.path("broken")).unwrap();
    t.apply();
    let third = attribute(&t, ".", "t", "id");
    assert_ne!(third, second);
    t.apply();
    assert_eq!(attribute(&t, ".", "t", "id"), third);
}

#[test]
#[ignore = "full tier"]
fn a_partly_blocked_module_with_nested_instances() {
    let t = Test::isolated();
    write_vault_root(
        &t,
        ".",
        "variable \"teams\" { default = [\"p\", \"q r\"] }\nmodule \"team\" {\n  source = \"./team\"\n  for_each = toset(var.teams)\n  name = replace(each.key, \" \", \"-\")\n}\n",
    );
    t.write("team/main.tf", "variable \"name\" {}\nmodule \"app\" {\n  source = \"./app\"\n  count = 2\n  name = \"${var.name}${count.index}\"\n}\n");
    let app = "variable \"name\" {}\nresource \"terraform_data\" \"free\" {}\nresource \"vault_policy\" \"p\" {\n  name = var.name\n  policy = \"# ${terraform_data.free.id}\"\n}\n";
    t.write("team/app/main.tf", app);
    let decoy = t.decoy();
    t.set_env("VAULT_ADDR", &decoy.url);
    t.apply();
    let applies = t.applies();
    assert_eq!(applies.len(), 2);
    assert_eq!(applies[0].len(), 5, "{applies:?}");
    assert!(
        applies[0].contains(&r#"module.team["q r"].module.app[1].terraform_data.free"#.to_owned())
    );

    t.write(
        "terraform.tfvars",
        "teams = [\"p\", \"s\"]\nnote = \"two\"\n",
    );
    t.apply();
    assert!(vault_has_policy("s1") && vault_has_policy("p0") && !vault_has_policy("q-r0"));
    assert_converged(&t, ".");
    decoy.assert_untouched();
}

#[test]
fn data_that_was_read_before_its_file_changed_is_read_again() {
    let t = Test::isolated();
    let module = r#"
variable "text" { default = "one" }
resource "local_file" "w" {
  filename = "w.txt"
  content  = var.text
}
locals { file = local_file.w.filename }
data "local_file" "r" { filename = local.file }
resource "terraform_data" "copy" { input = data.local_file.r.content }
"#;
    t.write("main.tf", module).apply();
    t.set_env("TF_VAR_text", "two").apply();
    assert_eq!(attribute(&t, ".", "copy", "input")["value"], "two");
    assert_converged(&t, ".");
}

#[test]
fn an_expression_that_never_becomes_known_is_named() {
    let t = Test::isolated();
    t.write("main.tf", "resource \"terraform_data\" \"other\" {}\nresource \"terraform_data\" \"x\" { for_each = toset([timestamp()]) }\n");
    t.stack(&["apply", "--auto-approve"])
        .exits(1)
        .says("main.tf:2")
        .says("no order of rounds can help");
    assert!(t.applies().is_empty());

    let restless = "resource \"terraform_data\" \"a\" { triggers_replace = timestamp() }\n\
                    resource \"terraform_data\" \"x\" { for_each = toset([terraform_data.a.id]) }\n";
    t.write("main.tf", restless);
    t.stack(&["apply", "--auto-approve"])
        .exits(1)
        .says("terraform_data.a changes on every plan");
    assert_eq!(t.applies().len(), 1);
}

#[test]
fn a_misspelt_replace_is_not_taken_for_success() {
    let t = Test::isolated();
    t.write("main.tf", r#"resource "terraform_data" "server" {}"#)
        .apply();
    let run = t.stack(&[
        "apply",
        "--auto-approve",
        "--replace",
        "terraform.main:terraform_data.sever",
    ]);
    run.exits(1).says("did you mean `terraform_data.server`");
}

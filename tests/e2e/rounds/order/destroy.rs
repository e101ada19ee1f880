//! Destroy from states that plain `destroy` cannot handle.

use stack_e2e::{Signal, Test};

use crate::modules::*;

#[test]
fn a_half_built_chain() {
    let t = Test::isolated();
    t.copy("cases/14-chain-three-deep", ".");
    t.terraform(".", &["init"]).success();
    t.terraform(".", &["apply", "-auto-approve", "-target=random_integer.a"])
        .success();
    t.terraform(".", &["destroy", "-auto-approve"]).exits(1);
    t.destroy();
    assert_eq!(resources(&t, "."), [""; 0]);
}

#[test]
#[ignore = "full tier"]
fn a_server_with_nothing_in_it_yet_and_one_with_a_pending_change() {
    let t = Test::isolated();
    write_vault_root(
        &t,
        ".",
        &format!("{}data \"vault_auth_backends\" \"all\" {{}}\n", policy("p")),
    );
    let decoy = t.decoy();
    t.set_env("VAULT_ADDR", &decoy.url);
    t.terraform(".", &["init"]).success();
    t.terraform(
        ".",
        &["apply", "-auto-approve", "-target=terraform_data.server"],
    )
    .success();
    t.set_env("TF_VAR_generation", "two").destroy();
    assert_eq!(resources(&t, "."), [""; 0]);

    t.apply();
    t.set_env("TF_VAR_generation", "three").destroy();
    assert_eq!(resources(&t, "."), [""; 0]);
    decoy.assert_untouched();
}

#[test]
fn again_after_an_interruption_and_once_more_with_nothing_left() {
    let t = Test::isolated();
    let stack = r#"
terraform "a" { source = "./a" }
terraform "b" {
  source = "./b"
  inputs = { upstream = terraform.a.outputs.id }
}
"#;
    let slow = r#"
resource "terraform_data" "a" {
  provisioner "local-exec" {
    when    = destroy
    command = "[ -e started ] || { mkfifo gate; touch started; cat gate; }"
  }
}
output "id" { value = terraform_data.a.id }
"#;
    let downstream =
        "variable \"upstream\" {}\nresource \"terraform_data\" \"b\" { input = var.upstream }\n";
    t.write("stack.hcl", stack)
        .write("a/main.tf", slow)
        .write("b/main.tf", downstream)
        .apply();

    let mut destroying = t.stack_command(&["destroy", "--auto-approve"]).spawn();
    destroying.wait_until("the provisioner", || t.exists("a/started"));
    assert_eq!(resources(&t, "b"), [""; 0], "dependents go first");
    destroying.signal(Signal::INT);
    destroying.wait().exits(130);
    assert_eq!(resources(&t, "a"), ["terraform_data.a"]);

    t.destroy();
    assert_eq!(resources(&t, "a"), [""; 0]);
    t.forget_calls();
    t.destroy();
    assert!(t.calls().is_empty(), "{:?}", t.calls());
}

#[test]
fn a_stage_whose_upstream_output_was_never_applied() {
    let t = Test::isolated();
    t.write("stack.hcl", "terraform \"a\" { source = \"./a\" }\nterraform \"b\" {\n  source = \"./b\"\n  inputs = { name = \"fixed\" }\n}\n");
    t.write("a/main.tf", "resource \"terraform_data\" \"a\" {}\n");
    t.write("b/main.tf", "variable \"name\" { type = string }\nresource \"terraform_data\" \"b\" { input = var.name }\n").apply();
    t.write(
        "a/outputs.tf",
        "output \"id\" { value = terraform_data.a.id }\n",
    );
    t.edit("stack.hcl", "\"fixed\"", "terraform.a.outputs.id")
        .destroy();
    assert!(resources(&t, "a").is_empty() && resources(&t, "b").is_empty());
}

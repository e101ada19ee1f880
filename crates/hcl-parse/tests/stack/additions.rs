//! The `provider` and `generate` blocks.

use std::collections::BTreeMap;

use stack_hcl_parse::stack::{Assignments, ToolConfig};
use stack_hcl_parse::terraform::{Engine, ModuleTree};

use crate::folder::{Folder, stages};

const USES_VAULT: &str = "resource \"vault_policy\" \"a\" {}\n";
const CALLS_CHILD: &str = "module \"child\" { source = \"../child\" }\n";

/// What is added to the module in `app`, whose state uses the providers `in_state`.
fn added(folder: &Folder, in_state: &[&str]) -> String {
    let context = folder.context(&Assignments::default());
    let stage = stages(&context, "terraform.app", &BTreeMap::new()).unwrap();
    let ToolConfig::Terraform(config) = &stage[0].tool else {
        panic!("not a Terraform stage");
    };
    let (dir, additions) = (folder.path("app"), &config.additions);
    let in_state: Vec<String> = in_state.iter().map(|it| (*it).to_owned()).collect();
    let (tree, problems) =
        ModuleTree::read_with_providers(&dir, Engine::Terraform, None, &dir, additions, &in_state);
    let texts = tree.added_files().filter_map(|(_, file)| file.text());
    texts.collect::<String>() + &folder.show(&problems)
}

fn waits_for(folder: &Folder, stage: &str) -> Vec<String> {
    let stack = folder.stack();
    let references = stack.block(&stage.parse().unwrap()).unwrap().references();
    references.iter().map(|it| it.target.to_string()).collect()
}

#[test]
fn a_provider_reaches_a_module_under_any_name_unless_that_configures_it() {
    let given = |name: &str, root: &str, child: &str| {
        let stack = format!("provider {name:?} {{}}\nterraform \"app\" {{ source = \"./app\" }}");
        let folder = Folder::new(&stack).with("app/main.tf", root);
        added(&folder.with("child/main.tf", child), &[])
    };
    let requires = |name: &str, source: &str| {
        format!("terraform {{\nrequired_providers {{\n{name} = {{ source = {source:?} }}\n}}\n}}\n")
    };
    assert!(given("vault", USES_VAULT, "").contains("provider \"vault\" {"));
    assert!(given("vault", CALLS_CHILD, USES_VAULT).contains("provider \"vault\" {"));
    let renamed = requires("safe", "hashicorp/vault");
    assert!(given("vault", &renamed, "").contains("provider \"safe\" {"));
    assert!(given("safe", &renamed, "").contains("provider \"safe\" {"));
    let child = requires("cf", "cloudflare/cloudflare") + "resource \"cf_zone\" \"a\" {}\n";
    let text = given("cloudflare", CALLS_CHILD, &child);
    assert!(text.contains("cloudflare = { source = \"cloudflare/cloudflare\" }"));
    let empty = format!("provider \"vault\" {{}}\n{USES_VAULT}");
    assert!(given("vault", &empty, "").contains("provider \"vault\" {"));

    let configured = format!("provider \"vault\" {{ address = \"a\" }}\n{USES_VAULT}");
    assert_eq!(given("vault", &configured, ""), "");
    assert_eq!(given("vault", CALLS_CHILD, &configured), "");
    assert_eq!(given("aws", USES_VAULT, ""), "");
}

#[test]
fn a_stages_own_block_wins_and_dynamic_blocks_are_written_out() {
    let folder = Folder::new(
        r#"
provider "vault" { address = "shared" }
provider "vault" {
  alias   = "b"
  address = "shared"
}
terraform "app" {
  source = "./app"
  provider "vault" {
    dynamic "headers" {
      for_each = { a = 1, b = 2 }
      content { name = headers.key }
    }
  }
}
"#,
    );
    let aliased = "resource \"vault_policy\" \"b\" { provider = vault.b }\n";
    let folder = folder.with("app/main.tf", format!("{USES_VAULT}{aliased}"));
    let expected = r#"variable "stack_provider_vault" {}
provider "vault" {
headers {
name = var.stack_provider_vault.headers[0].name[0]
}
headers {
name = var.stack_provider_vault.headers[0].name[1]
}
}
variable "stack_provider_vault--b" {}
provider "vault" {
alias = "b"
address = var.stack_provider_vault--b.address
}
"#;
    assert_eq!(added(&folder, &[]), expected);
}

#[test]
fn only_the_stages_that_may_use_a_provider_wait_for_what_it_reads() {
    let folder = Folder::new(
        r#"
locals { modules = "." }
provider "vault" { address = terraform.server.outputs.url }
terraform "network" { source = "git::https://example.com/network.git" }
terraform "server" {
  source     = "./server"
  depends_on = [terraform.network]
}
terraform "app" { source = "${local.modules}/app" }
terraform "other" { source = "${local.modules}/other" }
terraform "fetched" { source = "git::https://example.com/a.git" }
"#,
    )
    .with("server/main.tf", "output \"url\" { value = 1 }")
    .with("other/main.tf", "")
    .with("app/main.tf", USES_VAULT);
    assert_eq!(folder.validate(), "");
    let waits = |stage| waits_for(&folder, stage).contains(&"terraform.server".to_owned());
    assert!(waits("terraform.app") && waits("terraform.fetched"));
    assert!(!waits("terraform.other") && !waits("terraform.server") && !waits("terraform.network"));

    let folder = folder.with("server/more.tf", USES_VAULT);
    let said = folder.validate();
    assert!(said.contains("which reads that same stage"), "{said}");
}

#[test]
fn a_provider_that_only_the_state_names_is_given_or_asked_for() {
    let with_address = |address: &str| {
        let stack = format!(
            "provider \"vault\" {{ address = {address} }}\n\
             data \"command\" \"a\" {{ command = [\"a\"] }}\n\
             terraform \"app\" {{ source = \"./app\" }}"
        );
        Folder::new(&stack).with("app/main.tf", "")
    };
    let in_state = ["provider[\"registry.terraform.io/hashicorp/vault\"]"];
    assert_eq!(added(&with_address("\"a\""), &[]), "");
    assert!(added(&with_address("\"a\""), &in_state).contains("provider \"vault\" {"));
    let said = added(&with_address("data.command.a.stdout"), &in_state);
    assert!(said.starts_with("error: this stage needs provider.vault"));
}

#[test]
fn mistakes_are_found_before_anything_runs() {
    let configured = format!("provider \"vault\" {{ address = \"a\" }}\n{USES_VAULT}");
    for (block, said) in [
        ("provider \"vault\" {}", "error: the module configures"),
        ("provider \"valut\" {}", "warning: the module does not use"),
        ("provider \"a\" { alias = stage.id }", "invalid `alias`"),
        ("provider \"a\" { version = \"1\" }", "cannot set `version`"),
        ("provider \"a\" {}\nprovider \"a\" {}", "declared twice"),
        ("provider \"a\" {\ndynamic \"b\" {}\n}", "not well formed"),
        ("generate \"../a\" { contents = \"\" }", "with no `..`"),
        ("generate \"/a\" { contents = \"\" }", "with no `..`"),
        ("generate \"a/\" { contents = \"\" }", "not the name of"),
        (
            "generate \".terraform/a\" { contents = \"\" }",
            "the engine",
        ),
        ("generate \"a\" { contents = [] }", "must be a string"),
        ("generate \"a\" {}", "needs `contents`"),
        ("generate \"a.tf\" { contents = \"{\" }", "be analysed"),
        (
            "generate \"a.tf\" { contents = \"variable \\\"a\\\" {}\" }",
            "needs the input `a`",
        ),
    ] {
        let stack = format!("terraform \"app\" {{\nsource = \"./app\"\n{block}\n}}");
        let found = Folder::new(&stack)
            .with("app/main.tf", &configured)
            .validate();
        assert!(found.contains(said), "{block}: {found}");
    }
}

#[test]
fn generated_files_are_checked_as_a_part_of_the_module() {
    let folder = Folder::new(
        r#"
terraform "app" {
  for_each  = toset(["a", "b"])
  source    = "./app"
  workspace = "default"
  inputs    = { new = 1 }
  generate "old.tf" { contents = "variable \"new\" {}\noutput \"o\" { value = 1 }" }
  generate "a.auto.tfvars" { contents = "size = 1" }
  generate "backend.tf" { contents = "terraform {\nbackend \"local\" { path = \"${each.key}\" }\n}" }
}
output "o" { value = terraform.app["a"].outputs.o }
"#,
    )
    .with("app/main.tf", "variable \"size\" {}")
    .with("app/old.tf", "variable \"old\" {}");
    assert_eq!(folder.validate(), "");
}

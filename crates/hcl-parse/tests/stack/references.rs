use std::fmt::Write;

use insta::assert_snapshot;
use stack_hcl_parse::stack::Purpose;

use crate::folder::Folder;

#[test]
fn a_reference_says_what_it_reads_and_what_needs_it() {
    let stack = Folder::new(
        r#"
stack { name = "s" }
variable "keys" { default = { a = 1 } }
locals { name = "x" }
backend "s3" { bucket = terraform.store.outputs.bucket }
terraform "store" {
  source = "./store"
  backend "local" {}
}
terraform "many" {
  for_each = var.keys
  source   = "./many"
}
task "unseal" {
  depends_on = [terraform.main["a"].resources["helm_release.vault"]]
  command    = ["true"]
}
data "command" "token" { command = ["true"] }
terraform "main" {
  for_each = terraform.many
  source   = "./${local.name}"
  inputs = {
    computed   = terraform.many[each.key].outputs.id
    "literal"  = [for terraform in terraform.many["a"].outputs["list"] : terraform.shadowed]
    (local.name) = try(terraform.store.outputs.maybe, null)
    all        = terraform.store.outputs
  }
  gate "provider.kubernetes" {}
  gate "provider.vault" {
    after      = ["helm_release.vault"]
    depends_on = [task.unseal]
    env        = { VAULT_TOKEN = data.command.token.stdout }
    ready { http = "http://${local.name}" }
  }
}
"#,
    )
    .stack();
    let mut shown = String::new();
    for block in stack.blocks() {
        for r in block.references() {
            let optional = if r.optional { " (optional)" } else { "" };
            writeln!(
                shown,
                "{} {} {:?} -> {} {:?}{optional}",
                block.address(),
                r.argument,
                r.via,
                r.target,
                r.reads
            )
            .unwrap();
        }
    }
    assert_snapshot!(shown);
    let gate = &stack.blocks().last().unwrap().gates()[1];
    assert_eq!(
        (gate.subject.as_str(), gate.after[0].1.text()),
        ("provider.vault", "\"helm_release.vault\"")
    );
}

#[test]
fn a_reference_has_the_purpose_of_its_argument() {
    use Purpose::*;
    let (terraform, helm) = ("terraform \"x\"", "helm \"x\"");
    let (nomad, task) = ("nomad \"x\"", "task \"x\"");
    for (header, body, purpose) in [
        (terraform, "inputs = { a = local.it }", Inputs),
        (terraform, "var_files = local.it", InputFiles),
        (terraform, "backend \"s3\" { key = local.it }", Server),
        (terraform, "cluster = local.it", Other),
        (terraform, "env = local.it", Other),
        (terraform, "for_each = local.it", Instances),
        (terraform, "enabled = local.it", Enabled),
        (terraform, "gate \"a.b\" { depends_on = [local.it] }", Order),
        (terraform, "gate \"a.b\" { env = local.it }", Other),
        (helm, "values = local.it", Inputs),
        (helm, "values_files = local.it", InputFiles),
        (helm, "cluster = local.it", Server),
        (helm, "env = local.it", Server),
        (helm, "ready { command = local.it }", Readiness),
        (nomad, "inputs = local.it", Other),
        (nomad, "address = local.it", Server),
        (nomad, "env = local.it", Server),
        (task, "cluster = local.it", Server),
        (task, "env = local.it", Server),
        (task, "retry { delay = local.it }", Other),
        (task, "depends_on = [local.it]", Order),
    ] {
        let text =
            format!("locals {{ it = null }}\nremoved {header} {{\ndestroy = false\n{body}\n}}");
        let stack = Folder::new(&text).stack();
        let references = stack.blocks()[1].references().iter();
        let purposes: Vec<_> = references.map(|it| it.purpose()).collect();
        assert_eq!(purposes, [purpose], "{header}: {body}");
    }
}

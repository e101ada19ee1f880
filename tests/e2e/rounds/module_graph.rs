//! The reference graph has the same dependencies between resources as the engine's own graph.

use std::collections::{BTreeMap, BTreeSet};

use stack_e2e::Test;
use stack_hcl_parse::terraform::Engine;
use stack_hcl_parse::terraform::{InstanceAddress, ModuleTree};

const ROOT: &str = r#"
resource "terraform_data" "default_feeder" {}
resource "terraform_data" "alias_feeder" {}
resource "terraform_data" "input" {}
resource "terraform_data" "first" {}

provider "tls" {
  proxy { from_env = terraform_data.default_feeder.id == "" }
}
provider "tls" {
  alias = "other"
  proxy { from_env = terraform_data.alias_feeder.id == "" }
}

module "plain" {
  source = "./leaf"
  in     = terraform_data.input.id
}
module "counted" {
  source     = "./leaf"
  count      = 1
  depends_on = [terraform_data.first]
}
module "nested" {
  source    = "./middle"
  for_each  = toset(["k"])
  providers = { tls = tls.other }
}
module "passed_something_else" {
  source    = "./leaf"
  providers = { random = random }
}
provider "random" {}
module "proxy_passed" {
  source    = "./proxy"
  providers = { tls = tls.other }
}
module "proxy_not_passed" { source = "./proxy" }
module "renamed" { source = "./renamed" }

locals { index = 0 }
resource "terraform_data" "one_output" { input = module.plain.a }
resource "terraform_data" "output_that_waits" { input = module.plain.waits }
resource "terraform_data" "whole_module" { input = module.plain }
resource "terraform_data" "literal_index" { input = module.counted[0].a }
resource "terraform_data" "computed_index" { input = module.counted[local.index].a }
resource "terraform_data" "splat" { input = module.counted[*].a }
resource "terraform_data" "literal_key" { input = module.nested["k"].a }
resource "terraform_data" "after_module" { depends_on = [module.nested] }
resource "terraform_data" "after_instance" { depends_on = [module.counted[0]] }
resource "terraform_data" "after_output" { depends_on = [module.plain.a] }

resource "terraform_data" "hooks" {
  provisioner "local-exec" { command = terraform_data.first.id }
  lifecycle {
    replace_triggered_by = [terraform_data.input]
    postcondition {
      condition     = terraform_data.splat.id != ""
      error_message = "Empty."
    }
  }
}
resource "tls_cert_request" "generated" {
  private_key_pem = ""
  dynamic "subject" {
    for_each = [terraform_data.first.id]
    iterator = terraform_data
    content { common_name = terraform_data.input }
  }
}
resource "terraform_data" "overridden" {
  input            = terraform_data.first.id
  triggers_replace = terraform_data.hooks.id
}
"#;

const OVERRIDE: &str =
    r#"{"resource": {"terraform_data": {"overridden": {"input": "${module.renamed.a}"}}}}"#;

const LEAF: &str = r#"
terraform {
  required_providers {
    random = { source = "hashicorp/random" }
  }
}
variable "in" { default = "" }
resource "terraform_data" "a" { input = var.in }
resource "tls_private_key" "b" { algorithm = "RSA" }
resource "random_id" "c" { byte_length = 1 }
output "a" { value = terraform_data.a.id }
output "waits" {
  value      = 1
  depends_on = [tls_private_key.b]
}
"#;

const MIDDLE: &str = r#"
terraform {
  required_providers {
    tls = { source = "hashicorp/tls" }
  }
}
module "leaf" { source = "../leaf" }
output "a" { value = module.leaf.a }
"#;

const PROXY: &str = r#"
provider "tls" {}
resource "tls_private_key" "k" { algorithm = "RSA" }
"#;

const RENAMED: &str = r#"
terraform {
  required_providers {
    keys = { source = "hashicorp/tls" }
  }
}
resource "tls_private_key" "k" {
  provider  = keys
  algorithm = "RSA"
}
output "a" { value = tls_private_key.k.id }
"#;

type Dependencies = BTreeMap<String, BTreeSet<String>>;

#[test]
fn resources_depend_on_exactly_what_the_engine_says() {
    let t = Test::shared();
    t.write("main.tf", ROOT).write("override.tf.json", OVERRIDE);
    for (dir, text) in [
        ("leaf", LEAF),
        ("middle", MIDDLE),
        ("proxy", PROXY),
        ("renamed", RENAMED),
    ] {
        t.write(format!("{dir}/main.tf"), text);
    }
    t.terraform(".", &["init"]).success();
    let theirs = from_dot(&t.terraform(".", &["graph", "-type=plan"]).success().stdout);
    let ours = from_source(&ModuleTree::read(t.dir(), Engine::Terraform, None, t.dir()));
    assert_eq!(Vec::from_iter(ours.keys()), Vec::from_iter(theirs.keys()));
    for (resource, needs) in &ours {
        assert_eq!(needs, &theirs[resource], "{resource}");
    }
}

fn from_source(tree: &ModuleTree) -> Dependencies {
    let resources = tree.nodes().filter(|(_, node)| node.is_applied());
    let needs = |id| {
        tree.upstream([id])
            .into_iter()
            .filter(|it| tree.node(*it).is_applied())
    };
    resources
        .map(|(id, _)| (tree.label(id), needs(id).map(|it| tree.label(it)).collect()))
        .collect()
}

fn from_dot(dot: &str) -> Dependencies {
    let mut edges: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for (from, to) in dot
        .lines()
        .filter_map(|line| line.trim().split_once(" -> "))
    {
        edges.entry(from).or_default().push(to);
    }
    let resource = |node: &str| {
        let name = node
            .strip_prefix("\"[root] ")?
            .strip_suffix(" (expand)\"")?;
        let step = name.parse::<InstanceAddress>().ok()?.resource?;
        (!["var", "local", "output"].contains(&step.type_name.as_str())).then(|| name.to_owned())
    };
    let needs = |start| {
        let (mut seen, mut pending) = (BTreeSet::new(), vec![start]);
        while let Some(node) = pending.pop() {
            if seen.insert(node) {
                pending.extend(edges.get(node).into_iter().flatten().copied());
            }
        }
        seen.into_iter().filter_map(resource).collect()
    };
    edges
        .keys()
        .filter_map(|node| Some((resource(node)?, needs(*node))))
        .collect()
}

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{all_schemas, title};
use crate::stack::model::body::ASKED_FOR;
use crate::stack::schema::rule::Shape;
use crate::stack::{Assignments, Context, Stack, StageKind, kinds};

/// One block of each sort, and one for each choice that decides what else is read.
const EVERY_BLOCK: &str = r#"
stack {}
variable "a" {
  default = 1
  validation {
    condition     = false
    error_message = "Never."
  }
}
output "a" { value = 1 }
environment "a" {}
cluster "a" {}
terraform "a" {
  source = "."
  provider "a" {}
  generate "a" { contents = "" }
  gate "provider.a" {}
  retry {}
  ready { http = "http://a" }
  ready { command = ["a"] }
}
helm "a" { chart = "." }
nomad "a" { jobspec = "a" }
task "a" { command = ["a"] }
tunnel "a" {
  target      = "pod/a"
  remote_port = 1
}
data "terraform_state" "a" { backend = "s3" }
data "vault" "a" { path = "a" }
data "kubernetes" "a" {
  api_version = "v1"
  kind        = "Pod"
  name        = "a"
}
data "command" "a" { command = ["a"] }
policy "a" { command = ["a"] }
moved {
  from = task.b
  to   = task.a
}
"#;

#[test]
fn every_argument_is_read() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("stack.hcl"), EVERY_BLOCK).unwrap();
    let (stack, problems) = Stack::load(dir.path(), None);
    assert!(problems.is_empty(), "{problems:?}");
    let (contexts, _) = Context::for_checking(Arc::new(stack.unwrap()), &Assignments::default());
    contexts[0].check();

    let asked = ASKED_FOR.take().into_iter();
    let asked: BTreeSet<_> = asked.map(|(schema, name)| (title(schema), name)).collect();
    // `removed` has no body of its own, and `depends_on` only makes references.
    let unread: Vec<_> = (all_schemas().into_iter())
        .filter(|schema| schema.keyword != "removed")
        .flat_map(|schema| schema.rules().map(move |rule| (schema, rule)))
        .filter(|(_, rule)| rule.shape != Shape::Dependencies)
        .map(|(schema, rule)| (title(schema), rule.name))
        .filter(|argument| !asked.contains(argument))
        .collect();
    assert!(unread.is_empty(), "{unread:?}");
}

#[test]
fn everything_is_described_in_sentences() {
    for schema in all_schemas() {
        let arguments = schema.rules().map(|rule| (rule.name, rule.description));
        let all = arguments.chain(schema.attributes.iter().copied());
        for (name, text) in all.chain([("", schema.description)]) {
            assert!(
                text.len() > 10 && text.ends_with('.'),
                "{} {name}",
                title(schema)
            );
        }
    }
}

#[test]
fn a_rule_names_only_arguments_of_its_own_block() {
    for schema in all_schemas() {
        let groups = schema
            .rules()
            .flat_map(|rule| rule.needs.iter().copied().chain([rule.excludes]));
        for name in groups.flatten().chain(schema.one_of) {
            assert!(schema.rule(name).is_some(), "{} {name}", title(schema));
        }
    }
}

#[test]
fn each_kind_has_the_schema_of_its_keyword() {
    for kind in StageKind::ALL {
        assert_eq!(kinds::of(kind).schema.keyword, kind.as_str());
    }
}

use std::collections::BTreeMap;

use super::*;

fn copy(files: &[(&str, &str)]) -> (BTreeMap<String, String>, Sample) {
    let replaced = [("x".to_owned(), "t_r.marker.id".to_owned())].into();
    let copied = scratch_root(&sample(files).tree, &replaced, &["out".to_owned()]).unwrap();
    let mut files: Vec<_> = copied
        .iter()
        .map(|(name, text)| (name.as_str(), text.as_str()))
        .collect();
    files.push(("marker.tf", r#"resource "t_r" "marker" {}"#));
    let it = sample(&files);
    assert!(it.tree.warnings().is_empty(), "{copied:#?}");
    assert!(it.tree.backend().is_none() && it.tree.variable("x").is_none());
    assert!(it.tree.variable("xy").is_some());
    assert_eq!(it.needs("t_r.a"), ["t_r.marker"]);
    assert_eq!(
        it.needs("terraform_data.stack_read_0"),
        ["t_r.a", "t_r.marker"]
    );
    (copied.into_iter().collect(), it)
}

#[test]
fn references_to_a_replaced_variable_lead_to_its_expression() {
    let main = r#"terraform {; backend "s3" {; bucket = "b";};}
variable "x" {; type = any;}
variable "xy" {}
resource "t_r" "a" {; v = "${var.x["k"].y} var.x ${var.xy}"; w = [for var in [] : var.x];}
output "out" { value = "old" }
"#;
    let over =
        r#"variable "x" { default = 1 }; output "out" {; value = <<E;${var.x}${t_r.a.id};E;}"#;
    let (files, it) = copy(&[("main.tf", main), ("override.tf", over)]);
    assert!(files["main.tf"].contains(r#""${local.stack_input_x["k"].y} var.x ${var.xy}""#));
    assert!(files["main.tf"].contains("[for var in [] : var.x]"));
    assert_eq!(it.tree.node(it.id("t_r.a")).span.line(), 10);
}

#[test]
fn json_files_are_rewritten_too() {
    let json = r#"{
      "terraform": {"backend": {"s3": {}}, "required_version": ">= 1"},
      "variable": [{"x": {}}, {"xy": {"default": "${var.x}"}}],
      "resource": {"t_r": {"a": {"v": ["\"${f(var.x, \"var.x\")}"]}}},
      "output": {"out": {"value": {"k": "${var.x}-${t_r.a.id}"}}}
    }"#;
    let (files, _) = copy(&[("main.tf.json", json)]);
    let copied: serde_json::Value = serde_json::from_str(&files["main.tf.json"]).unwrap();
    assert_eq!(
        copied["resource"]["t_r"]["a"]["v"][0],
        r#""${f(local.stack_input_x, "var.x")}"#
    );
    assert_eq!(
        copied["variable"],
        serde_json::json!({"xy": {"default": "${var.x}"}})
    );
}

#[test]
fn reading_an_output_that_does_not_exist_is_an_error() {
    let it = sample(&[("main.tf", r#"output "host" { value = 1 }"#)]);
    let error = scratch_root(&it.tree, &BTreeMap::new(), &["hosts".to_owned()]).unwrap_err();
    assert_eq!(error.help(), Some("did you mean `host`?"));
}

/// The files that differ once every call of a file function gives an unknown.
fn with_unknown_files(it: &Sample) -> Option<Vec<String>> {
    let (variables, mut rewrite) = (BTreeMap::new(), Rewrite::default());
    for read in ModuleValues::new(&it.tree, &variables, &|_| None).reads_by_argument() {
        if !read.files.is_empty() {
            rewrite.unknown_files(&it.tree, read.node, &read.span);
        }
    }
    Some(rewrite.finish(&it.tree)?.into_values().collect())
}

#[test]
fn only_the_argument_that_opens_a_file_is_rewritten() {
    let main = r#"locals {; a = "x${file("a")}"; b = upper(local.a);}"#;
    let files = with_unknown_files(&sample(&[("main.tf", main)])).unwrap();
    let expected = main.replace("\"a\"", r#"["a", jsondecode(timestamp())][1]"#);
    assert_eq!(files, [expected.replace(';', "\n")]);

    let json = r#"{"locals": {"a": "${file(\"a\")}"}}"#;
    assert_eq!(with_unknown_files(&sample(&[("main.tf.json", json)])), None);
}

use super::*;
use crate::plan::GateKind;

const COUNTED: &str = r#"resource "random_integer" "n" {}; resource "terraform_data" "x" { count = random_integer.n.result };"#;

#[test]
fn a_round_takes_everything_that_can_be_planned() {
    let report = root(
        r#"resource "random_integer" "a" {}
        resource "random_integer" "b" { count = random_integer.a.result }
        resource "terraform_data" "c" { count = random_integer.b[0].result }
        resource "terraform_data" "p" {}
        resource "terraform_data" "q" { for_each = toset([terraform_data.p.id]) }"#,
    );
    assert_eq!(
        report.targets(),
        [
            "random_integer.a terraform_data.p",
            "random_integer.b terraform_data.q"
        ]
    );
    let kinds: Vec<_> = report.rounds[0]
        .reasons
        .iter()
        .map(|reason| reason.kind)
        .collect();
    assert_eq!(kinds, [GateKind::Count, GateKind::ForEach]);
}

#[test]
fn what_exists_already_needs_no_round() {
    let tree = tree(&[("main.tf", COUNTED)]);
    let remaining = tree
        .resource(&"terraform_data.x".parse().unwrap())
        .into_iter()
        .collect();
    assert_eq!(predict(&tree, &[], &remaining).len(), 1);
    assert_eq!(
        predict(&tree, &[], &tree.nodes().map(|(id, _)| id).collect()).len(),
        2
    );
}

#[test]
fn targets_inside_a_keyed_module_carry_its_keys_and_are_quoted() {
    let report = |expansion: &str| {
        let main = format!(
            r#"variable "keys" {{}}; module "m" {{; source = "./m"; for_each = {expansion};}}"#
        );
        explained(&[("main.tf", &main), ("m/main.tf", COUNTED)], &[]).unwrap()
    };
    assert_eq!(
        report(r#"{ "it's" = 1, q = 2 }"#).commands,
        [
            r#"terraform apply -target='module.m["it'\''s"].random_integer.n' -target='module.m["q"].random_integer.n'"#,
            "terraform apply"
        ]
    );
    let unknown = report("var.keys");
    assert_eq!(unknown.targets(), ["module.m[*].random_integer.n"]);
    assert!(unknown.notes[0].contains("instance keys of module.m"));
}

#[test]
fn the_frontier_is_whole_modules_unless_one_holds_something_blocked() {
    let main =
        r#"module "free" { source = "./m" }; module "split" { source = "./m" }; data "t_d" "d" {}"#;
    let tree = tree(&[("main.tf", main), ("m/main.tf", COUNTED)]);
    let blocked = behind(
        &tree,
        &[],
        tree.resource(&"module.split.terraform_data.x".parse().unwrap()),
    );
    let targets = |avoid: &[_]| {
        frontier(&tree, &blocked, avoid)
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>()
    };
    assert_eq!(
        targets(&[]),
        ["data.t_d.d", "module.free", "module.split.random_integer.n"]
    );
    let undeclared = "module.free.module.gone[0].vault_mount.kv".parse().unwrap();
    assert_eq!(
        targets(&[undeclared])[1..3],
        [
            "module.free.random_integer.n",
            "module.free.terraform_data.x"
        ]
    );
}

#[test]
fn a_custom_resource_waits_for_what_may_install_its_definition() {
    let manifest = |name: &str, fields: &str, waits: &str| {
        format!(
            r#"resource "kubernetes_manifest" "{name}" {{; manifest = {{ {fields} }}; depends_on = [{waits}];}};"#
        )
    };
    let chart = r#"resource "helm_release" "operator" {};"#.to_owned();
    let widget = r#"apiVersion = "lab.test/v1""#;
    let report = root(&(chart.clone() + &manifest("w", widget, "helm_release.operator")));
    assert_eq!(
        report.summary(),
        ["kubernetes_manifest.w < helm_release.operator"]
    );
    let built_in = manifest(
        "w",
        r#"apiVersion = "networking.k8s.io/v1""#,
        "helm_release.operator",
    );
    assert_eq!(root(&(chart + &built_in)).summary(), NONE);
    let definition = r#"apiVersion = "apiextensions.k8s.io/v1", kind = "CustomResourceDefinition", spec = { group = "lab.test" }"#;
    let report = root(&(manifest("crd", definition, "") + &manifest("w", widget, "")));
    assert_eq!(
        report.summary(),
        ["kubernetes_manifest.w < kubernetes_manifest.crd"]
    );
}

#[test]
fn a_data_source_is_read_too_early_through_a_local_but_not_directly() {
    let report = |name: &str| {
        root(&format!(
            r#"resource "aws_eks_cluster" "c" {{ name = "c" }}; locals {{ name = aws_eks_cluster.c.name }}
            data "aws_eks_cluster" "c" {{ name = {name} }}"#
        ))
    };
    assert_eq!(report("local.name").gates[0].kind, GateKind::Data);
    assert_eq!(report("local.name").targets(), ["aws_eks_cluster.c"]);
    assert_eq!(report("aws_eks_cluster.c.name").summary(), NONE);
}

#[test]
fn an_unknown_import_id_is_a_gate() {
    let report = root(
        r#"resource "terraform_data" "id" {}; resource "random_integer" "n" {}
        import {; to = random_integer.n; id = terraform_data.id.output;}"#,
    );
    assert_eq!(report.gates[0].kind, GateKind::Import);
    assert_eq!(report.targets(), ["terraform_data.id"]);
}

#[test]
fn a_gate_that_the_defaults_switch_off_is_listed_but_takes_no_round() {
    let report = root(
        r#"variable "on" { default = false }; resource "random_integer" "n" {}
        resource "terraform_data" "x" { count = var.on ? random_integer.n.result : 0 }"#,
    );
    assert_eq!(report.summary(), ["terraform_data.x < random_integer.n?"]);
    assert_eq!(report.targets(), NONE);
}

#[test]
fn a_chain_of_manifests_that_cannot_be_read_takes_one_round() {
    let report = root(
        r#"variable "objects" {}; resource "helm_release" "operator" {}
        resource "kubernetes_manifest" "a" {; manifest = var.objects.a; depends_on = [helm_release.operator];}
        resource "kubernetes_manifest" "b" {; manifest = var.objects.b; depends_on = [kubernetes_manifest.a];}"#,
    );
    assert_eq!(report.targets(), ["helm_release.operator"]);
}

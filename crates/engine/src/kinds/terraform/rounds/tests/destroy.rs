//! Tables of cases for a destroy.

use super::case::{self, Case, VAULT, check, list, module};
use crate::graph::LateLinks;
use crate::kinds::terraform::rounds::destroy::{self, Refresh, Unrefreshed};

const BUILT: &str = "terraform_data.server vault_mount.kv";
const INPUT: &str = r#"variable "url" {}; resource "terraform_data" "server" {}
    provider "vault" { address = var.url }; resource "vault_mount" "kv" {}"#;

#[test]
fn a_destroy_undoes_the_rounds_unless_the_engine_knows_the_order() {
    let with_grant = format!(r#"{VAULT} resource "terraform_data" "grant" {{}};"#);
    let two_depths = format!(
        r#"{VAULT} provider "nomad" {{ address = terraform_data.server.id }}; resource "nomad_job" "dns" {{}}
        provider "consul" {{ token = vault_mount.kv.id }}; resource "consul_keys" "k" {{}}"#
    );
    let operator = r#"resource "helm_release" "operator" {}; resource "terraform_data" "grant" {}
        resource "kubernetes_manifest" "widget" {
          depends_on = [helm_release.operator]
          manifest = { apiVersion = "example.test/v1", kind = "Widget" }
        }"#;
    let count = r#"resource "random_integer" "n" {}; resource "terraform_data" "other" {}
        resource "terraform_data" "x" { count = random_integer.n.result }"#;
    let by_file = r#"resource "local_file" "ca" { filename = "ca.pem" }
        provider "vault" { ca_cert_file = "ca.pem" }; resource "vault_mount" "kv" {};"#;
    let nested = format!(r#"{by_file} resource "consul_keys" "k" {{}}"#);
    let late = |it: &mut Case| {
        let (inputs, gates) = (["url".to_owned()].into(), [].into());
        it.scope.destroy_only = Some(LateLinks { inputs, gates });
    };
    let table = vec![
        ("a reference", module(VAULT).state(BUILT), "all"),
        (
            "a grant that no provider mentions",
            module(&with_grant).state("terraform_data.server terraform_data.grant vault_mount.kv"),
            "vault_mount.kv, all",
        ),
        (
            "what was built alongside outlives the users",
            module(&with_grant)
                .gate("provider.vault", "")
                .alongside("terraform_data.grant")
                .state("terraform_data.server terraform_data.grant vault_mount.kv"),
            "vault_mount.kv, all",
        ),
        (
            "the third round goes before all of the second",
            module(two_depths)
                .state("terraform_data.server vault_mount.kv nomad_job.dns consul_keys.k"),
            "consul_keys.k, all",
        ),
        (
            "a custom resource",
            module(operator)
                .state("helm_release.operator terraform_data.grant kubernetes_manifest.widget"),
            "kubernetes_manifest.widget, all",
        ),
        (
            "a count",
            module(count).state("random_integer.n terraform_data.other terraform_data.x"),
            "all",
        ),
        (
            "a file",
            module(by_file).state("local_file.ca vault_mount.kv"),
            "vault_mount.kv, all",
        ),
        (
            "its users are gone",
            module(by_file).state("local_file.ca"),
            "all",
        ),
        (
            "an undeclared user",
            module(by_file).state("local_file.ca vault_mount.old"),
            "vault_mount.old, all",
        ),
        (
            "a gate behind a gate",
            module(nested)
                .gate("provider.consul", "vault_mount.kv")
                .state("local_file.ca vault_mount.kv consul_keys.k"),
            "consul_keys.k, vault_mount.kv, all",
        ),
        (
            "a later part",
            module(INPUT).state(BUILT).with(late),
            "vault_mount.kv",
        ),
    ];
    check(table, |case| {
        let rounds = case.with_facts(|facts| destroy::rounds(facts, destroy::objects(facts)));
        let rounds = rounds.iter().map(|round| match &round.targets[..] {
            [] => "all".to_owned(),
            targets => list(targets),
        });
        rounds.collect::<Vec<_>>().join(", ")
    });
}

#[test]
fn a_destroy_refreshes_only_what_reaches_the_right_server() {
    let token = || {
        module(r#"data "http" "token" {}; provider "vault" { token = data.http.token.body }; resource "vault_mount" "kv" {}"#)
            .state("data.http.token vault_mount.kv")
    };
    let table = vec![
        ("no gate", token(), "refresh"),
        ("an open gate", module(VAULT).state(BUILT), "refresh"),
        (
            "a closed gate",
            module(VAULT)
                .state(BUILT)
                .plan("~ terraform_data.server output"),
            "no refresh",
        ),
        (
            "half built",
            module(VAULT).state("terraform_data.server"),
            "no refresh",
        ),
        (
            "the server has left the state",
            module(VAULT)
                .state("vault_mount.kv")
                .plan("+ terraform_data.server output"),
            "refuse without terraform_data.server",
        ),
        (
            "the same in a later round",
            module(VAULT).state("vault_mount.kv").applied(""),
            "refuse without terraform_data.server",
        ),
        (
            "a token in a later round",
            token().applied(""),
            "refresh only data.http.token",
        ),
        (
            "a token in a preview after other stages",
            token()
                .preview()
                .with(|it| it.scope.waits_for.push("task.other".into())),
            "list",
        ),
        (
            "an unknown input of a provider in use",
            module(INPUT).state(BUILT).unknown_input("url"),
            "var.url configures a provider, and is not known yet",
        ),
        (
            "an unknown input of another",
            module(INPUT)
                .state("terraform_data.server")
                .unknown_input("url"),
            "no refresh",
        ),
    ];
    check(table, |case| {
        let decided = case.with_facts(|facts| {
            if let Some(unknown) = destroy::unknown_value(facts) {
                return Ok(unknown);
            }
            let refreshes = match destroy::may_refresh(facts) {
                Refresh::IfGatesAreOpen => {
                    destroy::gates_are_open(facts, &case.trial(facts, &mut Vec::new())?)?
                }
                answer => answer == Refresh::Yes,
            };
            if refreshes {
                return Ok("refresh".to_owned());
            }
            Ok(match destroy::without_refresh(facts, false, false)? {
                Unrefreshed::Plan => "no refresh".to_owned(),
                Unrefreshed::RefreshFirst(targets) => format!("refresh only {}", list(targets)),
                Unrefreshed::ListOnly => "list".to_owned(),
            })
        });
        decided.unwrap_or_else(case::describe)
    });
}

use stack_hcl_parse::terraform::NodeSet;

use super::*;

const SERVER: &str = r#"resource "terraform_data" "server" {};"#;
const FIXED_VAULT: &str = r#"provider "vault" { address = "http://127.0.0.1:8200" };"#;

#[test]
fn a_provider_waits_for_what_it_refers_to_and_blocks_its_users() {
    let report = root(&format!(
        r#"{SERVER} locals {{ url = terraform_data.server.output }}
        provider "vault" {{ address = local.url }}
        resource "vault_mount" "kv" {{}}; import {{; to = vault_mount.kv; id = "kv";}}
        resource "terraform_data" "after" {{ input = vault_mount.kv.id }}
        resource "terraform_data" "free" {{}}"#
    ));
    assert_eq!(report.summary(), ["vault < terraform_data.server"]);
    let gate = &report.gates[0];
    assert_eq!(
        gate.message,
        "provider vault is configured from terraform_data.server"
    );
    assert_eq!(gate.blocks, ["terraform_data.after", "vault_mount.kv"]);
    let chain: Vec<_> = gate
        .chain
        .iter()
        .map(|step| (&*step.address, step.location.line))
        .collect();
    assert_eq!(chain, [("local.url", 3), ("terraform_data.server", 2)]);
    assert_eq!(
        report.targets(),
        ["terraform_data.free terraform_data.server"]
    );
}

#[test]
fn a_provider_is_a_gate_only_with_users_in_the_source_or_the_state() {
    let tree = tree(&[(
        "main.tf",
        &format!(r#"{SERVER} provider "vault" {{ address = terraform_data.server.id }}"#),
    )]);
    assert!(
        super::gates(&tree, &[], &NodeSet::new())
            .unwrap()
            .is_empty()
    );
    let of_undeclared = tree
        .provider_in_state(r#"provider["example.com/hashicorp/vault"]"#)
        .into_iter()
        .collect();
    assert_eq!(super::gates(&tree, &[], &of_undeclared).unwrap().len(), 1);
}

#[test]
fn a_provider_that_nothing_uses_gets_a_note_and_no_round() {
    let report = root(&format!(
        r#"{SERVER} provider "vault" {{ address = terraform_data.server.id }}"#
    ));
    assert_eq!(report.targets(), NONE);
    assert!(report.notes[0].contains("nothing uses it"));
}

#[test]
fn users_that_are_switched_off_leave_a_gate_uncertain() {
    let report = root(&format!(
        r#"{SERVER} provider "vault" {{ address = terraform_data.server.id }}
        variable "on" {{ default = false }}; resource "vault_mount" "kv" {{ count = var.on ? 1 : 0 }}"#
    ));
    assert_eq!(report.summary(), ["vault < terraform_data.server?"]);
}

#[test]
fn a_provider_waits_for_the_file_that_it_reads() {
    let readers = [
        r#"config_path = "out/${var.env}.yaml""#,
        r#"config_path = local.path"#,
        r#"kubernetes = { config_paths = [abspath("./m/../out/${var.env}.yaml")] }"#,
        r#"host = yamldecode(file(local.path)).host"#,
        r#"host = data.local_file.read.content"#,
    ];
    let summary = |reader: &str| {
        let main = format!(
            r#"variable "env" {{}}; locals {{ path = "${{path.root}}/out/${{var.env}}.yaml" }}
            module "m" {{; source = "./m"; name = var.env;}}
            data "local_file" "read" {{ filename = local.path }}
            provider "helm" {{ {reader} }}; resource "helm_release" "r" {{}}"#
        );
        let child = r#"variable "name" {}; resource "local_file" "w" { filename = "${path.module}/../out/${var.name}.yaml" }"#;
        explained(&[("main.tf", &main), ("m/main.tf", child)], &[])
            .unwrap()
            .summary()
    };
    let gate = "helm < module.m.local_file.w".to_owned();
    for reader in readers {
        assert!(summary(reader).contains(&gate), "{reader}");
    }
    assert!(!summary(r#"config_path = "other/${var.env}.yaml""#).contains(&gate));
}

#[test]
fn a_file_that_is_written_through_the_provider_does_not_gate_it() {
    let report = root(
        r#"provider "vault" { ca_cert_file = "ca.pem" }; resource "vault_mount" "kv" {}
        resource "local_file" "ca" {; filename = "ca.pem"; content = vault_mount.kv.id;}"#,
    );
    assert_eq!(report.summary(), NONE);
}

#[test]
fn a_provider_waits_for_what_all_its_users_wait_for() {
    let users = r#"data "vault_x" "a" { depends_on = [terraform_data.server] }
        resource "vault_policy" "through_a_user" { policy = data.vault_x.a.id }
        module "m" {; source = "./m"; depends_on = [terraform_data.server];};"#;
    let report = |more: &str| {
        let main = format!("{SERVER}{FIXED_VAULT}{users}{more}");
        explained(
            &[
                ("main.tf", &main),
                ("m/main.tf", r#"resource "vault_mount" "kv" {}"#),
            ],
            &[],
        )
        .unwrap()
    };
    assert_eq!(report("").summary(), ["vault < terraform_data.server"]);
    assert_eq!(
        report(r#"resource "vault_mount" "eager" {}"#).summary(),
        NONE
    );
}

#[test]
fn waiting_for_something_that_is_no_server_makes_no_gate() {
    let cases = [
        ("", "random_id", "terraform_data"),
        (
            r#"provider "aws" { region = "r" }"#,
            "aws_s3_bucket",
            "null_resource",
        ),
        (FIXED_VAULT, "vault_mount", "random_password"),
        ("", "helm_release", "kubernetes_namespace"),
    ];
    for (provider, user, awaited) in cases {
        let text = format!(
            r#"{provider}; resource "{awaited}" "a" {{}}; resource "{user}" "u" {{ depends_on = [{awaited}.a] }}"#
        );
        assert_eq!(root(&text).summary(), NONE, "{user}");
    }
    let emulated = format!(
        r#"{SERVER} provider "aws" {{; endpoints {{ s3 = "x" }};}}
        resource "aws_s3_bucket" "b" {{ depends_on = [terraform_data.server] }}"#
    );
    assert_eq!(root(&emulated).summary(), ["aws < terraform_data.server"]);
}

#[test]
fn an_unconfigured_kubernetes_provider_may_wait_for_the_cluster_that_its_users_name() {
    let report = root(
        r#"resource "azurerm_kubernetes_cluster" "c" {}
        resource "kubernetes_config_map" "m" { data = { name = azurerm_kubernetes_cluster.c.name } }"#,
    );
    assert_eq!(
        report.summary(),
        ["kubernetes < azurerm_kubernetes_cluster.c?"]
    );
}

#[test]
fn an_opaque_dependency_is_never_behind_its_own_gate() {
    let report = root(
        r#"module "cluster" { source = "acme/cluster/aws" }; module "apps" { source = "acme/apps/helm" }
        provider "helm" { config_path = "~/.kube/config" }
        resource "helm_release" "r" { depends_on = [module.cluster] }"#,
    );
    assert_eq!(report.gates[0].blocks, ["helm_release.r"]);
    assert_eq!(report.unplaced, ["module.apps"]);
    assert_eq!(report.targets(), ["module.cluster"]);
    assert_eq!(report.opaque_modules, ["module.cluster", "module.apps"]);
}

#[test]
fn a_declared_gate_holds_back_a_provider_a_module_or_a_resource() {
    let main = format!(
        r#"{SERVER}{FIXED_VAULT} resource "vault_mount" "kv" {{}}; module "m" {{ source = "./m" }}"#
    );
    let files = [
        ("main.tf", &*main),
        ("m/main.tf", r#"resource "terraform_data" "in" {}"#),
    ];
    for (subject, blocked) in [
        ("provider.vault", "vault_mount.kv"),
        ("vault_mount.kv", "vault_mount.kv"),
        ("module.m", "module.m.terraform_data.in"),
    ] {
        let report =
            explained(&files, &[declaration(subject, &["terraform_data.server"])]).unwrap();
        assert_eq!(report.gates[0].blocks, [blocked]);
        assert_eq!(report.rounds.len(), 2);
    }
    let error = |declared: &[DeclaredGate]| explained(&files, declared).unwrap_err()[0].clone();
    assert_eq!(
        error(&[declaration("provider.valt", &[])]).help(),
        Some("did you mean `provider.vault`?")
    );
    assert_eq!(
        error(&[declaration("module.m", &["terraform_data.serve"])]).help(),
        Some("did you mean `terraform_data.server`?")
    );
    assert!(
        error(&[declaration("provider.vault", &["vault_mount.kv"])])
            .message()
            .contains("cycle")
    );
    let crossed = [
        declaration("provider.vault", &["module.m"]),
        declaration("module.m", &["vault_mount.kv"]),
    ];
    assert!(error(&crossed).message().contains("cycle"));
}

#[test]
fn a_declared_gate_also_waits_for_what_the_provider_refers_to() {
    let main = format!(
        r#"{SERVER} provider "vault" {{ address = terraform_data.server.id }}; resource "vault_mount" "kv" {{}}"#
    );
    let report = explained(&[("main.tf", &main)], &[declaration("provider.vault", &[])]).unwrap();
    assert_eq!(report.summary(), ["vault < terraform_data.server"]);
}

#[test]
fn a_user_that_can_have_no_instance_makes_no_implicit_gate() {
    let report = |count: &str| {
        root(&format!(
            r#"{SERVER} variable "n" {{ default = 0 }}
            resource "kubernetes_config_map" "m" {{; count = {count}; depends_on = [terraform_data.server];}}"#
        ))
    };
    assert_eq!(report("0").summary(), NONE);
    assert_eq!(
        report("var.n").summary(),
        ["kubernetes < terraform_data.server?"]
    );
}

#[test]
fn users_that_wait_for_different_links_of_a_chain_share_its_start() {
    let report = root(&format!(
        r#"{SERVER}{FIXED_VAULT} resource "terraform_data" "later" {{ input = terraform_data.server.id }}
        resource "vault_mount" "a" {{ depends_on = [terraform_data.later] }}
        resource "vault_mount" "b" {{ depends_on = [terraform_data.server] }}"#
    ));
    assert_eq!(report.summary(), ["vault < terraform_data.server"]);
}

#[test]
fn alongside_may_name_a_part_of_a_module_that_is_not_installed_yet() {
    let source = r#"module "eks" { source = "acme/eks/aws" }
        provider "helm" { host = module.eks.endpoint }; resource "helm_release" "cni" {}"#;
    let mut gate = declaration("provider.helm", &[]);
    gate.alongside = vec![(
        "module.eks.module.nodes".to_owned(),
        gate.declaration.span.clone(),
    )];
    let found = gates(&tree(&[("main.tf", source)]), &[gate], &[].into()).unwrap();
    assert!(found[0].alongside.is_empty() && !found[0].dependencies.is_empty());
}

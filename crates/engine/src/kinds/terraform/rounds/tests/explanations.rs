//! What `stack rounds` says: the causes, what it does not know, and the order of a destroy.

use super::*;
use crate::plan::GateKind;

const CLUSTER: &str = r#"resource "aws_cloudwatch_log_group" "logs" {}
    resource "aws_eks_cluster" "c" { name = "c" }
    output "endpoint" { value = aws_eks_cluster.c.endpoint }"#;
const EKS: &str = r#"module "eks" { source = "./eks" };"#;
const HELM: &str = r#"resource "aws_eks_cluster" "c" {}
    provider "helm" { host = aws_eks_cluster.c.endpoint }; resource "helm_release" "r" {};"#;
const WIDGET: &str = r#"resource "kubernetes_manifest" "w" {
    manifest = { apiVersion = "lab.test/v1", kind = "Widget" }"#;
const SCRIPT: &str = r#"resource "terraform_data" "script" {; provisioner "local-exec" {};};"#;

fn with_modules(main: &str, app: &str) -> StageRounds {
    let main = format!("{EKS}{main}");
    let files = [
        ("main.tf", &*main),
        ("eks/main.tf", CLUSTER),
        ("app/main.tf", app),
    ];
    explained(&files, &[]).unwrap()
}

impl StageRounds {
    fn reasons(&self, round: usize) -> Vec<&str> {
        let reasons = self.rounds[round].reasons.iter();
        reasons.map(|reason| &*reason.message).collect()
    }

    fn sentences(&self) -> Vec<Vec<&str>> {
        let causes = self.causes.iter().map(|cause| cause.reasons.iter());
        causes
            .map(|reasons| reasons.map(|it| &*it.reason.message).collect())
            .collect()
    }
}

#[test]
fn a_provider_that_reads_a_waiting_data_source_names_the_depends_on() {
    let report = with_modules(
        r#"data "aws_eks_cluster" "c" {; name = "c"; depends_on = [module.eks];}
        provider "helm" { host = data.aws_eks_cluster.c.endpoint }; resource "helm_release" "r" {}"#,
        "",
    );
    assert_eq!(
        report.reasons(0),
        [
            "provider helm is configured from data.aws_eks_cluster.c, which waits for module.eks through `depends_on`"
        ]
    );
    let location = report.rounds[0].reasons[0].location.as_ref().unwrap();
    assert_eq!(location.line, 4);
    let chain = report.gates[0].chain.iter();
    assert_eq!(
        Vec::from_iter(chain.map(|step| (&*step.address, step.depends_on))),
        [
            ("data.aws_eks_cluster.c", false),
            ("module.eks", true),
            ("module.eks.aws_eks_cluster.c", false)
        ]
    );
}

#[test]
fn a_value_is_named_before_a_depends_on_that_is_nearer() {
    let report = with_modules(
        r#"resource "terraform_data" "grant" {}
        data "http" "l" {; host = module.eks.endpoint; depends_on = [terraform_data.grant];}
        provider "helm" { token = data.http.l.token }; resource "helm_release" "r" {}"#,
        "",
    );
    assert_eq!(
        report.reasons(0),
        ["provider helm is configured from module.eks.aws_eks_cluster.c"]
    );
}

#[test]
fn a_count_that_only_a_depends_on_leaves_unknown_says_so() {
    let reasons = |name: &str| {
        let main = format!(
            r#"resource "t_net" "n" {{ name = "n" }}
            module "app" {{; source = "./app"; name = {name}; depends_on = [t_net.n];}}"#
        );
        let app = r#"variable "name" {}; data "t_zones" "z" { name = var.name }
            resource "t_subnet" "s" { count = length(data.t_zones.z.names) }"#;
        with_modules(&main, app).reasons(0).concat()
    };
    assert_eq!(
        reasons("t_net.n.name"),
        "the count of module.app.t_subnet.s depends on module.app.data.t_zones.z, \
         which waits for t_net.n through the `depends_on` of module.app"
    );
    assert_eq!(
        reasons("t_net.n.id"),
        "the count of module.app.t_subnet.s depends on t_net.n"
    );
}

#[test]
fn a_round_is_explained_by_a_cause_that_lies_in_it() {
    let reasons = |vault: &str| {
        let report = root(&format!(
            r#"{HELM} resource "random_id" "token" {{}}; {vault}"#
        ));
        assert_eq!(report.targets()[1], "helm_release.r");
        assert_eq!(report.reasons(1), [&report.gates[1].message]);
        report.reasons(1).concat()
    };
    assert_eq!(
        reasons(
            r#"provider "vault" { token = random_id.token.hex }
            resource "vault_mount" "kv" { depends_on = [helm_release.r] }"#
        ),
        "all that uses provider vault waits for helm_release.r through `depends_on`"
    );
    assert_eq!(
        reasons(
            r#"provider "vault" {; token = random_id.token.hex; address = helm_release.r.id;}
            resource "vault_mount" "kv" {}"#
        ),
        "provider vault is configured from helm_release.r"
    );
}

#[test]
fn a_resource_that_is_switched_off_is_not_named_as_the_cause() {
    let report = root(
        r#"resource "aws_eks_cluster" "off" { count = 0 }; resource "kind_cluster" "on" {}
        provider "helm" { host = try(aws_eks_cluster.off[0].endpoint, kind_cluster.on.endpoint) }
        resource "helm_release" "r" {}"#,
    );
    assert_eq!(
        report.reasons(0),
        ["provider helm is configured from kind_cluster.on"]
    );
}

#[test]
fn a_custom_resource_is_flagged_wherever_its_provisioner_stands() {
    let configured = r#"provider "kubernetes" { host = terraform_data.script.output };"#;
    for (provider, waits) in [
        ("", "depends_on = [terraform_data.script]"),
        (configured, ""),
        ("", ""),
    ] {
        let report = root(&format!("{SCRIPT}{provider}{WIDGET}; {waits};}}"));
        let gate = report.gates.last().unwrap();
        assert_eq!(
            gate.message,
            "kubernetes_manifest.w needs a CRD that terraform_data.script may install"
        );
        assert!(gate.in_rounds && !gate.certain);
        assert_eq!(report.targets(), ["terraform_data.script"]);
    }
}

#[test]
fn each_installer_that_may_be_the_one_is_named() {
    let report = root(&format!(
        r#"{SCRIPT} resource "helm_release" "r" {{}}
        resource "kubernetes_manifest" "gadgets" {{
          manifest = {{ apiVersion = "apiextensions.k8s.io/v1", kind = "CustomResourceDefinition",
            spec = {{ group = "lab.test", names = {{ kind = "Gadget" }} }} }}
        }}
        {WIDGET}; depends_on = [helm_release.r, terraform_data.script];}}"#
    ));
    assert_eq!(
        report.reasons(0),
        [
            "kubernetes_manifest.w needs a CRD that terraform_data.script or helm_release.r may install"
        ]
    );
}

#[test]
fn a_custom_resource_with_no_installer_before_it_is_flagged_and_takes_no_round() {
    let report = root(&format!(
        r#"{WIDGET};}}; resource "helm_release" "r" {{ depends_on = [kubernetes_manifest.w] }}"#
    ));
    assert_eq!(report.summary(), ["kubernetes_manifest.w < ?"]);
    assert!(report.gates[0].message.contains("likely to need a CRD"));
    assert_eq!(report.targets(), NONE);
}

#[test]
fn a_custom_resource_with_an_unknown_count_has_both_gates() {
    let report = root(&format!(
        r#"{SCRIPT} resource "random_integer" "n" {{}}; {WIDGET}; count = random_integer.n.result;}}"#
    ));
    let kinds = Vec::from_iter(report.gates.iter().map(|gate| gate.kind));
    assert_eq!(kinds, [GateKind::Count, GateKind::Crd]);
}

#[test]
fn a_module_that_is_not_installed_is_placed_only_by_what_its_call_shows() {
    let report = |arguments: &str| {
        root(&format!(
            r#"{HELM} module "m" {{; source = "acme/m/aws"; {arguments};}}"#
        ))
    };
    let unknown = report("");
    assert_eq!(unknown.gates[0].blocks, ["helm_release.r"]);
    assert_eq!(unknown.unplaced, ["module.m"]);
    assert_eq!(unknown.targets(), ["aws_eks_cluster.c"]);
    assert!(unknown.destroy_rounds.is_empty());
    assert!(unknown.notes[0].contains("unknown") && unknown.notes[0].contains("`terraform get`"));
    for shown in ["providers = { helm = helm }", "id = helm_release.r.id"] {
        let placed = report(shown);
        assert_eq!(placed.gates[0].blocks, ["helm_release.r", "module.m"]);
        assert_eq!(placed.unplaced, NONE);
        assert!(!placed.destroy_rounds.is_empty());
    }
}

#[test]
fn a_module_that_is_not_installed_gets_no_early_round_unless_a_gate_needs_it() {
    let report = root(
        r#"module "m" { source = "acme/m/aws" }; resource "random_integer" "n" {}
        resource "terraform_data" "x" { count = random_integer.n.result }
        resource "terraform_data" "y" { count = length(module.m.subnets) }"#,
    );
    assert_eq!(report.targets(), ["random_integer.n"]);
    assert_eq!(report.unplaced, ["module.m"]);
    assert!(!report.gates[1].in_rounds);

    let report = root(&format!(
        r#"{HELM} module "m" {{ source = "acme/m/aws" }}
        provider "vault" {{ address = module.m.url }}; resource "vault_mount" "kv" {{}}"#
    ));
    assert_eq!(report.targets()[1], "helm_release.r module.m");
    assert_eq!(report.unplaced, ["module.m"]);
}

#[test]
fn a_local_module_that_cannot_be_read_is_not_to_be_installed() {
    let report = root(r#"module "m" { source = "./missing" }"#);
    assert!(report.notes[0].ends_with("cannot be read: module.m."));
}

#[test]
fn gates_with_one_cause_share_their_sentences() {
    let call =
        |name| format!(r#"module "{name}" {{; source = "./app"; host = module.eks.endpoint;}};"#);
    let report = with_modules(
        &(["a", "b", "c", "d"].map(call).concat()
            + r#"resource "terraform_data" "x" { for_each = toset([module.eks.endpoint]) }
            resource "random_integer" "n" {}; resource "terraform_data" "y" { count = random_integer.n.result }"#),
        r#"variable "host" {}; provider "helm" { host = var.host }; resource "helm_release" "r" {}"#,
    );
    assert_eq!(
        report.sentences(),
        [
            vec![
                "providers module.a.provider.helm, module.b.provider.helm and 2 others \
                 are configured from module.eks.aws_eks_cluster.c",
                "the for_each keys of terraform_data.x depend on module.eks.aws_eks_cluster.c"
            ],
            vec!["the count of terraform_data.y depends on random_integer.n"]
        ]
    );
    assert_eq!(report.causes[0].gates, [0, 1, 2, 3, 4]);
    assert_eq!((report.gates.len(), report.reasons(0).len()), (6, 6));
}

#[test]
fn a_destroy_takes_the_users_of_the_innermost_gate_first() {
    let report = root(&format!(
        r#"{HELM} resource "aws_route" "nat" {{}}; resource "helm_release" "other" {{}}
        {WIDGET}; depends_on = [helm_release.r];}}"#
    ));
    assert_eq!(
        report.destroy_commands,
        [
            "terraform destroy -target=kubernetes_manifest.w",
            "terraform destroy -target=helm_release.other -target=helm_release.r",
            "terraform destroy"
        ]
    );
    let counted = root(
        r#"resource "random_integer" "n" {}; resource "aws_route" "nat" {}
        resource "terraform_data" "x" { count = random_integer.n.result }"#,
    );
    assert_eq!(counted.destroy_commands, ["terraform destroy"]);
}

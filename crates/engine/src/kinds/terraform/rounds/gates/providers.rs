//! What is known of providers and resource types beyond what a module's source says.

use stack_hcl_parse::terraform::{ModuleTree, NodeId, NodeKind};

/// What a provider talks to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Peer {
    Nothing,
    /// A public service, unless the configuration gives another address.
    Cloud,
    Kubernetes,
    /// A server that people run themselves.
    Server,
    Unlisted,
}

pub(super) fn peer(provider_type: &str) -> Peer {
    match provider_type {
        "terraform" | "random" | "null" | "time" | "tls" | "local" | "external" | "archive"
        | "cloudinit" | "template" | "http" | "dns" | "assert" | "ct" | "ignition" | "htpasswd"
        | "sops" | "utils" | "shell" | "kind" | "k3d" | "minikube" => Peer::Nothing,
        "aws" | "awscc" | "google" | "google-beta" | "azurerm" | "azuread" | "azapi"
        | "azuredevops" | "oci" | "ibm" | "alicloud" | "tencentcloud" | "huaweicloud"
        | "digitalocean" | "linode" | "hcloud" | "scaleway" | "ovh" | "vultr" | "civo"
        | "exoscale" | "yandex" | "equinix" | "cloudflare" | "fastly" | "akamai" | "github"
        | "gitlab" | "tfe" | "hcp" | "datadog" | "newrelic" | "pagerduty" | "okta" | "auth0"
        | "mongodbatlas" | "snowflake" | "heroku" | "vercel" | "tailscale" | "acme" => Peer::Cloud,
        "kubernetes" | "kubernetes-alpha" | "helm" | "kubectl" | "k8s" | "kustomization"
        | "flux" | "carvel" => Peer::Kubernetes,
        "vault" | "consul" | "nomad" | "boundary" | "postgresql" | "mysql" | "mssql"
        | "mongodb" | "rabbitmq" | "kafka" | "elasticsearch" | "opensearch" | "elasticstack"
        | "grafana" | "keycloak" | "authentik" | "argocd" | "rancher2" | "harbor" | "minio"
        | "docker" => Peer::Server,
        _ => Peer::Unlisted,
    }
}

pub(crate) fn peer_of(tree: &ModuleTree, provider: NodeId) -> Peer {
    tree.node(provider)
        .provider_type()
        .map_or(Peer::Unlisted, peer)
}

/// Whether a provider's configuration says where its server is.
pub(super) fn has_address(tree: &ModuleTree, provider: NodeId) -> bool {
    let is_address = |word| {
        matches!(
            word,
            "address"
                | "addr"
                | "host"
                | "hostname"
                | "endpoint"
                | "endpoints"
                | "url"
                | "uri"
                | "server"
                | "servers"
        )
    };
    tree.settings(provider)
        .iter()
        .any(|name| name.rsplit('_').next().is_some_and(is_address))
}

/// Whether a provider may talk to a server that the module itself starts.
pub(super) fn may_have_own_server(tree: &ModuleTree, provider: NodeId) -> bool {
    match peer_of(tree, provider) {
        Peer::Nothing => false,
        Peer::Cloud => has_address(tree, provider),
        Peer::Kubernetes | Peer::Server | Peer::Unlisted => true,
    }
}

/// Whether applying a resource may start a server. One that only makes a value cannot.
pub(super) fn may_start_server(tree: &ModuleTree, id: NodeId) -> bool {
    let node = tree.node(id);
    let makes_value = |provider| {
        matches!(
            tree.node(provider).provider_type(),
            Some("random" | "time" | "tls" | "local" | "archive" | "cloudinit" | "template")
        )
    };
    node.kind == NodeKind::Opaque || !node.providers().any(makes_value) || runs_commands(tree, id)
}

/// As [`may_start_server`], but for the resources that only hold values and run no command.
pub(crate) fn may_be_server(tree: &ModuleTree, id: NodeId) -> bool {
    match tree.node(id).resource_type() {
        Some("terraform_data" | "null_resource") => runs_commands(tree, id),
        _ => may_start_server(tree, id),
    }
}

pub(crate) fn runs_commands(tree: &ModuleTree, resource: NodeId) -> bool {
    tree.settings(resource).contains(&"provisioner")
}

pub(super) fn is_cluster(resource_type: &str) -> bool {
    let endings = [
        "_kubernetes_cluster",
        "_k8s_cluster",
        "_eks_cluster",
        "_container_cluster",
        "_containerengine_cluster",
        "_lke_cluster",
        "_sks_cluster",
        "_managed_kubernetes",
    ];
    endings.iter().any(|ending| resource_type.ends_with(ending))
        || matches!(
            resource_type,
            "kind_cluster"
                | "k3d_cluster"
                | "minikube_cluster"
                | "rke_cluster"
                | "vultr_kubernetes"
                | "talos_machine_bootstrap"
                | "ovh_cloud_project_kube"
        )
}

/// Whether every API server has the group, with no CRD. The core group is the empty one.
pub(crate) fn is_built_in_group(group: &str) -> bool {
    match group.strip_suffix(".k8s.io") {
        None => !group.contains('.'),
        Some(name) => matches!(
            name,
            "admissionregistration"
                | "apiextensions"
                | "apiregistration"
                | "authentication"
                | "authorization"
                | "certificates"
                | "coordination"
                | "discovery"
                | "events"
                | "flowcontrol.apiserver"
                | "networking"
                | "node"
                | "rbac.authorization"
                | "resource"
                | "scheduling"
                | "storage"
        ),
    }
}

/// Whether a data source only computes from its arguments, and so can be read at any time.
pub(crate) fn only_computes(data_type: &str) -> bool {
    data_type.ends_with("_policy_document")
        || matches!(
            data_type.split('_').next(),
            Some("cloudinit" | "template" | "null" | "ct" | "ignition" | "utils" | "assert")
        )
        || matches!(
            data_type,
            "aws_arn"
                | "aws_service_principal"
                | "google_iam_policy"
                | "tls_public_key"
                | "kubectl_file_documents"
                | "kubectl_path_documents"
                | "helm_template"
        )
}

/// Every provider configuration of the module.
pub(crate) fn provider_nodes(tree: &ModuleTree) -> impl Iterator<Item = NodeId> {
    (tree.nodes()).filter_map(|(id, node)| node.provider_type().map(|_| id))
}

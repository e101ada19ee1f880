//! Keeps a tool to the one kubeconfig that we hand it.

use std::path::Path;

use crate::system::process::Command;

/// What Helm, kubectl and Terraform's providers would prefer to the kubeconfig that we hand them.
const REDIRECTING: &[&str] = &[
    "HELM_KUBEAPISERVER",
    "HELM_KUBEASGROUPS",
    "HELM_KUBEASUSER",
    "HELM_KUBECAFILE",
    "HELM_KUBECONTEXT",
    "HELM_KUBEINSECURE_SKIP_TLS_VERIFY",
    "HELM_KUBETLS_SERVER_NAME",
    "HELM_KUBETOKEN",
    "KUBERNETES_MASTER",
    "KUBE_CLIENT_CERT_DATA",
    "KUBE_CLIENT_KEY_DATA",
    "KUBE_CLUSTER_CA_CERT_DATA",
    "KUBE_CONFIG",
    "KUBE_CONFIG_PATHS",
    "KUBE_CTX",
    "KUBE_CTX_AUTH_INFO",
    "KUBE_CTX_CLUSTER",
    "KUBE_HOST",
    "KUBE_INSECURE",
    "KUBE_PASSWORD",
    "KUBE_PROXY_URL",
    "KUBE_TLS_SERVER_NAME",
    "KUBE_TOKEN",
    "KUBE_USER",
];

pub(super) fn only_with(command: Command, kubeconfig: &Path) -> Command {
    REDIRECTING
        .iter()
        .fold(command, |command, name| command.env_remove(name))
        .env("KUBECONFIG", kubeconfig)
        .env("KUBE_CONFIG_PATH", kubeconfig)
}

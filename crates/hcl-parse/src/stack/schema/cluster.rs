//! The `cluster` block.

use super::block::{Schema, named};
use super::common;
use super::rule::{Shape, arguments, rule, text};

arguments! {
    KUBECONFIG = text("kubeconfig", "The kubeconfig file to read.")
        .typed("path").connection().excludes(&["kubeconfig_raw", "host"])
        .otherwise("`KUBECONFIG`, else `~/.kube/config`");
    KUBECONFIG_RAW = text("kubeconfig_raw", "The text of a kubeconfig, such as a module's output.")
        .connection().secret().excludes(&["host"]);
    CONTEXT = text("context", "The context of the kubeconfig to use.")
        .connection().excludes(&["host"]).otherwise("The kubeconfig's current context");
    HOST = text("host", "The address of the API server. An address with no scheme gets `https://`.")
        .connection().needs(&[&["token", "exec", "client_certificate"]]);
    CA_CERTIFICATE = text("ca_certificate",
        "The certificate that signed the API server's own, as PEM text, plain or in base64.")
        .connection().needs(&[&["host"]]);
    TOKEN = text("token", "A bearer token to log in with.")
        .connection().secret().needs(&[&["host"]]).excludes(&["exec", "client_certificate"]);
    EXEC = rule("exec", Shape::Command,
        "A command that prints an `ExecCredential` to log in with, as `aws eks get-token` does.")
        .connection().needs(&[&["host"]]).excludes(&["client_certificate"]);
    CLIENT_CERTIFICATE = text("client_certificate",
        "A certificate to log in with, as PEM text, plain or in base64.")
        .connection().needs(&[&["host"], &["client_key"]]);
    CLIENT_KEY = text("client_key",
        "The private key of the client certificate, as PEM text, plain or in base64.")
        .connection().secret().needs(&[&["client_certificate"]]);
    DEPENDS_ON = common::DEPENDS_ON;
}

pub const NAME: &str = "name";

pub static SCHEMA: Schema = Schema {
    arguments: ARGUMENTS,
    attributes: &[(NAME, "The block's name.")],
    exposes_arguments: true,
    ..named(
        "cluster",
        "Says how to reach a Kubernetes cluster: either through a kubeconfig, or with a `host` \
         and a way to log in. Other blocks use it with `cluster = cluster.NAME`, and their tools \
         get a private kubeconfig that holds only this cluster.",
    )
};

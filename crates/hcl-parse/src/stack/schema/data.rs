//! The `data` blocks.

use super::block::{Schema, block};
use super::common;
use super::rule::{Shape, arguments, flag, rule, text};
use crate::stack::address::DataKind;

pub fn of(kind: DataKind) -> &'static Schema {
    match kind {
        DataKind::TerraformState => &state::SCHEMA,
        DataKind::Vault => &vault::SCHEMA,
        DataKind::Kubernetes => &kubernetes::SCHEMA,
        DataKind::Command => &command::SCHEMA,
    }
}

pub mod state {
    use super::*;

    arguments! {
        BACKEND = text("backend", "The backend's type, such as `\"s3\"`.").required();
        CONFIG = rule("config", Shape::Object, "The backend's arguments.");
        WORKSPACE = text("workspace", "The workspace to read. It must exist already.")
            .otherwise("The default workspace");
        ENGINE = common::ENGINE;
        ENV = common::ENV;
        DEPENDS_ON = common::DEPENDS_ON;
    }

    pub static SCHEMA: Schema = Schema {
        labels: &["terraform_state", "NAME"],
        arguments: ARGUMENTS,
        attributes: common::STATE_ATTRIBUTES,
        ..block(
            "data",
            "Reads a Terraform state that this stack does not manage.",
        )
    };
}

pub mod vault {
    use super::*;

    arguments! {
        PATH = text("path",
            "The secret's path, as `vault kv get` takes it. The API's `secret/data/…` works too.")
            .required();
        ADDRESS = text("address",
            "The URL of the server. Either this or one of the two variables must be set.")
            .connection().otherwise("`VAULT_AGENT_ADDR`, else `VAULT_ADDR`");
        TOKEN = text("token", "The token to log in with.")
            .connection().secret().otherwise("`VAULT_TOKEN`, else the token helper's or `~/.vault-token`");
        NAMESPACE = text("namespace", "The Vault namespace that holds the secret.")
            .otherwise("`VAULT_NAMESPACE`");
        DEPENDS_ON = common::DEPENDS_ON;
    }

    pub static SCHEMA: Schema = Schema {
        labels: &["vault", "NAME"],
        arguments: ARGUMENTS,
        attributes: &[(
            "data",
            "The secret's values, by key: `data.KEY`. They are sensitive.",
        )],
        ..block(
            "data",
            "Reads the latest version of a secret from Vault's KV engine, version 1 or 2. TLS \
             follows `VAULT_CACERT`, `VAULT_CAPATH`, `VAULT_CLIENT_CERT`, `VAULT_CLIENT_KEY`, \
             `VAULT_TLS_SERVER_NAME` and `VAULT_SKIP_VERIFY`.",
        )
    };
}

pub mod kubernetes {
    use super::*;

    arguments! {
        CLUSTER = common::CLUSTER;
        API_VERSION = text("api_version", "The object's API version, such as `\"apps/v1\"`.")
            .required();
        KIND = text("kind", "The object's kind, such as `\"Secret\"`.").required();
        NAMESPACE = text("namespace", "The object's namespace, if its kind has one.")
            .otherwise("`\"default\"`");
        NAME = text("name", "The object's name.").required();
        DEPENDS_ON = common::DEPENDS_ON;
    }

    pub static SCHEMA: Schema = Schema {
        labels: &["kubernetes", "NAME"],
        arguments: ARGUMENTS,
        attributes: &[(
            "object",
            "The whole object. A Secret is sensitive, and its `data` is in base64.",
        )],
        ..block("data", "Reads one object from a Kubernetes cluster.")
    };
}

pub mod command {
    use super::*;

    arguments! {
        COMMAND = common::COMMAND.described(
            "The command to run. Its output must be UTF-8, and at most 16 MiB.").required();
        ENV = common::ENV;
        DIR = common::DIR;
        SENSITIVE = flag("sensitive", true, "Whether the output is hidden in plans and logs.");
        DEPENDS_ON = common::DEPENDS_ON;
    }

    pub static SCHEMA: Schema = Schema {
        labels: &["command", "NAME"],
        arguments: ARGUMENTS,
        attributes: &[
            ("stdout", "The output, without its final newline."),
            (
                "json",
                "The output decoded as JSON, or `null` if it is not JSON.",
            ),
        ],
        ..block(
            "data",
            "Runs a command and reads what it prints. `plan` runs the command too, so it should \
             change nothing.",
        )
    };
}

//! The `backend` block, whose arguments are Terraform's to define.

use super::block::{Schema, block};

pub static SCHEMA: Schema = Schema {
    labels: &["TYPE"],
    open: true,
    ..block(
        "backend",
        "Says where Terraform states are kept. It takes the arguments and blocks of Terraform's \
         backend of that type, and they may be expressions. Put `stack.environment` and \
         `stage.id` in the key or path, so that each stage has its own state in each \
         environment. At the top level, the block serves every module that declares no backend, \
         or a partial one of the same type. Inside a `terraform` block, it wins over both the \
         stack's backend and the module's. It \
         [merges with a partial one](../guides/environments.md#a-modules-own-backend). Arguments that hold a credential are always \
         sensitive. A local backend's paths cannot be sensitive, because the ledger stores them.",
    )
};

/// The arguments of Terraform's backends that hold a credential.
pub const SECRETS: [&str; 17] = [
    "access_key",
    "access_token",
    "client_certificate_password",
    "client_key",
    "client_private_key_pem",
    "client_secret",
    "encryption_key",
    "http_auth",
    "oidc_request_token",
    "oidc_token",
    "password",
    "private_key",
    "sas_token",
    "secret_key",
    "security_token",
    "sse_customer_key",
    "token",
];

//! Runs a kubeconfig's credential plugin. The `kube` crate would run it several times, on our
//! terminal and without the stage's environment.

use std::collections::BTreeMap;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;
use stack_hcl_parse::syntax::Diagnostic;

use crate::failure::Failure;
use crate::system::context::ToolContext;
use crate::system::process::Command;

#[derive(Deserialize)]
struct Answer {
    status: Credentials,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Credentials {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<Timestamp>,
}

/// Replaces the plugin in `config`, if it has one, with its credentials. Returns when they expire.
pub(super) async fn run_plugin(
    tools: &ToolContext,
    env: &BTreeMap<String, String>,
    origin: &str,
    config: &mut ::kube::Config,
) -> Result<Option<Timestamp>, Failure> {
    let user = &mut config.auth_info;
    let Some(plugin) = user.exec.take() else {
        return Ok(None);
    };
    let mut spec = json!({ "interactive": false });
    if let Some(cluster) = &plugin.cluster {
        spec["cluster"] = json!(cluster);
    }
    let request =
        json!({ "apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec });
    let own_env = plugin.env.iter().flatten();
    let output = Command::new(tools, plugin.command.as_deref().unwrap_or_default())
        .args(plugin.args.iter().flatten())
        .envs(env)
        .envs(own_env.filter_map(|entry| entry.get("name").zip(entry.get("value"))))
        .env("KUBERNETES_EXEC_INFO", request.to_string())
        .secret_stdout()
        .run()
        .await?;
    if !output.success() {
        return Err(output.failure(format!("the login command of {origin} failed")));
    }
    let Ok(Answer { status }) = serde_json::from_slice(&output.stdout) else {
        let message = format!("the login command of {origin} did not print credentials");
        return Err(Diagnostic::error(message)
            .with_help("it must print an ExecCredential as JSON, as `aws eks get-token` does")
            .into());
    };
    if let Some(token) = status.token {
        tools.secrets().add(&token);
        user.token = Some(token.into());
    }
    if let Some((certificate, key)) = status.client_certificate_data.zip(status.client_key_data) {
        tools.secrets().add(&key);
        user.client_certificate_data = Some(BASE64_STANDARD.encode(certificate));
        user.client_key_data = Some(BASE64_STANDARD.encode(key).into());
    }
    Ok(status.expiration_timestamp)
}

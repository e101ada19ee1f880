//! Runs a kubeconfig's credential plugin. The `kube` crate would run it several times, on our
//! terminal and without the stage's environment.

use std::collections::BTreeMap;
use std::time::Instant;

use ::kube::config::{AuthInfo, Cluster, ExecAuthCluster, ExecConfig, ExecInteractiveMode};
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;
use stack_hcl_parse::syntax::Diagnostic;

use crate::failure::Failure;
use crate::system::context::{Printed, ToolContext};
use crate::system::process::Command;

const ANSWER_VARIABLE: &str = "STACK_CLUSTER_LOGIN";
/// Repeats an answer until the second in `$1`, and after that runs the real plugin.
const REPEATER: &str = r#"[ "$(date +%s)" -lt "$1" ] && printf '%s\n' "$STACK_CLUSTER_LOGIN" && exit
unset STACK_CLUSTER_LOGIN; shift; exec "$@""#;
/// Credentials are renewed this many seconds before they expire.
const MARGIN: i64 = 30;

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

impl Credentials {
    fn renew_at(&self) -> i64 {
        (self.expiration_timestamp).map_or(i64::MAX, |expiry| expiry.as_second() - MARGIN)
    }
}

pub(super) struct Login {
    /// Has credentials in place of the plugin.
    pub user: AuthInfo,
    /// In seconds since the epoch.
    pub renew_at: i64,
    /// If the plugin asked something of the user, a plugin for Helm that does not ask again.
    pub repeater: Option<ExecConfig>,
}

pub(super) async fn log_in(
    tools: &ToolContext,
    env: &BTreeMap<String, String>,
    origin: &str,
    cluster: &Cluster,
    mut user: AuthInfo,
) -> Result<Login, Failure> {
    // As in kubectl, any other credentials win over a plugin.
    let has_credentials = user.token.is_some()
        || user.token_file.is_some()
        || user.client_certificate.is_some()
        || user.client_certificate_data.iter().any(|it| !it.is_empty());
    let Some(plugin) = user.exec.take().filter(|_| !has_credentials) else {
        let (renew_at, repeater) = (i64::MAX, None);
        return Ok(Login {
            user,
            renew_at,
            repeater,
        });
    };
    let printed = run_or_share(tools, env, origin, cluster, &plugin).await?;
    let credentials = credentials(&printed, origin)?;
    let renew_at = credentials.renew_at();
    if let Some(token) = credentials.token {
        tools.secrets().add(&token);
        user.token = Some(token.into());
    }
    let pair = credentials
        .client_certificate_data
        .zip(credentials.client_key_data);
    if let Some((certificate, key)) = pair {
        tools.secrets().add(&key);
        user.client_certificate_data = Some(BASE64_STANDARD.encode(certificate));
        user.client_key_data = Some(BASE64_STANDARD.encode(key).into());
    }
    let repeater = (printed.asked_user).then(|| repeater(plugin, &printed.stdout, renew_at));
    Ok(Login {
        user,
        renew_at,
        repeater,
    })
}

/// A plugin runs for one stage at a time. Its answer also serves the stages that waited for it,
/// and the later ones if the user had to do something for it.
async fn run_or_share(
    tools: &ToolContext,
    env: &BTreeMap<String, String>,
    origin: &str,
    cluster: &Cluster,
    plugin: &ExecConfig,
) -> Result<Printed, Failure> {
    let mut spec = json!({ "interactive": false });
    if plugin.provide_cluster_info {
        let info = ExecAuthCluster::try_from(cluster).map_err(|error| {
            Diagnostic::error(format!("cannot use the settings of {origin}: {error}"))
        })?;
        spec["cluster"] = json!(info);
    }
    let request =
        json!({ "apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec });
    let own_env = plugin.env.iter().flatten();
    let command = Command::from_list(tools, &command_line(plugin))
        .envs(env)
        .envs(own_env.filter_map(|entry| entry.get("name").zip(entry.get("value"))))
        .env("KUBERNETES_EXEC_INFO", request.to_string())
        .secret_stdout()
        .read_only()
        .asks_user(format!("the login command of {origin}"));
    let purpose = format!("{} {:?}", json!(cluster), command.variables());

    let (began, earlier) = (Instant::now(), tools.shared().logins(command_line(plugin)));
    let mut earlier = tools.until_stopped(earlier.lock()).await?;
    if let Some(printed) = earlier.get(&purpose)
        && (printed.asked_user || printed.at >= began)
        && credentials(printed, origin)?.renew_at() > Timestamp::now().as_second()
    {
        return Ok(printed.clone());
    }
    let output = command.run().await?;
    if !output.success() {
        return Err(output.failure(format!("the login command of {origin} failed")));
    }
    let printed = Printed {
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        asked_user: !output.stderr.trim().is_empty(),
        at: Instant::now(),
    };
    credentials(&printed, origin)?;
    earlier.insert(purpose, printed.clone());
    Ok(printed)
}

fn credentials(printed: &Printed, origin: &str) -> Result<Credentials, Diagnostic> {
    let answer = serde_json::from_str(&printed.stdout).map_err(|_| {
        Diagnostic::error(format!(
            "the login command of {origin} did not print credentials"
        ))
        .with_help("it must print an ExecCredential as JSON, as `aws eks get-token` does")
    });
    answer.map(|Answer { status }| status)
}

fn command_line(plugin: &ExecConfig) -> Vec<String> {
    let args = plugin.args.iter().flatten().cloned();
    std::iter::once(plugin.command.clone().unwrap_or_default())
        .chain(args)
        .collect()
}

fn repeater(mut plugin: ExecConfig, answer: &str, until: i64) -> ExecConfig {
    let script = ["-c", REPEATER, "login", &until.to_string()].map(str::to_owned);
    plugin.args = Some(script.into_iter().chain(command_line(&plugin)).collect());
    plugin.command = Some("/bin/sh".to_owned());
    plugin.interactive_mode = Some(ExecInteractiveMode::Never);
    let variable = [("name", ANSWER_VARIABLE), ("value", answer)];
    let variable = variable.map(|(key, text)| (key.to_owned(), text.to_owned()));
    plugin.env.get_or_insert_default().push(variable.into());
    plugin
}

//! Which Vault to ask and how to log in, from the block and then as the `vault` command has it.

use std::path::{Path, PathBuf};

use serde_json::Value as Json;
use stack_hcl_parse::stack::{Setting, VaultData};
use stack_hcl_parse::syntax::{Diagnostic, SourceFile, parse_body};
use url::Url;

use crate::failure::Failure;
use crate::step::Step;
use crate::system::host::Host;
use crate::system::http;
use crate::system::process::Command;

/// An `http://` or `https://` URL, or the `unix://` URL of an agent's socket.
pub(super) fn address(step: &Step, data: &VaultData) -> Result<Url, Diagnostic> {
    let variable = ["VAULT_AGENT_ADDR", "VAULT_ADDR"]
        .into_iter()
        .find_map(|name| Some((step.host().var(name)?, name)));
    let (text, source, span) = match (&data.address, variable) {
        (Some(address), _) => (given(address, "address")?, "`address`", address.span()),
        (None, Some((address, name))) => (address, name, data.path.span()),
        (None, None) => {
            return Err(
                Diagnostic::error(format!("{} has no Vault address", step.name()))
                    .at(data.path.span(), "")
                    .with_help("set `address` or VAULT_ADDR"),
            );
        }
    };
    let socket = || Url::parse(text).ok().filter(|url| url.scheme() == "unix");
    http::parse_url(text).or_else(socket).ok_or_else(|| {
        let message = format!("{source} must be a URL that starts with https:// or http://");
        Diagnostic::error(message).at(span, "")
    })
}

/// The token, and where it came from.
pub(super) async fn token(
    step: &Step,
    data: &VaultData,
) -> Result<Option<(String, &'static str)>, Failure> {
    let host = step.host();
    let in_home = |name| Some(Path::new(host.var("HOME")?).join(name));
    let (token, source) = if let Some(token) = &data.token {
        (given(token, "token")?.to_owned(), "the `token` argument")
    } else if let Some(token) = host.var("VAULT_TOKEN") {
        (token.to_owned(), "VAULT_TOKEN")
    } else if let Some(config) = (host.var("VAULT_CONFIG_PATH").map(PathBuf::from))
        .or_else(|| in_home(".vault"))
        .filter(|config| config.is_file())
        && let Some(helper) = token_helper(&config)?
    {
        (ask_helper(step, data, &helper).await?, "the token helper")
    } else if let Some(file) = in_home(".vault-token").filter(|file| file.exists()) {
        let file = SourceFile::read(&file, "~/.vault-token")?;
        (file.text().to_owned(), "~/.vault-token")
    } else {
        return Ok(None);
    };
    Ok(Some((token.trim().to_owned(), source)).filter(|(token, _)| !token.is_empty()))
}

/// The program that the `vault` command's own settings name, which are in HCL or JSON.
fn token_helper(config: &Path) -> Result<Option<PathBuf>, Failure> {
    let file = SourceFile::read(config, config.display().to_string())?;
    let helper = match serde_json::from_str::<Json>(file.text()) {
        Ok(json) => json["token_helper"].as_str().map(str::to_owned),
        Err(_) => (parse_body(&file)?.get_attribute("token_helper"))
            .and_then(|helper| helper.value.as_str())
            .map(str::to_owned),
    };
    let helper = helper.filter(|helper| !helper.is_empty());
    Ok(helper.map(std::path::absolute).transpose()?)
}

async fn ask_helper(step: &Step, data: &VaultData, helper: &Path) -> Result<String, Failure> {
    let mut command = Command::new(step, helper).arg("get");
    // A helper may keep a token for each server and namespace.
    if let Some(address) = &data.address {
        command = command.env("VAULT_ADDR", given(address, "address")?);
    }
    if let Some(namespace) = &data.namespace {
        command = command.env("VAULT_NAMESPACE", given(namespace, "namespace")?);
    }
    let output = command
        .secret_stdout()
        .signal_group()
        .read_only()
        .run()
        .await?;
    if !output.success() {
        return Err(output.failure(format!("Vault's token helper {} failed", helper.display())));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

pub(super) fn tls(host: &Host) -> http::Tls {
    let path = |name| host.var(name).map(PathBuf::from);
    http::Tls {
        ca_file: path("VAULT_CACERT"),
        ca_text: host.var("VAULT_CACERT_BYTES").map(str::to_owned),
        ca_dir: path("VAULT_CAPATH"),
        client_cert: path("VAULT_CLIENT_CERT"),
        client_key: path("VAULT_CLIENT_KEY"),
        server_name: host.var("VAULT_TLS_SERVER_NAME").map(str::to_owned),
        insecure: matches!(
            host.var("VAULT_SKIP_VERIFY"),
            Some("1" | "t" | "T" | "true" | "True" | "TRUE")
        ),
    }
}

/// An empty argument never falls back to the environment, which may be another server's.
pub(super) fn given<'a>(setting: &'a Setting<String>, name: &str) -> Result<&'a str, Diagnostic> {
    match setting.known().map(|text| text.trim()) {
        Some("") => Err(Diagnostic::error(format!("`{name}` is empty")).at(setting.span(), "")),
        Some(text) => Ok(text),
        None => Err(Diagnostic::error(format!("`{name}` is still unknown")).at(setting.span(), "")),
    }
}

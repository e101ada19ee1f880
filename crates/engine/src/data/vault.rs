//! `data "vault"`: one secret from a KV engine, version 1 or 2.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::{HeaderMap, HeaderValue};
use serde_json::Value as Json;
use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::{Setting, VaultData};
use stack_hcl_parse::syntax::{Diagnostic, Span};
use url::Url;

use crate::failure::Failure;
use crate::step::Step;
use crate::system::host::Host;
use crate::system::http;
use crate::system::json::items;

const TIMEOUT: Duration = Duration::from_secs(60);
const LONGEST_ANSWER: usize = 64 << 20;

/// `{data}`, which is sensitive. The path is as for `vault kv get`, or the API's, with `data/`.
pub(crate) async fn read(step: &Step, data: &VaultData) -> Result<Value, Failure> {
    let path = given(&data.path, "path")?.trim_matches('/');
    if path.split('/').any(|part| matches!(part, "" | "." | "..")) {
        let problem = Diagnostic::error("`path` must name a secret, such as secret/app/database");
        return Err(problem.at(data.path.span(), "").into());
    }
    let vault = Vault::new(step, data, path)?;
    let secret = Value::from_json(&step.until_stopped(vault.secret()).await??).sensitive();
    step.secrets().add_value(&secret);
    Ok(Value::object(BTreeMap::from([("data".to_owned(), secret)])))
}

struct Vault<'a> {
    step: &'a Step,
    client: reqwest::Client,
    address: Url,
    /// Where the token came from. An agent in front of Vault may need none.
    token_source: Option<&'static str>,
    path: &'a str,
    span: &'a Span,
}

struct Answer {
    status: StatusCode,
    body: Json,
}

impl Answer {
    fn at(&self, pointer: &str) -> &Json {
        self.body.pointer(pointer).unwrap_or(&Json::Null)
    }

    fn errors(&self) -> String {
        let errors = items(self.at("/errors")).filter_map(Json::as_str);
        errors.map(str::trim).collect::<Vec<_>>().join("\n")
    }
}

impl<'a> Vault<'a> {
    fn new(step: &'a Step, data: &'a VaultData, path: &'a str) -> Result<Self, Failure> {
        let (host, span) = (step.host(), data.path.span());
        let address = address(step, data)?;
        let mut headers = HeaderMap::new();
        headers.insert("x-vault-request", HeaderValue::from_static("true"));
        let token = token(host, data)?;
        if let Some((token, source)) = &token {
            step.secrets().add(token);
            let value = header(token, &format!("the token from {source}"), span)?;
            headers.insert("x-vault-token", value);
        }
        let namespace = match &data.namespace {
            Some(namespace) => Some(given(namespace, "namespace")?),
            None => host.var("VAULT_NAMESPACE"),
        };
        if let Some(namespace) = namespace {
            let value = header(namespace, "the namespace", span)?;
            headers.insert("x-vault-namespace", value);
        }
        let builder = http::builder(host, &tls(host)).map_err(|failure| failure.or_at(span))?;
        // A standby redirects to the leader, and the token must not follow it out of TLS.
        let builder = builder.https_only(address.scheme() == "https");
        let client = http::build(builder.default_headers(headers).timeout(TIMEOUT))?;
        Ok(Self {
            step,
            client,
            address,
            token_source: token.map(|(_, source)| source),
            path,
            span,
        })
    }

    async fn secret(&self) -> Result<Json, Failure> {
        let mount = self
            .get(&format!("sys/internal/ui/mounts/{}", self.path))
            .await?;
        let is_versioned = mount.at("/data/options/version") == "2";
        let mount_path = mount.at("/data/path").as_str().filter(|_| is_versioned);
        let (first, second) = api_paths(self.path, mount_path);
        let mut answer = self.get(&first).await?;
        let is_missing = answer.status == StatusCode::NOT_FOUND && answer.at("/data").is_null();
        if let Some(second) = second.filter(|_| is_missing) {
            answer = Some(self.get(&second).await?)
                .filter(|second| second.status.is_success())
                .unwrap_or(answer);
        }
        if !answer.status.is_success() {
            return Err(self.refusal(&answer, &first).await);
        }
        let looks_versioned =
            answer.at("/data/metadata/version").is_number() && answer.at("/data/data").is_object();
        let is_versioned = is_versioned || (!mount.status.is_success() && looks_versioned);
        match answer.at(if is_versioned { "/data/data" } else { "/data" }) {
            secret @ Json::Object(_) => Ok(secret.clone()),
            _ => Err(self
                .problem("the answer holds no secret")
                .with_help("is this Vault's address?")
                .into()),
        }
    }

    async fn refusal(&self, answer: &Answer, api_path: &str) -> Failure {
        let errors = answer.errors();
        let detail = || self.step.secrets().mask(&errors);
        let is_denied = matches!(
            answer.status,
            StatusCode::FORBIDDEN | StatusCode::UNAUTHORIZED
        ) || errors.contains("missing client token");
        let problem = match (answer.status, self.token_source) {
            (_, None) if is_denied => self
                .problem("there is no token")
                .with_help("set `token` or VAULT_TOKEN, or run `vault login`"),
            (_, Some(source)) if is_denied => {
                let token_problem = |what| self.problem(&format!("the token from {source} {what}"));
                let lookup = self.get("auth/token/lookup-self").await;
                // Newer servers say so. Without the default policy, a good token cannot look itself up.
                if errors.contains("invalid token") {
                    token_problem("has expired or is not valid")
                        .with_help("log in again, or give a fresh token")
                } else if lookup.is_ok_and(|lookup| lookup.status.is_success()) {
                    token_problem("has no permission to read it")
                        .with_help(format!("one of its policies needs `read` on {api_path}"))
                } else {
                    token_problem("has expired, is not valid, or has no permission to read it")
                }
            }
            (StatusCode::NOT_FOUND, _) if answer.at("/data/metadata").is_object() => self
                .problem("its latest version has been deleted")
                .with_help("write it again, or bring it back with `vault kv undelete`"),
            (StatusCode::NOT_FOUND, _) => self.problem("there is no such secret"),
            (StatusCode::SERVICE_UNAVAILABLE, _) if errors.contains("sealed") => {
                return Failure::unreachable(
                    self.problem("Vault is sealed")
                        .with_help("unseal it, or add `depends_on` for the task that does"),
                );
            }
            (status, _) if status.is_server_error() => {
                let problem = self.problem(&format!("HTTP {status}"));
                return Failure::unreachable(problem.with_detail(detail()));
            }
            (status, _) => self.problem(&format!("HTTP {status}")),
        };
        problem.with_detail(detail()).into()
    }

    async fn get(&self, path: &str) -> Result<Answer, Failure> {
        let mut url = self.address.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().push("v1").extend(path.split('/'));
        }
        let unreachable = |error: reqwest::Error| {
            let cause = http::describe(&error);
            if cause.contains("certificate") {
                self.problem(&cause)
                    .with_help(
                        "set VAULT_CACERT to the authority that signed the server's certificate",
                    )
                    .into()
            } else {
                Failure::unreachable(self.problem(&cause))
            }
        };
        let mut response = self.client.get(url).send().await.map_err(unreachable)?;
        self.step
            .log(&format!("GET /v1/{path}: {}", response.status()));
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
            body.extend(chunk);
            if body.len() > LONGEST_ANSWER {
                let cause = format!("the answer is longer than {} MiB", LONGEST_ANSWER >> 20);
                return Err(self.problem(&cause).into());
            }
        }
        // A TLS listener answers plain HTTP with plain text.
        let text = || serde_json::json!({ "errors": [String::from_utf8_lossy(&body).lines().next().filter(|line| line.len() < 200)] });
        Ok(Answer {
            status: response.status(),
            body: serde_json::from_slice(&body).unwrap_or_else(|_| text()),
        })
    }

    fn problem(&self, cause: &str) -> Diagnostic {
        let server = self.address.origin().ascii_serialization();
        let (name, path) = (self.step.name(), self.path);
        let message = format!("{name} cannot read {path} from {server}: {cause}");
        Diagnostic::error(self.step.secrets().mask(&message)).at(self.span, "")
    }
}

/// The path to read, and another to try if that has nothing. `versioned_mount` ends in a slash.
fn api_paths(path: &str, versioned_mount: Option<&str>) -> (String, Option<String>) {
    // The mount's path lacks the namespaces that `path` may begin with.
    let rest = versioned_mount.and_then(|mount| {
        let starts = std::iter::once(0).chain(path.match_indices('/').map(|(at, _)| at + 1));
        starts
            .filter_map(|start| path.get(start..))
            .find_map(|tail| tail.strip_prefix(mount))
    });
    let Some((mount, rest)) = rest.and_then(|rest| Some((path.strip_suffix(rest)?, rest))) else {
        return (path.to_owned(), None);
    };
    let with_data = format!("{mount}data/{rest}");
    if rest.starts_with("data/") {
        (path.to_owned(), Some(with_data))
    } else {
        (with_data, None)
    }
}

fn address(step: &Step, data: &VaultData) -> Result<Url, Diagnostic> {
    let (text, source, span) = match (&data.address, step.host().var("VAULT_ADDR")) {
        (Some(address), _) => (given(address, "address")?, "`address`", address.span()),
        (None, Some(address)) => (address, "VAULT_ADDR", data.path.span()),
        (None, None) => {
            return Err(
                Diagnostic::error(format!("{} has no Vault address", step.name()))
                    .at(data.path.span(), "")
                    .with_help("set `address` or VAULT_ADDR"),
            );
        }
    };
    http::parse_url(text).ok_or_else(|| {
        let message = format!("{source} must be a URL that starts with https:// or http://");
        Diagnostic::error(message).at(span, "")
    })
}

fn token(host: &Host, data: &VaultData) -> Result<Option<(String, &'static str)>, Diagnostic> {
    if let Some(token) = &data.token {
        let token = given(token, "token")?.to_owned();
        return Ok(Some((token, "the `token` argument")));
    }
    if let Some(token) = host.var("VAULT_TOKEN") {
        return Ok(Some((token.trim().to_owned(), "VAULT_TOKEN")));
    }
    let Some(home) = host.var("HOME") else {
        return Ok(None);
    };
    match fs_err::read_to_string(Path::new(home).join(".vault-token")) {
        Ok(token) if token.trim().is_empty() => Ok(None),
        Ok(token) => Ok(Some((token.trim().to_owned(), "~/.vault-token"))),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(Diagnostic::error(error.to_string()).at(data.path.span(), "")),
    }
}

fn tls(host: &Host) -> http::Tls {
    let path = |name| host.var(name).map(PathBuf::from);
    http::Tls {
        ca_file: path("VAULT_CACERT"),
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
fn given<'a>(setting: &'a Setting<String>, name: &str) -> Result<&'a str, Diagnostic> {
    match setting.known().map(|text| text.trim()) {
        Some("") => Err(Diagnostic::error(format!("`{name}` is empty")).at(setting.span(), "")),
        Some(text) => Ok(text),
        None => Err(Diagnostic::error(format!("`{name}` is still unknown")).at(setting.span(), "")),
    }
}

fn header(text: &str, what: &str, span: &Span) -> Result<HeaderValue, Diagnostic> {
    let mut value = HeaderValue::from_str(text).map_err(|_| {
        Diagnostic::error(format!(
            "{what} has a line break or another control character in it"
        ))
        .at(span, "")
    })?;
    value.set_sensitive(true);
    Ok(value)
}

#[cfg(test)]
mod tests {
    use super::api_paths;

    #[test]
    fn data_is_put_after_a_versioned_mount() {
        let first = |path, mount| api_paths(path, mount).0;
        assert_eq!(first("kv/app", None), "kv/app");
        assert_eq!(
            first("team/kv/app/db", Some("team/kv/")),
            "team/kv/data/app/db"
        );
        assert_eq!(first("mykv/kv/app", Some("kv/")), "mykv/kv/data/app");
        assert_eq!(
            api_paths("kv/data/app", Some("kv/")),
            ("kv/data/app".into(), Some("kv/data/data/app".into()))
        );
    }
}

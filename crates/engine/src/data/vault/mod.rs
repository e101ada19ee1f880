//! `data "vault"`: one secret from a KV engine, version 1 or 2.

mod settings;

use std::collections::BTreeMap;
use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::{HeaderMap, HeaderValue};
use serde_json::Value as Json;
use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::VaultData;
use stack_hcl_parse::syntax::{Diagnostic, Span};
use url::Url;

use self::settings::given;
use crate::failure::Failure;
use crate::step::Step;
use crate::system::http;
use crate::system::json::items;

const TIMEOUT: Duration = Duration::from_secs(60);
const LONGEST_ANSWER: usize = 64 << 20;
const PAUSES_MS: [u64; 3] = [200, 600, 1800];

/// `{data}`, which is sensitive. The path is as for `vault kv get`, or the API's, with `data/`.
pub(crate) async fn read(step: &Step, data: &VaultData) -> Result<Value, Failure> {
    let path = given(&data.path, "path")?.trim_matches('/');
    if path.split('/').any(|part| matches!(part, "" | "." | "..")) {
        let problem = Diagnostic::error("`path` must name a secret, such as secret/app/database");
        return Err(problem.at(data.path.span(), "").into());
    }
    let vault = Vault::new(step, data, path).await?;
    let secret = Value::from_json(&step.until_stopped(vault.secret()).await??).sensitive();
    step.secrets().add_value(&secret);
    Ok(Value::object(BTreeMap::from([("data".to_owned(), secret)])))
}

struct Vault<'a> {
    step: &'a Step,
    client: reqwest::Client,
    address: Url,
    /// What messages call the server.
    server: String,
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

    /// Such an answer says nothing about the path. A 412 comes from a replica that lags behind.
    fn is_transient(&self) -> bool {
        matches!(self.status.as_u16(), 412 | 429 | 500..)
    }

    fn is_sealed(&self) -> bool {
        self.status == StatusCode::SERVICE_UNAVAILABLE && self.errors().contains("sealed")
    }

    fn errors(&self) -> String {
        let errors = items(self.at("/errors")).filter_map(Json::as_str);
        errors.map(str::trim).collect::<Vec<_>>().join("\n")
    }
}

impl<'a> Vault<'a> {
    async fn new(step: &'a Step, data: &'a VaultData, path: &'a str) -> Result<Self, Failure> {
        let (host, span) = (step.host(), data.path.span());
        let mut address = settings::address(step, data)?;
        let mut headers = HeaderMap::new();
        headers.insert("x-vault-request", HeaderValue::from_static("true"));
        let token = settings::token(step, data).await;
        let token = token.map_err(|failure| failure.or_at(span))?;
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
        let builder = http::builder(host, &settings::tls(host));
        let mut builder = builder.map_err(|failure| failure.or_at(span))?;
        let mut server = address.origin().ascii_serialization();
        if let Some(socket) = address.as_str().strip_prefix("unix://") {
            let socket = percent_encoding::percent_decode_str(socket).decode_utf8_lossy();
            builder = builder.unix_socket(socket.into_owned());
            server = address.to_string();
            address = Url::parse("http://localhost").map_err(std::io::Error::other)?;
        }
        // A standby redirects to the leader, and the token must not follow it out of TLS.
        let builder = builder.https_only(address.scheme() == "https");
        let client = http::build(builder.default_headers(headers).timeout(TIMEOUT))?;
        Ok(Self {
            step,
            client,
            address,
            server,
            token_source: token.map(|(_, source)| source),
            path,
            span,
        })
    }

    async fn secret(&self) -> Result<Json, Failure> {
        let mount = self
            .get(&format!("sys/internal/ui/mounts/{}", self.path))
            .await?;
        if mount.is_transient() {
            return Err(self.refusal(&mount, self.path).await);
        }
        let is_versioned = mount.at("/data/options/version") == "2";
        let mount_path = mount.at("/data/path").as_str().filter(|_| is_versioned);
        let (first, second) = api_paths(self.path, mount_path);
        let mut answer = self.get(&first).await?;
        let is_missing = answer.status == StatusCode::NOT_FOUND && answer.at("/data").is_null();
        if let Some(second) = second.filter(|_| is_missing) {
            answer = Some(self.get(&second).await?)
                .filter(|second| second.status.is_success() || second.is_transient())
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
            _ if answer.is_sealed() => {
                return Failure::unreachable(
                    self.problem("Vault is sealed")
                        .with_help("unseal it, or add `depends_on` for the task that does"),
                );
            }
            (status, _) if answer.is_transient() => {
                let problem = self.problem(&format!("HTTP {status}"));
                return Failure::unreachable(problem.with_detail(detail()));
            }
            (status, _) => self.problem(&format!("HTTP {status}")),
        };
        problem.with_detail(detail()).into()
    }

    async fn get(&self, path: &str) -> Result<Answer, Failure> {
        for pause in PAUSES_MS {
            let answer = self.get_once(path).await?;
            if !answer.is_transient() || answer.is_sealed() {
                return Ok(answer);
            }
            self.step.sleep(Duration::from_millis(pause)).await?;
        }
        self.get_once(path).await
    }

    async fn get_once(&self, path: &str) -> Result<Answer, Failure> {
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
        let (name, path, server) = (self.step.name(), self.path, &self.server);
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

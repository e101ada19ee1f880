//! What a bucket's client is made from, in any cloud.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::Path;
use std::str::FromStr;

use object_store::client::{HttpClient, HttpConnector};
use object_store::{ClientOptions, RetryConfig};
use stack_hcl_parse::syntax::{Diagnostic, SourceFile};

use crate::secrets::Secrets;
use crate::system::host::Host;

pub(super) struct Settings<'a> {
    pub bucket: &'a str,
    pub query: BTreeMap<String, String>,
    pub host: &'a Host,
    pub secrets: &'a Secrets,
    pub client: reqwest::Client,
    pub retry: RetryConfig,
}

impl Settings<'_> {
    /// A part of the login from the URL. An empty one never falls back to another login.
    pub(super) fn login_setting(&self, name: &str) -> Result<Option<&str>, Diagnostic> {
        match self.query.get(name) {
            Some(value) if value.is_empty() => {
                Err(Diagnostic::error(format!("`{name}` in `ledger` is empty"))
                    .with_help("give it a value, or leave it out"))
            }
            value => Ok(value.map(String::as_str)),
        }
    }

    /// The first of these variables that is set.
    pub(super) fn first(&self, names: &[&str]) -> Option<&str> {
        names.iter().find_map(|name| self.host.var(name))
    }

    pub(super) fn switch(&self, name: &str) -> Option<bool> {
        let value = self.host.var(name)?.trim().to_lowercase();
        Some(matches!(&*value, "1" | "t" | "true" | "y" | "yes" | "on"))
    }

    /// The variables with `prefix` that `object_store` knows.
    pub(super) fn known_variables<Key: FromStr>(&self, prefix: &str) -> Vec<(Key, &str)> {
        let names = self.host.env.keys().filter_map(|name| name.to_str());
        (names.filter(|name| name.starts_with(prefix)))
            .filter_map(|name| {
                Some((
                    name.to_ascii_lowercase().parse().ok()?,
                    self.host.var(name)?,
                ))
            })
            .collect()
    }

    pub(super) fn connector(&self) -> Connector {
        Connector(self.client.clone())
    }

    pub(super) fn unusable(&self, error: impl Display) -> Diagnostic {
        Diagnostic::error(
            self.secrets
                .mask(&format!("cannot use the ledger's store: {error}")),
        )
    }
}

#[derive(Debug)]
pub(super) struct Connector(reqwest::Client);

impl HttpConnector for Connector {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.0.clone()))
    }
}

/// A file's text, without the white space around it.
pub(super) fn read_trimmed(path: impl AsRef<Path>) -> Result<String, Diagnostic> {
    let path = path.as_ref();
    Ok(SourceFile::read(path, path.display().to_string())?
        .text()
        .trim()
        .to_owned())
}

/// Whether `text` can stand in a header or a URL. `object_store` panics on text that cannot.
pub(super) fn is_plain(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_graphic())
}

//! A repository to fetch from, and the credentials that its URL came with.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use percent_encoding::percent_decode_str;

use crate::secrets::url_credentials;

const SSH_KEY: &str = "?sshkey=";

#[derive(Clone)]
pub(super) struct Remote {
    /// With its user and password.
    pub url: String,
    pub ssh_key: Option<String>,
}

impl Remote {
    /// A relative path starts at `root`.
    pub(super) fn new(url: &str, root: &Path) -> Self {
        let (url, key) = url.split_once(SSH_KEY).unwrap_or((url, ""));
        let key = BASE64_STANDARD.decode(key).ok().filter(|it| !it.is_empty());
        Self {
            url: match is_local(url) && !url.starts_with("file:") {
                true => root.join(url).display().to_string(),
                false => url.to_owned(),
            },
            // ssh refuses a key whose last line has no end.
            ssh_key: key.map(|key| format!("{}\n", String::from_utf8_lossy(&key).trim_end())),
        }
    }

    pub(super) fn shown(&self) -> String {
        without_credentials(&self.url)
    }

    pub(super) fn is_local(&self) -> bool {
        is_local(&self.url)
    }

    /// The user and the password in the URL.
    pub(super) fn login(&self) -> Option<(String, Option<String>)> {
        let login = self.url.get(url_credentials(&self.url).first()?.clone())?;
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        Some(match login.split_once(':') {
            Some((user, password)) => (decoded(user), Some(decoded(password))),
            None => (decoded(login), None),
        })
    }

    /// `ssh://USER@HOST/PATH`, which is how Terraform reads `USER@HOST:PATH`.
    pub(super) fn as_ssh_url(&self) -> Option<String> {
        let is_short = !self.is_local() && !self.url.contains("://");
        let (host, path) = self.url.split_once(':').filter(|_| is_short)?;
        Some(format!("ssh://{host}/{}", path.trim_start_matches('/')))
    }

    /// The repository that `.gitmodules` names with `url`.
    pub(super) fn submodule(&self, url: &str) -> Self {
        let mut resolved = url.to_owned();
        if url.starts_with("./") || url.starts_with("../") {
            resolved = format!("{}/", self.url.trim_end_matches('/'));
            for part in url.split('/').filter(|part| !matches!(*part, "" | ".")) {
                if part == ".." {
                    resolved.pop();
                    resolved.truncate(resolved.rfind(['/', ':']).map_or(0, |at| at + 1));
                } else {
                    resolved.extend([part, "/"]);
                }
            }
        }
        Self {
            url: resolved.trim_end_matches('/').to_owned(),
            ssh_key: self.ssh_key.clone(),
        }
    }
}

fn is_local(url: &str) -> bool {
    let start = url.split('/').next().unwrap_or_default();
    url.starts_with("file:") || !start.contains(':')
}

/// `url` as it may be shown and stored.
pub(crate) fn without_credentials(url: &str) -> String {
    let mut url = url.split(SSH_KEY).next().unwrap_or_default().to_owned();
    for range in url_credentials(&url).into_iter().rev() {
        url.replace_range(range.start..=range.end, "");
    }
    url
}

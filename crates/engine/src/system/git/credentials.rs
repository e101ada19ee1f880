//! Logs in as git would, without ever prompting.

use std::path::PathBuf;

use git2::{Config, Cred, CredentialType, ErrorClass, ErrorCode, RemoteCallbacks};

use crate::secrets::url_credentials;
use crate::system::host::Host;

pub(super) fn callbacks(host: &Host) -> RemoteCallbacks<'_> {
    // libgit2 asks again for as long as it is given something, so each way is offered once.
    let mut agent = host.var("SSH_AUTH_SOCK").is_some();
    let mut keys = key_files(host).into_iter();
    let mut helper = true;
    let mut callbacks = RemoteCallbacks::new();
    callbacks.credentials(move |url, user, allowed| {
        let ssh_user = user.unwrap_or("git");
        if allowed.contains(CredentialType::USERNAME) {
            return Cred::username(ssh_user);
        }
        if allowed.contains(CredentialType::SSH_KEY) {
            if std::mem::take(&mut agent) {
                return Cred::ssh_key_from_agent(ssh_user);
            }
            if let Some(key) = keys.next() {
                return Cred::ssh_key(ssh_user, None, &key, None);
            }
        }
        if allowed.contains(CredentialType::USER_PASS_PLAINTEXT) && std::mem::take(&mut helper) {
            let stored = Config::open_default()
                .and_then(|config| Cred::credential_helper(&config, url, user));
            // A token in place of the user needs no password.
            if let Some(login) = stored
                .ok()
                .or_else(|| Cred::userpass_plaintext(user?, "").ok())
            {
                return Ok(login);
            }
        }
        Err(git2::Error::new(
            ErrorCode::Auth,
            ErrorClass::Callback,
            "no credentials were found, or they were refused",
        ))
    });
    callbacks.transfer_progress(|_| host.interrupts.count() == 0);
    callbacks
}

fn key_files(host: &Host) -> Vec<PathBuf> {
    let Some(home) = host.var("HOME") else {
        return Vec::new();
    };
    let files = ["id_ed25519", "id_ecdsa", "id_rsa"]
        .map(|name| PathBuf::from(home).join(".ssh").join(name));
    files.into_iter().filter(|file| file.is_file()).collect()
}

/// `url` as it may be shown and stored.
pub(crate) fn without_credentials(url: &str) -> String {
    let mut url = url.to_owned();
    for range in url_credentials(&url).into_iter().rev() {
        url.replace_range(range.start..=range.end, "");
    }
    url
}

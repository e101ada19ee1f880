//! Fetches with libgit2, on a machine that has no `git`. It never prompts.

use std::path::{Path, PathBuf};

use git2::{
    Config, Cred, CredentialType, ErrorClass, ErrorCode, FetchOptions, FetchPrune, ProxyOptions,
    RemoteCallbacks, Repository,
};
use stack_hcl_parse::syntax::Diagnostic;

use super::remote::Remote;
use crate::system::host::Host;

/// Fetches into the bare `repository`. It blocks, and cannot always be ended.
pub(super) fn fetch(
    host: &Host,
    repository: &Path,
    remote: &Remote,
    refspecs: &[String],
) -> Result<(), Diagnostic> {
    let mut proxy = ProxyOptions::new();
    proxy.auto();
    let mut options = FetchOptions::new();
    options
        .remote_callbacks(callbacks(host, remote))
        .proxy_options(proxy)
        .prune(FetchPrune::On)
        .download_tags(git2::AutotagOption::None)
        .update_fetchhead(false);
    let result = Repository::open_bare(repository).and_then(|repository| {
        // An anonymous remote, so that a URL with a password is written nowhere.
        let mut origin = repository.remote_anonymous(&remote.url)?;
        origin.fetch(refspecs, Some(&mut options), Some("fetch"))
    });
    result.map_err(|error| {
        let (url, why) = (remote.shown(), error.message().trim());
        let problem = Diagnostic::error(format!("cannot fetch {url}: {why}"));
        match (error.code(), error.class()) {
            (ErrorCode::Auth, _) => {
                problem.with_help("install git, so that all of its ways to log in work")
            }
            (ErrorCode::Certificate, ErrorClass::Ssh) => problem
                .with_help("the host's key must be in ~/.ssh/known_hosts: connect once with `ssh`"),
            _ => problem,
        }
    })
}

fn callbacks<'a>(host: &'a Host, remote: &'a Remote) -> RemoteCallbacks<'a> {
    // libgit2 asks again for as long as it is given something, so each way is offered once.
    let mut given_key = remote.ssh_key.as_deref();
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
            if let Some(key) = given_key.take() {
                return Cred::ssh_key_from_memory(ssh_user, None, key, None);
            }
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

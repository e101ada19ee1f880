//! Reads kubeconfigs as leniently as kubectl does.

use std::path::{Path, PathBuf};

use ::kube::config::{NamedAuthInfo, NamedCluster};
use serde::Deserialize;
use stack_hcl_parse::syntax::{Diagnostic, SourceFile};

/// The entries of some kubeconfigs, in order. Of those with the same name, the first counts.
#[derive(Default)]
pub(super) struct Kubeconfig {
    pub current_context: Option<String>,
    pub contexts: Vec<NamedContext>,
    pub clusters: Vec<NamedCluster>,
    pub users: Vec<NamedAuthInfo>,
}

#[derive(Deserialize)]
struct Document {
    #[serde(rename = "current-context")]
    current_context: Option<String>,
    contexts: Option<Vec<NamedContext>>,
    clusters: Option<Vec<NamedCluster>>,
    users: Option<Vec<NamedAuthInfo>>,
}

#[derive(Deserialize)]
pub(super) struct NamedContext {
    pub name: String,
    pub context: Option<Context>,
}

#[derive(Deserialize)]
pub(super) struct Context {
    pub cluster: Option<String>,
    pub user: Option<String>,
    pub namespace: Option<String>,
}

impl Kubeconfig {
    /// `None` if none of the files exists.
    pub(super) fn read(files: &[PathBuf], who: &str) -> Result<Option<Self>, Diagnostic> {
        let mut all: Option<Self> = None;
        for file in files.iter().filter(|file| file.exists()) {
            let name = format!("{}, the kubeconfig of {who}", file.display());
            let source = SourceFile::read(file, &name)?;
            all.get_or_insert_default()
                .add(source.text(), source.dir(), &name)?;
        }
        Ok(all)
    }

    /// Adds the entries of `text`, whose paths start from `dir`. Messages call it `name`.
    pub(super) fn add(&mut self, text: &str, dir: &Path, name: &str) -> Result<(), Diagnostic> {
        let documents =
            serde_saphyr::from_multiple::<Document>(text.trim_start_matches('\u{feff}'));
        let documents = documents.map_err(|error| {
            // The parser's own message quotes the text, credentials included.
            let cause = match error.location() {
                Some(location) => {
                    format!("it stops being a kubeconfig at line {}", location.line())
                }
                None => "it is not a kubeconfig".to_owned(),
            };
            Diagnostic::error(format!("cannot read {name}: {cause}"))
        })?;
        let anchor = |path: &mut Option<String>| {
            let written = path.take().filter(|path| !path.is_empty());
            *path = written.map(|path| dir.join(path).to_string_lossy().into_owned());
        };
        for document in documents {
            let current = document.current_context.filter(|name| !name.is_empty());
            self.current_context = self.current_context.take().or(current);
            self.contexts.extend(document.contexts.unwrap_or_default());
            for mut named in document.clusters.unwrap_or_default() {
                if let Some(cluster) = &mut named.cluster {
                    anchor(&mut cluster.certificate_authority);
                    cluster.proxy_url.take_if(|url| url.is_empty());
                    cluster.tls_server_name.take_if(|name| name.is_empty());
                }
                self.clusters.push(named);
            }
            for mut named in document.users.unwrap_or_default() {
                if let Some(user) = &mut named.auth_info {
                    anchor(&mut user.client_certificate);
                    anchor(&mut user.client_key);
                    anchor(&mut user.token_file);
                    user.username.take_if(|name| name.is_empty());
                    user.impersonate.take_if(|name| name.is_empty());
                    if serde_json::json!(user)["token"] == "" {
                        user.token = None;
                    }
                    // A bare name is looked for on the PATH.
                    let program = user.exec.as_mut().map(|exec| &mut exec.command);
                    let is_path = |it: &&mut Option<String>| it.iter().any(|it| it.contains('/'));
                    program.filter(is_path).into_iter().for_each(anchor);
                }
                self.users.push(named);
            }
        }
        Ok(())
    }
}

#[test]
fn an_empty_setting_is_unset_and_paths_start_from_the_file() {
    let text = "
contexts: [{name: bare, context: {namespace: web}}, {name: none}]
clusters: [{name: a, cluster: {certificate-authority: ca.pem, proxy-url: ''}}]
users:
- {name: a, user: {token: '', tokenFile: '', exec: {command: bin/login}}}
- {name: b, user: {token: abc, tokenFile: token, exec: {command: aws}}}";
    let mut all = Kubeconfig::default();
    all.add(text, Path::new("/kube"), "config").unwrap();
    assert_eq!(all.contexts.len(), 2);
    assert_eq!(
        serde_json::json!(all.clusters[0].cluster),
        serde_json::json!({ "certificate-authority": "/kube/ca.pem" })
    );
    let [a, b] = [0, 1].map(|index| all.users[index].auth_info.clone().unwrap());
    assert!(a.token.is_none() && a.token_file.is_none() && b.token.is_some());
    assert_eq!(b.token_file.unwrap(), "/kube/token");
    assert_eq!(a.exec.unwrap().command.unwrap(), "/kube/bin/login");
    assert_eq!(b.exec.unwrap().command.unwrap(), "aws");
}

//! Works out the one server and login that a `cluster` block or the environment stands for.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ::kube::config::{AuthInfo, Cluster, ExecConfig, ExecInteractiveMode};
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;
use stack_hcl_parse::stack::{ClusterAccess, ClusterConfig, ClusterLogin};
use stack_hcl_parse::syntax::Diagnostic;
use url::Url;

use super::files::Kubeconfig;
use crate::failure::Failure;
use crate::system::context::ToolContext;
use crate::system::http::proxy::{self, Proxies};

const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// A kubeconfig can neither give its plugin a folder to run in nor accept both versions of the
/// answer, which differ only in name. The folder and the command arrive as arguments, not as text.
const PLUGIN_WRAPPER: &str = r#"cd "$1" && shift && answer=$("$@") || exit
printf '%s\n' "$answer" | sed 's,\(client\.authentication\.k8s\.io/v1\)",\1beta1",'"#;

/// The process's environment with a stage's `env` on top.
pub(super) struct Environment<'a> {
    pub tools: &'a ToolContext,
    pub overrides: &'a BTreeMap<String, String>,
}

impl Environment<'_> {
    fn var(&self, name: &str) -> Option<&str> {
        let own = self.overrides.get(name).map(String::as_str);
        own.or_else(|| self.tools.host().var(name))
            .filter(|value| !value.is_empty())
    }

    fn kubeconfig_files(&self) -> Vec<PathBuf> {
        let Some(list) = self.var("KUBECONFIG") else {
            let default = self
                .var("HOME")
                .map(|home| Path::new(home).join(".kube/config"));
            return default.into_iter().collect();
        };
        let from_stack_file = self.overrides.contains_key("KUBECONFIG");
        std::env::split_paths(list)
            .filter(|path| !path.as_os_str().is_empty())
            .map(|path| match from_stack_file {
                true => self.tools.shared().root.join(path),
                false => std::path::absolute(&path).unwrap_or(path),
            })
            .collect()
    }
}

#[derive(Default)]
pub(super) struct Connection {
    /// `cluster.NAME` or `context NAME`.
    pub origin: String,
    pub server: String,
    pub overrides: Vec<&'static str>,
    pub files: Vec<PathBuf>,
    pub cluster: Cluster,
    pub user: AuthInfo,
    context_name: String,
    namespace: Option<String>,
}

impl Connection {
    pub(super) fn declared(config: &ClusterConfig, env: &Environment) -> Result<Self, Failure> {
        let origin = format!("cluster.{}", config.name);
        let connection = match &config.access {
            ClusterAccess::Kubeconfig { path, context } => {
                let files = path
                    .clone()
                    .map_or_else(|| env.kubeconfig_files(), |path| vec![path]);
                let all = Kubeconfig::read(&files, &origin)?
                    .ok_or_else(|| no_kubeconfig(&files, &origin))?;
                Self::select(all, context.as_deref(), &origin)?
            }
            ClusterAccess::RawKubeconfig { text, context } => {
                let (mut all, name) = (
                    Kubeconfig::default(),
                    format!("`kubeconfig_raw` of {origin}"),
                );
                all.add(text, &env.tools.shared().root, &name)?;
                Self::select(all, context.as_deref(), &origin)?
            }
            ClusterAccess::Direct {
                host,
                ca_certificate,
                login,
            } => Self {
                cluster: Cluster {
                    server: Some(host.clone()),
                    certificate_authority_data: ca_certificate
                        .as_ref()
                        .map(|pem| BASE64_STANDARD.encode(pem)),
                    ..Cluster::default()
                },
                user: user_of(login, env.tools),
                context_name: config.name.clone(),
                ..Self::default()
            },
        };
        Self {
            origin,
            ..connection
        }
        .with_server()
    }

    /// What Helm would connect to, so that it and we never act on different clusters.
    pub(super) fn ambient(env: &Environment) -> Result<Self, Failure> {
        const WHO: &str = "your shell";
        let files = env.kubeconfig_files();
        let service = env
            .var("KUBERNETES_SERVICE_HOST")
            .zip(env.var("KUBERNETES_SERVICE_PORT"));
        let mut connection = match (Kubeconfig::read(&files, WHO)?, service) {
            (Some(all), _) => Self::select(all, env.var("HELM_KUBECONTEXT"), WHO)?,
            _ if env.var("HELM_KUBEAPISERVER").is_some() => Self {
                origin: "HELM_KUBEAPISERVER".to_owned(),
                ..Self::default()
            },
            (None, Some((host, port))) => Self::in_cluster(host, port),
            (None, None) => return Err(no_kubeconfig(&files, WHO)),
        };
        connection.files = files;
        connection.apply_helm_overrides(env);
        connection.with_server()
    }

    /// The variables that hold Helm to the context and the server that were chosen from a kubeconfig.
    pub(super) fn choice(&self) -> Option<[(&str, &str); 3]> {
        // Helm drops the kubeconfig's server name when it is given a server.
        let server_name = self.cluster.tls_server_name.as_deref().unwrap_or_default();
        (!self.context_name.is_empty()).then_some([
            ("HELM_KUBECONTEXT", &self.context_name),
            ("HELM_KUBEAPISERVER", self.cluster.server.as_deref()?),
            ("HELM_KUBETLS_SERVER_NAME", server_name),
        ])
    }

    fn in_cluster(host: &str, port: &str) -> Self {
        let host = if host.contains(':') {
            format!("[{host}]")
        } else {
            host.to_owned()
        };
        Self {
            origin: "the cluster that this runs in".to_owned(),
            cluster: Cluster {
                server: Some(format!("https://{host}:{port}")),
                certificate_authority: Some(format!("{SERVICE_ACCOUNT}/ca.crt")),
                ..Cluster::default()
            },
            user: AuthInfo {
                token_file: Some(format!("{SERVICE_ACCOUNT}/token")),
                ..AuthInfo::default()
            },
            ..Self::default()
        }
    }

    fn apply_helm_overrides(&mut self, env: &Environment) {
        let (cluster, user) = (&mut self.cluster, &mut self.user);
        let mut take = |name: &'static str| {
            let value = env.var(name)?;
            self.overrides.push(name);
            Some(value.to_owned())
        };
        take("HELM_KUBECONTEXT");
        if let Some(server) = take("HELM_KUBEAPISERVER") {
            (cluster.server, cluster.tls_server_name) = (Some(server), None);
        }
        cluster.tls_server_name =
            take("HELM_KUBETLS_SERVER_NAME").or(cluster.tls_server_name.take());
        if let Some(file) = take("HELM_KUBECAFILE") {
            cluster.certificate_authority = Some(file);
            cluster.certificate_authority_data = None;
        }
        let insecure = take("HELM_KUBEINSECURE_SKIP_TLS_VERIFY").map(|text| text.to_lowercase());
        if matches!(insecure.as_deref(), Some("1" | "t" | "true")) {
            cluster.insecure_skip_tls_verify = Some(true);
        }
        if let Some(token) = take("HELM_KUBETOKEN") {
            env.tools.secrets().add(&token);
            (user.token, user.token_file, user.exec) = (Some(token.into()), None, None);
        }
        user.impersonate = take("HELM_KUBEASUSER").or(user.impersonate.take());
        if let Some(groups) = take("HELM_KUBEASGROUPS") {
            user.impersonate_groups = Some(groups.split(',').map(str::to_owned).collect());
        }
    }

    fn select(all: Kubeconfig, context: Option<&str>, who: &str) -> Result<Self, Failure> {
        let names: Vec<&str> = all.contexts.iter().map(|it| it.name.as_str()).collect();
        let choices = match names.is_empty() {
            true => "it has no contexts at all: log in to the cluster, or name another `kubeconfig` in a `cluster` block".to_owned(),
            false => format!(
                "give the stage a `cluster` block with one of its contexts as `context`, or with no \
                 such block run `kubectl config use-context NAME`; its contexts are: {}",
                names.join(", ")
            ),
        };
        // An earlier stage may be about to add the context.
        let missing = |what: String| {
            let problem = Diagnostic::error(format!("the kubeconfig of {who} {what}"));
            Failure::unreachable(problem.with_help(&choices))
        };
        let name = context
            .or(all.current_context.as_deref())
            .filter(|name| !name.is_empty());
        let name = name.ok_or_else(|| missing("has no current context".to_owned()))?;
        let context = (all.contexts.iter())
            .find(|named| named.name == name)
            .and_then(|named| named.context.as_ref())
            .ok_or_else(|| missing(format!("has no context `{name}`")))?;
        let cluster_name = context.cluster.as_deref().unwrap_or_default();
        let cluster = (all.clusters.iter())
            .find(|named| named.name == cluster_name)
            .and_then(|named| named.cluster.clone())
            .ok_or_else(|| match cluster_name {
                "" => missing(format!("names no cluster for `{name}`")),
                _ => missing(format!("has no cluster `{cluster_name}` for `{name}`")),
            })?;
        let user = all
            .users
            .iter()
            .find(|named| Some(&named.name) == context.user.as_ref());
        Ok(Self {
            origin: format!("context {name}"),
            cluster,
            user: user
                .and_then(|named| named.auth_info.clone())
                .unwrap_or_default(),
            context_name: name.to_owned(),
            namespace: context.namespace.clone(),
            ..Self::default()
        })
    }

    /// The cluster's own proxy, or else the one that the environment has for its server.
    pub(super) fn proxy(&self, env: &Environment) -> Result<Option<Url>, String> {
        let chosen = match &self.cluster.proxy_url {
            Some(own) => Some(proxy::parse(own).ok_or("its `proxy-url` is not a URL")?),
            None => (Url::parse(&self.server).ok())
                .and_then(|url| Proxies::from_variables(|name| env.var(name)).choose(&url)),
        };
        match chosen.as_ref().map(Url::scheme) {
            None | Some("http" | "https" | "socks5h") => Ok(chosen),
            Some(other) => Err(format!(
                "its proxy must be http://, https:// or socks5://, and is {other}://"
            )),
        }
    }

    /// With no server, Kubernetes clients would fall back to localhost.
    fn with_server(mut self) -> Result<Self, Failure> {
        let written = self.cluster.server.as_deref().unwrap_or_default().trim();
        let scheme = if written.contains("://") {
            ""
        } else {
            "https://"
        };
        let server = format!("{scheme}{}", written.trim_end_matches('/'));
        let Some(url) = Url::parse(&server).ok().filter(Url::has_host) else {
            let message = format!("the server of {} is not a URL", self.origin);
            return Err(Diagnostic::error(message)
                .with_help("expected something like https://cluster.example:6443")
                .into());
        };
        let shown = format!("{}{}", url.origin().ascii_serialization(), url.path());
        shown.trim_end_matches('/').clone_into(&mut self.server);
        self.cluster.server = Some(server);
        Ok(self)
    }

    /// A kubeconfig with only this cluster and `user` in it.
    pub(super) fn to_file(&self, user: &AuthInfo) -> std::io::Result<Vec<u8>> {
        let name = if self.context_name.is_empty() {
            "stack"
        } else {
            &self.context_name
        };
        let namespace = self.namespace.as_deref().unwrap_or("default");
        let file = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "clusters": [{ "name": name, "cluster": self.cluster }],
            "users": [{ "name": name, "user": user }],
            "contexts": [{
                "name": name,
                "context": { "cluster": name, "user": name, "namespace": namespace },
            }],
        });
        Ok(serde_json::to_vec_pretty(&file)?)
    }
}

fn user_of(login: &ClusterLogin, tools: &ToolContext) -> AuthInfo {
    let mut user = AuthInfo::default();
    match login {
        ClusterLogin::Token(token) => {
            tools.secrets().add(token.trim());
            user.token = Some(token.trim().to_owned().into());
        }
        ClusterLogin::Certificate { certificate, key } => {
            tools.secrets().add(key);
            user.client_certificate_data = Some(BASE64_STANDARD.encode(certificate));
            user.client_key_data = Some(BASE64_STANDARD.encode(key).into());
        }
        ClusterLogin::Exec { command, dir } => {
            let wrapper = ["-c", PLUGIN_WRAPPER, "exec", &dir.to_string_lossy()].map(str::to_owned);
            user.exec = Some(ExecConfig {
                api_version: Some("client.authentication.k8s.io/v1beta1".to_owned()),
                command: Some("/bin/sh".to_owned()),
                args: Some(wrapper.into_iter().chain(command.iter().cloned()).collect()),
                interactive_mode: Some(ExecInteractiveMode::Never),
                ..ExecConfig::default()
            });
        }
    }
    user
}

fn no_kubeconfig(files: &[PathBuf], who: &str) -> Failure {
    let tried: Vec<_> = files
        .iter()
        .map(|file| format!("{} does not exist", file.display()))
        .collect();
    Failure::unreachable(
        Diagnostic::error(format!("found no kubeconfig for {who}"))
            .with_detail(tried.join("\n"))
            .with_help("name one with `kubeconfig` in a `cluster` block, or set KUBECONFIG"),
    )
}

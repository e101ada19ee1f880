//! Reaching a Kubernetes cluster: for the tools through a kubeconfig, and for us through its API.

mod api;
mod files;
mod kubeconfig;
mod login;
pub(crate) mod pod;
mod redirects;
pub(crate) mod relay;
mod transport;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::OnceLock;

use ::kube::config::AuthInfo;
use jiff::Timestamp;
use stack_hcl_parse::stack::ClusterConfig;
use stack_hcl_parse::syntax::Diagnostic;
use tempfile::TempPath;
use tokio::sync::Mutex;

use super::process::Command;
use crate::failure::Failure;
use crate::system::context::ToolContext;
pub(crate) use api::{Api, ApiError, Collection, Write, version_path};
use kubeconfig::Connection;

/// The address of one cluster, and a login to it.
pub(crate) struct Access {
    tools: ToolContext,
    env: BTreeMap<String, String>,
    /// With no declared cluster, a missing kubeconfig only matters to those who connect.
    connection: Result<Connection, Failure>,
    /// The kubeconfig that is written for a declared cluster.
    private_kubeconfig: Option<TempPath>,
    /// The kubeconfig that lets Helm reuse a login for which the user had to do something.
    logged_in_kubeconfig: OnceLock<TempPath>,
    /// The cached client, and the second at which its credentials have to be renewed.
    client: Mutex<Option<(::kube::Client, i64)>>,
}

impl Access {
    /// With no `cluster`, the host's environment variables choose one, and `env` overrides them.
    pub(crate) fn new(
        tools: &ToolContext,
        cluster: Option<&ClusterConfig>,
        env: &BTreeMap<String, String>,
    ) -> Result<Self, Failure> {
        let environment = kubeconfig::Environment {
            tools,
            overrides: env,
        };
        let (connection, private_kubeconfig) = match cluster {
            None => (Connection::ambient(&environment), None),
            Some(cluster) => {
                let connection = Connection::declared(cluster, &environment)?;
                let file =
                    tools.private_file(".kubeconfig", &connection.to_file(&connection.user)?)?;
                (Ok(connection), Some(file))
            }
        };
        Ok(Self {
            tools: tools.clone(),
            env: env.clone(),
            connection,
            private_kubeconfig,
            logged_in_kubeconfig: OnceLock::new(),
            client: Mutex::default(),
        })
    }

    /// Hands a declared cluster to a tool, and nothing that could lead it elsewhere.
    pub(crate) fn apply_to(&self, command: Command) -> Command {
        match &self.private_kubeconfig {
            Some(path) => redirects::only_with(command, path),
            None => command,
        }
    }

    /// Keeps Helm on the cluster that was planned, though the user's kubeconfig may change meanwhile.
    pub(crate) fn apply_to_helm(&self, command: Command) -> Command {
        if let Some(path) = self.logged_in_kubeconfig.get() {
            return redirects::only_with(command, path);
        }
        let ambient = self
            .connection
            .as_ref()
            .ok()
            .filter(|_| self.private_kubeconfig.is_none());
        match ambient.and_then(Connection::choice) {
            Some(variables) => command.envs(variables),
            None => self.apply_to(command),
        }
    }

    /// The API server's URL; empty if the environment names no cluster.
    pub(crate) fn server(&self) -> &str {
        self.connection
            .as_ref()
            .map_or("", |connection| &connection.server)
    }

    /// Such as `cluster.main (https://…)` or `context dev (https://…)`.
    pub(crate) fn description(&self) -> String {
        match &self.connection {
            Ok(connection) => format!("{} ({})", connection.origin, connection.server),
            Err(_) => "no cluster".to_owned(),
        }
    }

    /// The variables of the environment that overrode its kubeconfig.
    pub(crate) fn overrides(&self) -> &[&'static str] {
        self.connection
            .as_ref()
            .map_or(&[], |connection| &connection.overrides)
    }

    /// The environment's own kubeconfig files, as absolute paths; none if Helm gets one from us.
    pub(crate) fn ambient_files(&self) -> &[PathBuf] {
        (self.connection.as_ref().ok())
            .filter(|_| self.logged_in_kubeconfig.get().is_none())
            .map_or(&[], |connection| &connection.files)
    }

    /// Logs in again if the last credentials have expired.
    pub(crate) async fn client(&self) -> Result<::kube::Client, Failure> {
        let connection = self.connection.as_ref().map_err(Failure::clone)?;
        let mut cached = self.client.lock().await;
        if let Some((client, renew_at)) = &*cached
            && *renew_at > Timestamp::now().as_second()
        {
            return Ok(client.clone());
        }
        let unusable = |cause: String| {
            Diagnostic::error(format!("cannot use the settings of {}", self.description()))
                .with_detail(cause)
        };
        let (tools, overrides, cluster) = (&self.tools, &self.env, &connection.cluster);
        let environment = kubeconfig::Environment { tools, overrides };
        let proxy = connection.proxy(&environment).map_err(unusable)?;
        let user = connection.user.clone();
        let login = login::log_in(tools, overrides, &connection.origin, cluster, user).await?;
        if login.repeater.is_some() {
            let exec = login.repeater;
            let file = connection.to_file(&AuthInfo {
                exec,
                ..connection.user.clone()
            })?;
            // A Helm that runs may still read the first one.
            let _ = self
                .logged_in_kubeconfig
                .set(tools.private_file(".kubeconfig", &file)?);
        }
        let client = transport::client(tools, cluster, login.user, proxy)
            .map_err(|error| unusable(error.to_string()))?;
        *cached = Some((client.clone(), login.renew_at));
        Ok(client)
    }

    pub(crate) async fn api(&self) -> Result<Api, Failure> {
        Ok(Api::new(
            self.client().await?,
            self.description(),
            self.tools.host().interrupts.clone(),
        ))
    }
}

//! The way to one release: its cluster, namespace and name.

use std::collections::BTreeMap;

use sha2::{Digest, Sha256};
use stack_hcl_parse::stack::ClusterConfig;

use super::history::{History, Revision, Storage, Store};
use crate::failure::{Failure, FailureKind};
use crate::kinds::helm::cli::Cli;
use crate::kinds::helm::kubernetes::Manifest;
use crate::kinds::place::A_TUNNEL;
use crate::ledger::Place;
use crate::secrets::url_credentials;
use crate::step::Step;
use crate::system::json::text;
use crate::system::kube::{Access, Api, Collection};
use crate::system::process::Command;

pub(crate) const RELEASE: &str = "release";
pub(crate) const NAMESPACE: &str = "namespace";

pub(crate) struct Connection {
    pub cli: Cli,
    pub api: Api,
    pub release: String,
    pub namespace: String,
    pub has_secret_address: bool,
    access: Access,
    storage: Storage,
}

impl Connection {
    pub(crate) async fn connect(
        step: &Step,
        cluster: Option<&ClusterConfig>,
        env: &BTreeMap<String, String>,
        (release, namespace): (&str, &str),
    ) -> Result<Self, Failure> {
        // A Helm that a killed run left behind may still be writing to the release.
        step.shared().wait_for_dead_runs().await?;
        let cli = Cli::find(step, env).await?;
        let storage = Storage::named(cli.var("HELM_DRIVER"))?;
        let access = Access::new(step, cluster, env)?;
        let api = access.api().await?;
        Ok(Self {
            cli,
            api,
            release: release.to_owned(),
            namespace: namespace.to_owned(),
            has_secret_address: false,
            access,
            storage,
        })
    }

    /// A login's credentials may expire during a long wait.
    pub(crate) async fn reconnect(&mut self) -> Result<(), Failure> {
        self.api = self.access.api().await?;
        Ok(())
    }

    pub(crate) async fn history(&self) -> Result<Option<History>, Failure> {
        self.store().read().await
    }

    pub(crate) fn store(&self) -> Store<'_> {
        Store {
            api: &self.api,
            storage: self.storage,
            namespace: &self.namespace,
            release: &self.release,
        }
    }

    /// Helm, aimed at this cluster from whichever folder it runs in.
    pub(crate) fn command(&self) -> Command {
        let command = self.access.apply_to_helm(self.cli.command());
        match std::env::join_paths(self.access.ambient_files()) {
            Ok(files) if !files.is_empty() && self.cli.var("KUBECONFIG").is_some() => {
                command.env("KUBECONFIG", files)
            }
            _ => command,
        }
    }

    /// False also if we may not look, as then we may not create it either.
    pub(crate) async fn lacks_namespace(&self) -> Result<bool, Failure> {
        let namespaces = Collection::namespaces();
        match self.api.get(&namespaces, &self.namespace).await {
            Err(error) if error.code() == Some(403) => Ok(false),
            found => Ok(found?.is_none()),
        }
    }

    /// The objects of a revision, each with where the cluster serves it.
    pub(crate) async fn manifest_of(&self, revision: &Revision) -> Result<Manifest, Failure> {
        let mut manifest = Manifest::of_release(&revision.release, &self.namespace);
        manifest.locate(&self.api, &[]).await?;
        Ok(manifest)
    }

    /// The objects that go with the release at `place`, if that is another one in this cluster.
    pub(crate) async fn neighbour(
        &self,
        place: &Place,
        tunnels: &[String],
    ) -> Result<Option<Manifest>, Failure> {
        let (Some(release), Some(namespace)) = (place.get(RELEASE), place.get(NAMESPACE)) else {
            return Ok(None);
        };
        let mut renamed = place.clone();
        renamed.insert(RELEASE.to_owned(), self.release.clone());
        renamed.insert(NAMESPACE.to_owned(), self.namespace.clone());
        if renamed == *place || !self.is_at(&renamed, tunnels) {
            return Ok(None);
        }
        let store = Store {
            release,
            namespace,
            ..self.store()
        };
        // These credentials need not reach it. Its objects then count as staying.
        let history = match store.read().await {
            Err(failure) if failure.kind == FailureKind::Error => None,
            history => history?,
        };
        let Some(history) = history else {
            return Ok(None);
        };
        let mut manifest = Manifest::of_release(&history.latest.release, namespace);
        let baseline = Manifest::of_release(&history.baseline().release, namespace);
        manifest.objects.extend(baseline.objects);
        manifest.locate(&self.api, &[]).await?;
        Ok(Some(manifest))
    }

    pub(crate) fn server(&self) -> &str {
        self.access.server()
    }

    /// A cluster has no id but that of its first namespace, which not everyone may read.
    pub(crate) async fn cluster_id(&self) -> Option<String> {
        let namespaces = Collection::namespaces();
        let system = self.api.get(&namespaces, "kube-system").await.ok()??;
        Some(text(&system["metadata"]["uid"]).to_owned())
    }

    pub(crate) fn cluster(&self) -> String {
        self.access.description()
    }

    /// What environment variables, and not the stack file, decided about where the release is.
    pub(crate) fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if !self.access.overrides().is_empty() {
            let names = self.access.overrides().join(", ");
            notes.push(format!(
                "the environment overrides the kubeconfig with {names}"
            ));
        }
        if self.storage == Storage::ConfigMaps {
            notes.push("HELM_DRIVER keeps the release's history in ConfigMaps".to_owned());
        }
        notes
    }

    pub(crate) fn place(&self, tunnels: &[String]) -> Place {
        let has_login = !url_credentials(self.access.server()).is_empty();
        self.place_with(tunnels, self.has_secret_address || has_login)
    }

    /// Whether or not the address was a secret when `place` was recorded.
    pub(crate) fn is_at(&self, place: &Place, tunnels: &[String]) -> bool {
        [true, false]
            .iter()
            .any(|is_secret| self.place_with(tunnels, *is_secret) == *place)
    }

    fn place_with(&self, tunnels: &[String], is_secret: bool) -> Place {
        let server = self.access.server();
        let authority = server.split('/').nth(2).unwrap_or_default();
        let cluster = if tunnels.iter().any(|tunnel| tunnel == authority) {
            A_TUNNEL.to_owned()
        } else if is_secret {
            format!("sha256:{}", hex::encode(Sha256::digest(server)))
        } else {
            server.to_owned()
        };
        let mut place = Place::from([
            ("cluster".to_owned(), cluster),
            (NAMESPACE.to_owned(), self.namespace.clone()),
            (RELEASE.to_owned(), self.release.clone()),
        ]);
        if self.storage == Storage::ConfigMaps {
            place.insert("HELM_DRIVER".to_owned(), "configmap".to_owned());
        }
        place
    }
}

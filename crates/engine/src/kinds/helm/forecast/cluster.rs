//! Answers Helm's dry run in the cluster's stead: with the APIs that it will serve, without the
//! objects that will be gone, and otherwise as the cluster does now.
//!
//! Helm's own flags cannot do this. `--api-versions` counts only where `lookup` finds nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use percent_encoding::percent_decode_str;
use serde_json::Value as Json;

use super::discovery;
use super::earlier::{Forecast, Stages};
use crate::plan::{Definition, ObjectId};
use crate::system::json::{items, text};
use crate::system::kube::relay::Reader;
use crate::system::kube::{Api, ApiError, version_path};
use crate::system::sync::locked;

pub(crate) struct FutureCluster<'a> {
    api: &'a Api,
    pub forecast: &'a Forecast,
    /// The kinds that are taken to be served, though no earlier plan says so.
    assumed: Mutex<Vec<Definition>>,
    /// The cluster's own lists of what it serves, by path. Each rendering reads them all.
    lists: Mutex<BTreeMap<String, Option<Json>>>,
    lookups: Mutex<BTreeSet<Lookup>>,
}

/// What Helm has asked for. With no name, that is a list.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Lookup(ObjectId);

impl<'a> FutureCluster<'a> {
    pub(crate) fn new(api: &'a Api, forecast: &'a Forecast) -> Self {
        Self {
            api,
            forecast,
            assumed: Mutex::default(),
            lists: Mutex::default(),
            lookups: Mutex::default(),
        }
    }

    /// A copy that also serves `more`.
    pub(crate) fn with(&self, more: Vec<Definition>) -> Self {
        let copy = Self::new(self.api, self.forecast);
        locked(&copy.lists).clone_from(&locked(&self.lists));
        copy.assume(locked(&self.assumed).iter().cloned().chain(more));
        copy
    }

    /// Says whether any of them is new.
    pub(crate) fn assume(&self, kinds: impl IntoIterator<Item = Definition>) -> bool {
        let mut assumed = locked(&self.assumed);
        let before = assumed.len();
        for kind in kinds {
            if !assumed.contains(&kind) {
                assumed.push(kind);
            }
        }
        assumed.len() > before
    }

    /// Whether it answers anything otherwise than the cluster does.
    pub(crate) fn differs(&self) -> bool {
        !self.forecast.deleted.is_empty()
            || self.forecast.definitions().next().is_some()
            || !locked(&self.assumed).is_empty()
    }

    /// As `.Capabilities.APIVersions` has them, such as `apps/v1` and `apps/v1/Deployment`.
    pub(crate) async fn served(&self) -> Result<Vec<String>, ApiError> {
        let list = self.groups().await?;
        let versions = items(&list["groups"]).flat_map(|group| items(&group["versions"]));
        let versions = versions.map(|it| text(&it["groupVersion"]).to_owned());
        let versions: Vec<String> = versions.chain(["v1".to_owned()]).collect();
        let mut served = Vec::new();
        for version in versions {
            let list = self.resources(&version).await.unwrap_or_default();
            let list = list.unwrap_or_default();
            // `pods/log` and the like repeat their parent's kind.
            let whole = items(&list["resources"]).filter(|it| !text(&it["name"]).contains('/'));
            served.extend(whole.map(|it| format!("{version}/{}", text(&it["kind"]))));
            served.push(version);
        }
        Ok(served)
    }

    /// What was asked for since the last call.
    pub(crate) fn take_lookups(&self) -> BTreeSet<Lookup> {
        std::mem::take(&mut locked(&self.lookups))
    }

    /// The stages after which `lookups` may find something else. What is the release's `own` changes
    /// only where a plan says so.
    pub(crate) fn unsettling(
        &self,
        lookups: &BTreeSet<Lookup>,
        own: &BTreeSet<ObjectId>,
    ) -> Stages {
        let (forecast, mut stages) = (self.forecast, Stages::new());
        for Lookup(asked) in lookups {
            let is_listed = |id: &ObjectId| {
                (&id.group, &id.kind) == (&asked.group, &asked.kind)
                    && (asked.namespace.is_none() || asked.namespace == id.namespace)
            };
            if asked.name.is_empty() {
                let changed = forecast.written.iter().chain(&forecast.deleted);
                stages.extend(
                    changed
                        .filter(|(id, _)| is_listed(id))
                        .map(|it| it.1.clone()),
                );
            }
            stages.extend(forecast.written.get(asked).cloned());
            if !own.contains(asked) {
                stages.extend(forecast.definer(&asked.group, &asked.kind).cloned());
                stages.extend(forecast.open_ended.iter().cloned());
            }
        }
        stages
    }

    async fn list(&self, path: &str) -> Result<Option<Json>, ApiError> {
        if let Some(list) = locked(&self.lists).get(path) {
            return Ok(list.clone());
        }
        let list = self.api.read(path).await?;
        locked(&self.lists).insert(path.to_owned(), list.clone());
        Ok(list)
    }

    async fn resources(&self, api_version: &str) -> Result<Option<Json>, ApiError> {
        let found = self.list(&version_path(api_version)).await?;
        let replaced: Vec<_> = self.forecast.definitions().cloned().collect();
        let added = locked(&self.assumed);
        Ok(discovery::resources(found, api_version, &replaced, &added))
    }

    async fn groups(&self) -> Result<Json, ApiError> {
        let mut list = self.list("/apis").await?.unwrap_or_default();
        let mut touched: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        let assumed = locked(&self.assumed).clone();
        for it in self.forecast.definitions().chain(&assumed) {
            let versions = touched.entry(it.group.clone()).or_default();
            versions.extend(it.versions.iter().cloned());
        }
        // The core group is not in this list.
        touched.remove("");
        for (group, mut versions) in touched {
            let old = items(&list["groups"]).find(|it| it["name"] == group);
            let old = old.into_iter().flat_map(|it| items(&it["versions"]));
            versions.extend(old.map(|it| text(&it["version"]).to_owned()));
            let mut served = Vec::new();
            for version in versions {
                // A version stays listed while the server behind it is down.
                if !matches!(
                    self.resources(&format!("{group}/{version}")).await,
                    Ok(None)
                ) {
                    served.push(version);
                }
            }
            discovery::set_versions(&mut list, &group, &served);
        }
        Ok(list)
    }

    /// `rest` is the path below the API version.
    async fn asked_for(&self, api_version: &str, rest: &[&str]) -> Result<ObjectId, ApiError> {
        let (namespace, rest) = match rest {
            ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (Some(*namespace), rest),
            _ => (None, rest),
        };
        let part = |at: usize| rest.get(at).copied().unwrap_or_default();
        let list = self.resources(api_version).await?.unwrap_or_default();
        let resource = items(&list["resources"]).find(|it| it["name"] == part(0));
        let group = api_version.split_once('/').map_or("", |(group, _)| group);
        Ok(ObjectId {
            group: group.to_owned(),
            kind: resource.map_or("", |it| text(&it["kind"])).to_owned(),
            namespace: namespace.map(String::from),
            name: percent_decode_str(part(1)).decode_utf8_lossy().into_owned(),
        })
    }
}

impl Reader for FutureCluster<'_> {
    async fn read(&self, target: &str) -> Result<Option<Json>, ApiError> {
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let parts: Vec<&str> = path.trim_matches('/').split('/').collect();
        let (api_version, rest) = match &parts[..] {
            ["apis"] => return self.groups().await.map(Some),
            ["api", version, rest @ ..] => ((*version).to_owned(), rest),
            ["apis", group, version, rest @ ..] => (format!("{group}/{version}"), rest),
            _ => return self.api.read(target).await,
        };
        if rest.is_empty() {
            return self.resources(&api_version).await;
        }
        // Only Helm itself can select by label, as it does for the release's history.
        if !query.contains("labelSelector=") {
            let asked = self.asked_for(&api_version, rest).await?;
            let is_gone = self.forecast.deleter(&asked).is_some();
            locked(&self.lookups).insert(Lookup(asked));
            if is_gone {
                return Ok(None);
            }
        }
        self.api.read(target).await
    }
}

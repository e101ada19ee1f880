//! A release's revisions, read from where Helm keeps them. `helm status` shows only the last one,
//! which need not be what is deployed, lacks the chart, and on Helm 4 fails once a CRD is gone.

use std::io::{Read, Write};

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::{Value as Json, json};
use stack_hcl_parse::syntax::Diagnostic;

use super::yaml::text;
use crate::failure::Failure;
use crate::system::kube::{Api, Collection};

const LARGEST_RELEASE: u64 = 256 << 20;

/// Helm's `HELM_DRIVER`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Storage {
    Secrets,
    ConfigMaps,
}

impl Storage {
    pub(super) fn named(driver: Option<&str>) -> Result<Self, Diagnostic> {
        match driver {
            None | Some("secret" | "secrets") => Ok(Self::Secrets),
            Some("configmap" | "configmaps") => Ok(Self::ConfigMaps),
            Some(other) => Err(Diagnostic::error(format!(
                "HELM_DRIVER is `{other}`, which is not supported"
            ))
            .with_help("unset it, or set it to `secret` or `configmap`")),
        }
    }

    pub(super) fn resource(self) -> &'static str {
        match self {
            Self::Secrets => "secrets",
            Self::ConfigMaps => "configmaps",
        }
    }

    fn collection(self, namespace: &str) -> Collection {
        Collection::core(self.resource(), namespace)
    }

    fn decode(self, stored: &str) -> Option<Json> {
        let mut bytes = BASE64_STANDARD.decode(stored).ok()?;
        if self == Self::Secrets {
            bytes = BASE64_STANDARD.decode(bytes).ok()?;
        }
        let mut unpacked = Vec::new();
        match GzDecoder::new(bytes.as_slice())
            .take(LARGEST_RELEASE)
            .read_to_end(&mut unpacked)
        {
            Ok(_) => serde_json::from_slice(&unpacked).ok(),
            Err(_) => serde_json::from_slice(&bytes).ok(),
        }
    }

    fn encode(self, release: &Json) -> std::io::Result<String> {
        let mut packer = GzEncoder::new(Vec::new(), flate2::Compression::best());
        packer.write_all(release.to_string().as_bytes())?;
        let stored = BASE64_STANDARD.encode(packer.finish()?);
        Ok(if self == Self::Secrets {
            BASE64_STANDARD.encode(stored)
        } else {
            stored
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Condition {
    Deployed,
    Failed,
    /// A Helm is at work on it, or died while it was.
    Pending,
}

pub(super) struct Revision {
    pub number: u64,
    /// Helm's own record: `manifest`, `hooks`, `config`, `chart` and `info`.
    pub release: Json,
    /// Of the Secret or ConfigMap that holds it.
    metadata: Json,
}

impl Revision {
    pub(super) fn status(&self) -> &str {
        text(&self.release["info"]["status"])
    }

    pub(super) fn condition(&self) -> Condition {
        match self.status() {
            "deployed" => Condition::Deployed,
            "pending-install" | "pending-upgrade" | "pending-rollback" | "uninstalling" => {
                Condition::Pending
            }
            _ => Condition::Failed,
        }
    }

    /// A field of the chart's `Chart.yaml`.
    pub(super) fn chart(&self, field: &str) -> &str {
        text(&self.release["chart"]["metadata"][field])
    }

    pub(super) fn label(&self, name: &str) -> Option<&str> {
        self.metadata["labels"][name].as_str()
    }

    pub(super) fn is_applied_server_side(&self) -> bool {
        self.release["apply_method"] == "ssa"
    }

    /// Differs once anything has written to the release.
    pub(super) fn stamp(&self) -> String {
        text(&self.metadata["resourceVersion"]).to_owned()
    }
}

pub(super) struct History {
    pub latest: Revision,
    /// The deployed revision, if it is not the latest.
    earlier: Option<Revision>,
    pub ever_deployed: bool,
}

impl History {
    /// The revision that Helm upgrades from.
    pub(super) fn baseline(&self) -> &Revision {
        self.earlier.as_ref().unwrap_or(&self.latest)
    }
}

/// Where one release's revisions are.
pub(super) struct Store<'a> {
    pub api: &'a Api,
    pub storage: Storage,
    pub namespace: &'a str,
    pub release: &'a str,
}

impl Store<'_> {
    /// `None` only if the cluster answered and has no such release, or only its history.
    pub(super) async fn read(&self) -> Result<Option<History>, Failure> {
        let selector = format!("owner=helm,name={}", self.release);
        let collection = self.storage.collection(self.namespace);
        let mut all = self
            .api
            .list_metadata(&collection, &[("labelSelector", &selector)])
            .await?;
        let status = |item: &Json| text(&item["metadata"]["labels"]["status"]).to_owned();
        all.sort_by_key(number);
        let Some(latest) = all.pop().filter(|latest| status(latest) != "uninstalled") else {
            return Ok(None);
        };
        let ever_deployed = all
            .iter()
            .chain([&latest])
            .any(|item| matches!(&*status(item), "deployed" | "superseded"));
        let earlier = match all.iter().rfind(|item| status(item) == "deployed") {
            Some(item) if status(&latest) != "deployed" => Some(self.revision(item).await?),
            _ => None,
        };
        Ok(Some(History {
            latest: self.revision(&latest).await?,
            earlier,
            ever_deployed,
        }))
    }

    /// `None` once Helm has dropped it from the history.
    pub(super) async fn numbered(&self, number: u64) -> Result<Option<Revision>, Failure> {
        let selector = format!("owner=helm,name={},version={number}", self.release);
        let collection = self.storage.collection(self.namespace);
        let query = [("labelSelector", selector.as_str())];
        match self.api.list_metadata(&collection, &query).await?.first() {
            Some(listed) => self.revision(listed).await.map(Some),
            None => Ok(None),
        }
    }

    async fn revision(&self, listed: &Json) -> Result<Revision, Failure> {
        let name = text(&listed["metadata"]["name"]);
        let found = self
            .api
            .get(&self.storage.collection(self.namespace), name)
            .await?;
        let found = found.unwrap_or_default();
        let release = self.storage.decode(text(&found["data"]["release"]));
        let Some(release) = release.filter(|release| release["info"].is_object()) else {
            let message = format!(
                "cannot read Helm's record {name} in namespace {}",
                self.namespace
            );
            return Err(Diagnostic::error(message)
                .with_help("it is damaged, or was removed just now: see what `helm history` says")
                .into());
        };
        Ok(Revision {
            number: number(listed),
            release,
            metadata: found["metadata"].clone(),
        })
    }

    /// Records a pending revision as failed, as Helm does when it is stopped in time. Unlike a
    /// rollback, this touches no object and does not pass a broken release off as deployed.
    pub(super) async fn mark_failed(&self, revision: &Revision) -> Result<(), Failure> {
        let mut release = revision.release.clone();
        release["info"]["description"] = format!("Interrupted while {}", revision.status()).into();
        release["info"]["status"] = "failed".into();
        let patch = json!({
            // The server refuses the patch if a live Helm has written since.
            "metadata": { "resourceVersion": revision.stamp(), "labels": { "status": "failed" } },
            "data": { "release": self.storage.encode(&release)? },
        });
        let name = text(&revision.metadata["name"]);
        Ok(self
            .api
            .patch(
                &self.storage.collection(self.namespace),
                name,
                "helm",
                &patch,
            )
            .await?)
    }
}

fn number(stored: &Json) -> u64 {
    text(&stored["metadata"]["labels"]["version"])
        .parse()
        .unwrap_or(0)
}

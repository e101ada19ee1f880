//! A release's revisions, read from where Helm keeps them. `helm status` shows only the last one,
//! which need not be what is deployed, lacks the chart, and on Helm 4 fails once a CRD is gone.

use std::io::{Read, Write};

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::{Value as Json, json};
use stack_hcl_parse::eval::Value;
use stack_hcl_parse::syntax::Diagnostic;

use crate::failure::Failure;
use crate::system::json::text;
use crate::system::kube::{Api, Collection};

const LARGEST_RELEASE: u64 = 256 << 20;

/// Helm's `HELM_DRIVER`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Storage {
    Secrets,
    ConfigMaps,
}

impl Storage {
    pub(crate) fn named(driver: Option<&str>) -> Result<Self, Diagnostic> {
        match driver {
            None | Some("secret" | "secrets") => Ok(Self::Secrets),
            Some("configmap" | "configmaps") => Ok(Self::ConfigMaps),
            Some(other) => Err(Diagnostic::error(format!(
                "HELM_DRIVER is `{other}`, which is not supported"
            ))
            .with_help("unset it, or set it to `secret` or `configmap`")),
        }
    }

    pub(crate) fn resource(self) -> &'static str {
        match self {
            Self::Secrets => "secrets",
            Self::ConfigMaps => "configmaps",
        }
    }

    fn decode(self, stored: &str) -> Option<Json> {
        let mut bytes = BASE64_STANDARD.decode(stored).ok()?;
        if self == Self::Secrets {
            bytes = BASE64_STANDARD.decode(bytes).ok()?;
        }
        let mut unpacked = Vec::new();
        let mut unpacker = GzDecoder::new(bytes.as_slice()).take(LARGEST_RELEASE);
        match unpacker.read_to_end(&mut unpacked) {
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
pub(crate) enum Condition {
    Deployed,
    Failed,
    /// A Helm process is changing it, or died while it was.
    Pending,
}

pub(crate) struct Revision {
    pub number: u64,
    /// Helm's own record: `manifest`, `hooks`, `config`, `chart` and `info`.
    pub release: Json,
    /// Of the Secret or ConfigMap that holds it.
    metadata: Json,
}

impl Revision {
    /// What other blocks read as `revision`.
    pub(crate) fn value(&self) -> Value {
        Value::from_json(&self.number.into())
    }

    pub(crate) fn status(&self) -> &str {
        text(&self.release["info"]["status"])
    }

    pub(crate) fn condition(&self) -> Condition {
        match self.status() {
            "deployed" => Condition::Deployed,
            "pending-install" | "pending-upgrade" | "pending-rollback" | "uninstalling" => {
                Condition::Pending
            }
            _ => Condition::Failed,
        }
    }

    /// A field of the chart's `Chart.yaml`.
    pub(crate) fn chart(&self, field: &str) -> &str {
        text(&self.release["chart"]["metadata"][field])
    }

    pub(crate) fn label(&self, name: &str) -> Option<&str> {
        self.metadata["labels"][name].as_str()
    }

    pub(crate) fn is_applied_server_side(&self) -> bool {
        self.release["apply_method"] == "ssa"
    }

    /// Differs once anything has written to the release.
    pub(crate) fn resource_version(&self) -> String {
        text(&self.metadata["resourceVersion"]).to_owned()
    }
}

pub(crate) struct History {
    pub latest: Revision,
    /// The deployed revision, if it is not the latest.
    earlier: Option<Revision>,
    pub ever_deployed: bool,
}

impl History {
    /// The revision that Helm upgrades from.
    pub(crate) fn baseline(&self) -> &Revision {
        self.earlier.as_ref().unwrap_or(&self.latest)
    }
}

/// Where one release's revisions are.
pub(crate) struct Store<'a> {
    pub api: &'a Api,
    pub storage: Storage,
    pub namespace: &'a str,
    pub release: &'a str,
}

impl Store<'_> {
    /// `None` only if the cluster answered and has no such release, or only its history.
    pub(super) async fn read(&self) -> Result<Option<History>, Failure> {
        let selector = format!("owner=helm,name={}", self.release);
        let mut all = self.list(&selector).await?;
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
    pub(crate) async fn numbered(&self, number: u64) -> Result<Option<Revision>, Failure> {
        let selector = format!("owner=helm,name={},version={number}", self.release);
        match self.list(&selector).await?.first() {
            Some(listed) => self.revision(listed).await.map(Some),
            None => Ok(None),
        }
    }

    fn collection(&self) -> Collection {
        Collection::core(self.storage.resource(), self.namespace)
    }

    async fn list(&self, selector: &str) -> Result<Vec<Json>, Failure> {
        let query = [("labelSelector", selector)];
        Ok(self.api.list_metadata(&self.collection(), &query).await?)
    }

    async fn revision(&self, listed: &Json) -> Result<Revision, Failure> {
        let name = text(&listed["metadata"]["name"]);
        let found = self.api.get(&self.collection(), name).await?;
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
    pub(crate) async fn mark_failed(&self, revision: &Revision) -> Result<(), Failure> {
        let mut release = revision.release.clone();
        release["info"]["description"] = format!("Interrupted while {}", revision.status()).into();
        release["info"]["status"] = "failed".into();
        let patch = json!({
            // The server refuses the patch if a live Helm has written since.
            "metadata": { "resourceVersion": revision.resource_version(), "labels": { "status": "failed" } },
            "data": { "release": self.storage.encode(&release)? },
        });
        let name = text(&revision.metadata["name"]);
        let collection = self.collection();
        Ok(self.api.patch(&collection, name, "helm", &patch).await?)
    }
}

fn number(stored: &Json) -> u64 {
    text(&stored["metadata"]["labels"]["version"])
        .parse()
        .unwrap_or(0)
}

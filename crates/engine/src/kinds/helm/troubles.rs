//! Why a release is not becoming ready: its pods' states, events and last log lines.

use std::time::Duration;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value as Json;
use stack_hcl_parse::syntax::Diagnostic;

use super::manifest::{Manifest, Object};
use super::yaml::{items, text};
use crate::secrets::Secrets;
use crate::step::Step;
use crate::system::kube::{Api, Collection, pod};

const LOOK_EVERY: Duration = Duration::from_secs(3);
const LAST_LOOK_WITHIN: Duration = Duration::from_secs(15);
const MOST_TROUBLES: usize = 3;
const MOST_EVENTS: usize = 6;
const LOG_LINES: &str = "20";

struct Trouble {
    summary: String,
    detail: Vec<String>,
}

pub(super) struct Watch<'a> {
    step: &'a Step,
    api: &'a Api,
    manifest: &'a Manifest,
    /// A rollback, or a hook's delete policy, removes the pods before Helm returns.
    last_seen: Vec<Trouble>,
}

impl<'a> Watch<'a> {
    pub(super) fn new(step: &'a Step, api: &'a Api, manifest: &'a Manifest) -> Self {
        Self {
            step,
            api,
            manifest,
            last_seen: Vec::new(),
        }
    }

    /// Keeps the step's status up to date for as long as `work` takes.
    pub(super) async fn during<T>(&mut self, work: impl Future<Output = T>) -> T {
        tokio::pin!(work);
        loop {
            let look = async {
                tokio::time::sleep(LOOK_EVERY).await;
                self.look().await
            };
            let troubles = tokio::select! {
                result = &mut work => return result,
                troubles = look => troubles,
            };
            let Some(first) = troubles.first() else {
                continue;
            };
            if self
                .last_seen
                .first()
                .is_none_or(|last| last.summary != first.summary)
            {
                self.step.status(format!("waiting: {}", first.summary));
            }
            self.last_seen = troubles;
        }
    }

    pub(super) async fn report(self) -> Vec<Diagnostic> {
        let now = tokio::time::timeout(LAST_LOOK_WITHIN, self.look())
            .await
            .unwrap_or_default();
        let troubles = if now.is_empty() { self.last_seen } else { now };
        let describe = |trouble: Trouble| {
            Diagnostic::error(trouble.summary).with_detail(trouble.detail.join("\n"))
        };
        troubles.into_iter().map(describe).collect()
    }

    /// What cannot be read is left out: this only adds to Helm's own error.
    async fn look(&self) -> Vec<Trouble> {
        let mut troubles = Vec::new();
        for object in self.manifest.all() {
            if troubles.len() < MOST_TROUBLES {
                troubles.extend(self.trouble_of(object).await);
            }
        }
        troubles
    }

    async fn trouble_of(&self, object: &Object) -> Option<Trouble> {
        let (namespace, name) = (object.namespace.as_deref()?, object.name());
        let (parameter, selector) = match object.kind() {
            "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet" => (
                "labelSelector",
                pod::selector(&object.body["spec"]["selector"]["matchLabels"])?,
            ),
            "Job" => ("labelSelector", format!("job-name={name}")),
            "Pod" => ("fieldSelector", format!("metadata.name={name}")),
            _ => return None,
        };
        let mut pods = self
            .api
            .list(
                &Collection::core("pods", namespace),
                &[(parameter, &selector)],
            )
            .await
            .ok()?;
        pods.retain(|pod| !pod::is_terminating(pod));
        let unready = pods
            .iter()
            .filter(|pod| !pod::is_ready(pod) && pod["status"]["phase"] != "Succeeded");
        if let Some(newest) = unready.max_by_key(|pod| text(&pod["metadata"]["creationTimestamp"]))
        {
            return Some(self.trouble_of_pod(namespace, newest).await);
        }
        // With no pod at all, the reason (a quota, a missing account) is on the workload.
        let found = self
            .api
            .get(
                object.collection.as_ref().filter(|_| pods.is_empty())?,
                name,
            )
            .await
            .ok()??;
        if found["spec"]["replicas"] == 0 || !found["status"]["succeeded"].is_null() {
            return None;
        }
        let conditions =
            items(&found["status"]["conditions"]).map(|condition| text(&condition["message"]));
        let mut detail: Vec<_> = conditions
            .filter(|message| !message.is_empty())
            .map(String::from)
            .collect();
        detail.extend(self.events(namespace, &found).await);
        Some(Trouble {
            summary: format!("{} has no pods", object.address()),
            detail,
        })
    }

    async fn trouble_of_pod(&self, namespace: &str, found: &Json) -> Trouble {
        let name = text(&found["metadata"]["name"]);
        let mut detail = self.events(namespace, found).await;
        for container in pod::containers(found).filter(|container| container["ready"] != true) {
            let container_name = text(&container["name"]);
            // Between two tries, only the last one has a log.
            let between = container["state"]["waiting"].is_object()
                && container["lastState"]["terminated"].is_object();
            for previous in [false, true]
                .into_iter()
                .filter(|previous| !previous || between)
            {
                let previous = previous.to_string();
                let query = [
                    ("container", container_name),
                    ("previous", &previous),
                    ("tailLines", LOG_LINES),
                    ("limitBytes", "16384"),
                ];
                let log = self
                    .api
                    .pod_log(namespace, name, &query)
                    .await
                    .unwrap_or_default();
                if !log.trim().is_empty() {
                    detail.push(format!("last log lines of {container_name}:"));
                    detail.extend(log.lines().map(|line| format!("  {line}")));
                    break;
                }
            }
        }
        Trouble {
            summary: format!("Pod/{namespace}/{name} is {}", pod::state(found)),
            detail,
        }
    }

    async fn events(&self, namespace: &str, of: &Json) -> Vec<String> {
        let selector = format!("involvedObject.uid={}", text(&of["metadata"]["uid"]));
        let collection = Collection::core("events", namespace);
        let mut events = self
            .api
            .list(&collection, &[("fieldSelector", &selector)])
            .await
            .unwrap_or_default();
        events.sort_by(|one, other| text(&one["lastTimestamp"]).cmp(text(&other["lastTimestamp"])));
        let last = events.iter().skip(events.len().saturating_sub(MOST_EVENTS));
        let lines =
            last.map(|event| format!("  {}: {}", text(&event["reason"]), text(&event["message"])));
        events
            .first()
            .map(|_| "events:".to_owned())
            .into_iter()
            .chain(lines)
            .collect()
    }
}

/// Whether Helm gave up on a workload or a hook. After any other error, pods that have yet to start
/// would only mislead.
pub(super) fn is_about_waiting(error: &str) -> bool {
    let signs = [
        "deadline",
        "timed out",
        "canceled",
        "not ready",
        "hooks failed",
        "failed pre-",
        "failed post-",
    ];
    signs.iter().any(|sign| error.contains(sign))
}

/// Masks the content of the manifest's Secrets. Such a text may be as plain as `admin`, so it is
/// not added to the secrets of the whole run.
pub(super) fn secret_hider(manifest: &Manifest) -> impl Fn(&str) -> String + use<> {
    let secrets = Secrets::default();
    let data = manifest
        .all()
        .filter(|object| object.is_secret())
        .filter_map(|secret| secret.body["data"].as_object());
    for encoded in data.flat_map(|entries| entries.values()).map(text) {
        secrets.add(encoded);
        secrets.add(&String::from_utf8_lossy(
            &BASE64_STANDARD.decode(encoded).unwrap_or_default(),
        ));
    }
    // The API server quotes an object that it cannot patch, with what the live one holds.
    let quoted_object = regex::Regex::new(r#"Invalid value: "\{(?:[^"\\]|\\.)*"?"#).ok();
    move |line| match &quoted_object {
        Some(quoted) => secrets.mask(&quoted.replace_all(line, "Invalid value: (the object)")),
        None => secrets.mask(line),
    }
}

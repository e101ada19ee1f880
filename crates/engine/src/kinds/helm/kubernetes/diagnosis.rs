//! Why a release is not becoming ready: its pods' states, events and last log lines.

use std::time::Duration;

use serde_json::Value as Json;
use stack_hcl_parse::syntax::Diagnostic;

use super::manifest::{Manifest, Object};
use crate::step::Step;
use crate::system::json::{items, text};
use crate::system::kube::{Api, Collection, pod};

const CHECK_EVERY: Duration = Duration::from_secs(3);
const LAST_CHECK_WITHIN: Duration = Duration::from_secs(15);
const MOST_PROBLEMS: usize = 3;
const MOST_EVENTS: usize = 6;
const LOG_LINES: &str = "20";

struct Problem {
    summary: String,
    detail: Vec<String>,
}

pub(crate) struct PodMonitor<'a> {
    step: &'a Step,
    api: &'a Api,
    manifest: &'a Manifest,
    /// A rollback, or a hook's delete policy, removes the pods before Helm returns.
    last_seen: Vec<Problem>,
}

impl<'a> PodMonitor<'a> {
    pub(crate) fn new(step: &'a Step, api: &'a Api, manifest: &'a Manifest) -> Self {
        Self {
            step,
            api,
            manifest,
            last_seen: Vec::new(),
        }
    }

    /// Keeps the step's status up to date for as long as `work` takes.
    pub(crate) async fn during<T>(&mut self, work: impl Future<Output = T>) -> T {
        tokio::pin!(work);
        loop {
            let check = async {
                tokio::time::sleep(CHECK_EVERY).await;
                self.check().await
            };
            let problems = tokio::select! {
                result = &mut work => return result,
                problems = check => problems,
            };
            let Some(first) = problems.first() else {
                continue;
            };
            if self.last_seen.first().map(|it| &it.summary) != Some(&first.summary) {
                self.step.status(format!("waiting: {}", first.summary));
            }
            self.last_seen = problems;
        }
    }

    pub(crate) async fn report(self) -> Vec<Diagnostic> {
        let now = tokio::time::timeout(LAST_CHECK_WITHIN, self.check())
            .await
            .unwrap_or_default();
        let problems = if now.is_empty() { self.last_seen } else { now };
        let describe = |problem: Problem| {
            Diagnostic::error(problem.summary).with_detail(problem.detail.join("\n"))
        };
        problems.into_iter().map(describe).collect()
    }

    /// What cannot be read is left out: this only adds to Helm's own error.
    async fn check(&self) -> Vec<Problem> {
        let mut problems = Vec::new();
        for object in self.manifest.all() {
            if problems.len() < MOST_PROBLEMS {
                problems.extend(self.problem_of(object).await);
            }
        }
        problems
    }

    async fn problem_of(&self, object: &Object) -> Option<Problem> {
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
        let all = Collection::core("pods", namespace);
        let query = [(parameter, &*selector)];
        let mut pods = self.api.list(&all, &query).await.ok()?;
        pods.retain(|pod| !pod::is_terminating(pod));
        let unready = pods
            .iter()
            .filter(|pod| !pod::is_ready(pod) && pod["status"]["phase"] != "Succeeded");
        if let Some(newest) = unready.max_by_key(|pod| text(&pod["metadata"]["creationTimestamp"]))
        {
            return Some(self.problem_of_pod(namespace, newest).await);
        }
        // With no pod at all, the reason (a quota, a missing account) is on the workload.
        let collection = object.collection.as_ref().filter(|_| pods.is_empty())?;
        let found = self.api.get(collection, name).await.ok()??;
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
        Some(Problem {
            summary: format!("{} has no pods", object.address()),
            detail,
        })
    }

    async fn problem_of_pod(&self, namespace: &str, found: &Json) -> Problem {
        let name = text(&found["metadata"]["name"]);
        let mut detail = self.events(namespace, found).await;
        for container in pod::containers(found).filter(|container| container["ready"] != true) {
            let container_name = text(&container["name"]);
            // Between two tries, only the last one has a log.
            let between = container["state"]["waiting"].is_object()
                && container["lastState"]["terminated"].is_object();
            for previous in std::iter::once("false").chain(between.then_some("true")) {
                let query = [
                    ("container", container_name),
                    ("previous", previous),
                    ("tailLines", LOG_LINES),
                    ("limitBytes", "16384"),
                ];
                let log = self.api.pod_log(namespace, name, &query).await;
                let log = log.unwrap_or_default();
                if !log.trim().is_empty() {
                    detail.push(format!("last log lines of {container_name}:"));
                    detail.extend(log.lines().map(|line| format!("  {line}")));
                    break;
                }
            }
        }
        Problem {
            summary: format!("Pod/{namespace}/{name} is {}", pod::state(found)),
            detail,
        }
    }

    async fn events(&self, namespace: &str, of: &Json) -> Vec<String> {
        let selector = format!("involvedObject.uid={}", text(&of["metadata"]["uid"]));
        let collection = Collection::core("events", namespace);
        let query = [("fieldSelector", &*selector)];
        let mut events = self.api.list(&collection, &query).await.unwrap_or_default();
        events.sort_by(|one, other| text(&one["lastTimestamp"]).cmp(text(&other["lastTimestamp"])));
        let last = events.iter().skip(events.len().saturating_sub(MOST_EVENTS));
        let lines =
            last.map(|event| format!("  {}: {}", text(&event["reason"]), text(&event["message"])));
        let heading = events.first().map(|_| "events:".to_owned());
        heading.into_iter().chain(lines).collect()
    }
}

/// Whether Helm gave up on a workload or a hook. After any other error, pods that have yet to start
/// would only mislead.
pub(crate) fn is_about_waiting(error: &str) -> bool {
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

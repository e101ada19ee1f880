//! What a pod's status says.

use serde_json::Value as Json;

use crate::system::json::{items, text};

/// A label selector for a map of labels; `None` if it would select everything.
pub(crate) fn selector(labels: &Json) -> Option<String> {
    let pairs = labels
        .as_object()?
        .iter()
        .map(|(name, value)| Some(format!("{name}={}", value.as_str()?)));
    pairs
        .collect::<Option<Vec<_>>>()
        .map(|pairs| pairs.join(","))
        .filter(|text| !text.is_empty())
}

pub(crate) fn is_terminating(pod: &Json) -> bool {
    !pod["metadata"]["deletionTimestamp"].is_null()
}

/// Running is not ready: a sealed Vault answers, yet is never ready.
pub(crate) fn is_running(pod: &Json) -> bool {
    pod["status"]["phase"] == "Running"
        && !is_terminating(pod)
        && containers(pod).any(|container| container["state"]["running"].is_object())
}

pub(crate) fn is_ready(pod: &Json) -> bool {
    conditions(pod).any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
}

/// The status of each container, those that initialise first.
pub(crate) fn containers(pod: &Json) -> impl Iterator<Item = &Json> {
    let status = &pod["status"];
    items(&status["initContainerStatuses"]).chain(items(&status["containerStatuses"]))
}

fn conditions(pod: &Json) -> impl Iterator<Item = &Json> {
    items(&pod["status"]["conditions"])
}

/// Such as `Running, but app is in CrashLoopBackOff after exit code 1`.
pub(crate) fn state(pod: &Json) -> String {
    if is_terminating(pod) {
        return "Terminating".to_owned();
    }
    let phase = pod["status"]["phase"].as_str().unwrap_or("Pending");
    let unscheduled =
        conditions(pod).find(|it| it["type"] == "PodScheduled" && it["status"] == "False");
    let why = (containers(pod)
        .filter(|container| container["ready"] != true)
        .map(container_state)
        .next())
    .or_else(|| unscheduled?["message"].as_str().map(String::from));
    why.map_or_else(|| phase.to_owned(), |why| format!("{phase}: {why}"))
}

fn container_state(container: &Json) -> String {
    let name = text(&container["name"]);
    let ending = |ended: &Json| {
        let reason = ended["reason"].as_str().unwrap_or("Error");
        let code = ended["exitCode"].as_i64()?;
        Some(format!("exit code {code} ({reason})"))
    };
    let state = &container["state"];
    if let Some(ending) = ending(&state["terminated"]) {
        return format!("container {name} ended with {ending}");
    }
    let now = state["waiting"]["reason"]
        .as_str()
        .map_or("not ready".to_owned(), |reason| format!("in {reason}"));
    let before =
        ending(&container["lastState"]["terminated"]).map(|ending| format!(", after {ending}"));
    format!("container {name} is {now}{}", before.unwrap_or_default())
}

//! What an unwell job's tasks have to say: their events and last log lines.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::api::Api;
use super::replies::{Allocation, TaskState};

const GROUPS: usize = 3;
const EVENTS: usize = 8;
const LOG_LINES: usize = 15;

/// One allocation for each group in trouble: the others usually repeat it.
pub(super) async fn gather(api: &Api, allocations: &[Allocation], version: u64) -> String {
    let mut suspects: Vec<_> = allocations
        .iter()
        .filter(|one| one.job_version == version)
        .collect();
    if suspects.iter().any(|one| is_suspect(one)) {
        suspects.retain(|one| is_suspect(one));
    }
    suspects.sort_by_key(|one| Reverse((one.is_unhealthy(), one.create_index)));
    let mut groups = BTreeSet::new();
    suspects.retain(|one| groups.insert(one.task_group.clone()));

    let mut lines = Vec::new();
    for allocation in suspects.into_iter().take(GROUPS) {
        let Allocation {
            id,
            name,
            node_name,
            client_status,
            task_states,
            ..
        } = allocation;
        let short_id = id.get(..8).unwrap_or(id);
        lines.push(format!(
            "allocation {short_id} ({name}) on {node_name}: {client_status}"
        ));
        let has_culprit = task_states.values().any(is_culprit);
        for (task, state) in task_states
            .iter()
            .filter(|(_, state)| !has_culprit || is_culprit(state))
        {
            lines.push(format!("  task {task}, events:"));
            for event in last(&state.events, EVENTS) {
                lines.push(format!("    {}: {}", event.kind, event.display_message));
            }
            for stream in ["stdout", "stderr"] {
                let log = api.log_tail(id, task, stream).await.unwrap_or_default();
                let log: Vec<_> = log.lines().collect();
                if !log.is_empty() {
                    lines.push(format!("  task {task}, end of {stream}:"));
                    lines.extend(last(&log, LOG_LINES).map(|line| format!("    {line}")));
                }
            }
        }
    }
    lines.join("\n")
}

/// One line on the first task that is in trouble, to show while waiting.
pub(super) fn trouble(allocations: &[&Allocation], version: u64) -> Option<String> {
    let ours = allocations.iter().filter(|one| one.job_version == version);
    let (task, state) = ours
        .flat_map(|one| &one.task_states)
        .find(|(_, state)| is_culprit(state))?;
    let is_cause = |kind: &str| kind == "Terminated" || kind.contains("Fail");
    let event = state
        .events
        .iter()
        .rev()
        .find(|event| is_cause(&event.kind))
        .or(state.events.last())?;
    Some(format!(
        "task {task}: {}",
        event.display_message.lines().next()?
    ))
}

fn is_suspect(allocation: &Allocation) -> bool {
    allocation.is_unhealthy() || allocation.task_states.values().any(is_culprit)
}

fn is_culprit(task: &TaskState) -> bool {
    task.failed || task.restarts > 0
}

fn last<T>(items: &[T], count: usize) -> impl Iterator<Item = &T> {
    items.iter().skip(items.len().saturating_sub(count))
}

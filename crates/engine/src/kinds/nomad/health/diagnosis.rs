//! Why a job is not healthy: its tasks' events and last log lines.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use crate::kinds::nomad::api::{Allocation, Api, TaskState};

const GROUPS: usize = 3;
const EVENTS: usize = 8;
const LOG_LINES: usize = 15;

/// Describes one allocation of each failing group, as the others usually fail in the same way.
pub(super) async fn describe(api: &Api, allocations: &[Allocation], version: u64) -> String {
    let mut shown = Vec::from_iter(allocations);
    shown.retain(|one| one.job_version == version);
    if shown.iter().any(|one| is_failing(one)) {
        shown.retain(|one| is_failing(one));
    }
    shown.sort_by_key(|one| Reverse((one.is_unhealthy(), one.create_index)));
    let mut groups = BTreeSet::new();
    shown.retain(|one| groups.insert(one.task_group.clone()));

    let mut lines = Vec::new();
    for allocation in shown.into_iter().take(GROUPS) {
        let (id, task_states) = (&allocation.id, &allocation.task_states);
        let short_id = id.get(..8).unwrap_or(id);
        lines.push(format!(
            "allocation {short_id} ({}) on {}: {}",
            allocation.name, allocation.node_name, allocation.client_status
        ));
        let has_failed_task = task_states.values().any(has_failed);
        for (task, state) in task_states
            .iter()
            .filter(|(_, state)| !has_failed_task || has_failed(state))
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

/// One line on the first task that has failed or restarted, to show while waiting.
pub(super) fn first_problem(allocations: &[&Allocation], version: u64) -> Option<String> {
    let ours = allocations.iter().filter(|one| one.job_version == version);
    let (task, state) = ours
        .flat_map(|one| &one.task_states)
        .find(|(_, state)| has_failed(state))?;
    let is_cause = |kind: &str| kind == "Terminated" || kind.contains("Fail");
    let cause = state.events.iter().rfind(|event| is_cause(&event.kind));
    let event = cause.or(state.events.last())?;
    let message = event.display_message.lines().next()?;
    Some(format!("task {task}: {message}"))
}

fn is_failing(allocation: &Allocation) -> bool {
    allocation.is_unhealthy() || allocation.task_states.values().any(has_failed)
}

fn has_failed(task: &TaskState) -> bool {
    task.failed || task.restarts > 0
}

fn last<T>(items: &[T], count: usize) -> impl Iterator<Item = &T> {
    items.iter().skip(items.len().saturating_sub(count))
}

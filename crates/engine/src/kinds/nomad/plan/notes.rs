//! What Nomad's dry run says beside the diff: the fate of the allocations, and its warnings.

use std::collections::BTreeMap;

use crate::kinds::nomad::api::{FirstStep, JobPlan, JobState};
use crate::kinds::nomad::health::placement;
use crate::kinds::nomad::jobspec::{FieldValues, Rendered};

pub(super) const MAY_REPLACE: &str = "values that are not known yet may replace its allocations";

/// A line for each group whose allocations are touched, whichever field is the cause.
pub(super) fn of_allocations(answer: &JobPlan, live: &JobState) -> Vec<String> {
    let line = |(group, step): (&String, &FirstStep)| {
        let fates = [
            (replaced(step, live), "replaced"),
            (step.stop, "stopped"),
            (step.migrate, "moved to another node"),
            (step.in_place_update, "updated in place"),
            (step.place, "started"),
        ];
        let mut fates = fates.into_iter().filter(|(count, _)| *count > 0);
        let (count, fate) = fates.next()?;
        let mut line = format!("group {group}: {} will be {fate}", allocations(count));
        line.extend(fates.map(|(count, fate)| format!(", {count} {fate}")));
        match step.canary {
            0 => {}
            1 => line.push_str(", after 1 canary"),
            canaries => line.push_str(&format!(", after {canaries} canaries")),
        }
        Some(line)
    };
    answer.annotations.groups.iter().filter_map(line).collect()
}

/// A new version updates in place all that it can, so what a rollout's first step ignores is
/// replaced in a later one. A batch job has no steps, and ignores what has finished.
fn replaced(step: &FirstStep, live: &JobState) -> u64 {
    match live.runs_to_completion() {
        true => step.destructive_update,
        false => step.destructive_update + step.ignore,
    }
}

pub(super) fn leaves_allocations_alone(answer: &JobPlan, live: &JobState) -> bool {
    let mut steps = answer.annotations.groups.values();
    steps
        .all(|step| replaced(step, live) + step.stop + step.migrate + step.place + step.canary == 0)
}

/// What finds no room, and what has to make room.
pub(super) fn of_placement(answer: &JobPlan, rendered: &Rendered) -> Vec<String> {
    let secrets = FieldValues::at(&rendered.job, &rendered.sensitive);
    let unplaced = placement::reasons(&answer.unplaced).into_iter();
    let unplaced = unplaced.map(|reason| match secrets.has(&reason) {
        true => "cannot be placed as things stand".to_owned(),
        false => format!("cannot be placed as things stand: {reason}"),
    });
    let mut evicted = BTreeMap::<_, u64>::new();
    for allocation in &answer.annotations.preempted {
        *evicted.entry(&allocation.job).or_default() += 1;
    }
    let evicted = evicted.into_iter().map(|(job, count)| {
        let allocations = allocations(count);
        format!("{allocations} of job {job} will be stopped to make room")
    });
    unplaced.chain(evicted).collect()
}

/// Nomad gives a count, and then a list whose items may go on over several lines.
pub(super) fn of_warnings(answer: &JobPlan) -> Vec<String> {
    let text = answer.warnings.trim();
    let list = text.split_once("\n* ").map_or(text, |(_, list)| list);
    let warnings = list.split("\n* ").filter(|warning| !warning.is_empty());
    let one_line = |warning: &str| warning.split_whitespace().collect::<Vec<_>>().join(" ");
    warnings
        .map(|warning| format!("Nomad warns: {}", one_line(warning)))
        .collect()
}

fn allocations(count: u64) -> String {
    match count {
        1 => "1 allocation".to_owned(),
        _ => format!("{count} allocations"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::*;

    fn answer(step: Json, warnings: &str) -> JobPlan {
        let annotations = json!({"DesiredTGUpdates": {"web": step}, "PreemptedAllocs": null});
        let plan = json!({"JobModifyIndex": 1, "Diff": {}, "Annotations": annotations, "Warnings": warnings});
        serde_json::from_value(plan).unwrap()
    }

    #[test]
    fn the_whole_rollout_is_counted() {
        let notes = |kind: &str, step| {
            let live = JobState {
                kind: kind.into(),
                ..JobState::default()
            };
            of_allocations(&answer(step, ""), &live)
        };
        assert_eq!(
            notes(
                "service",
                json!({"DestructiveUpdate": 1, "Ignore": 2, "Stop": 1})
            ),
            ["group web: 3 allocations will be replaced, 1 stopped"]
        );
        assert_eq!(
            notes("service", json!({"Canary": 1, "Ignore": 1})),
            ["group web: 1 allocation will be replaced, after 1 canary"]
        );
        assert_eq!(
            notes("batch", json!({"Place": 1, "Ignore": 1})),
            ["group web: 1 allocation will be started"]
        );
    }

    #[test]
    fn no_line_of_a_warning_is_lost() {
        let text = "2 warnings:\n\n* Group \"g\" has warnings: 1 error occurred:\n\t* too many\n\n\n* first line\nsecond line";
        assert_eq!(
            of_warnings(&answer(json!({}), text)),
            [
                "Nomad warns: Group \"g\" has warnings: 1 error occurred: * too many",
                "Nomad warns: first line second line"
            ]
        );
        assert!(of_warnings(&answer(json!({}), "")).is_empty());
    }
}

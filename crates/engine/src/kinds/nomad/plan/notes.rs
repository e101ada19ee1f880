//! What Nomad's dry run says beside the diff: the fate of the allocations, and its warnings.

use crate::system::json::items;
use std::collections::BTreeMap;

use crate::kinds::nomad::api::{DiffKind, FirstStep, JobPlan, JobState};
use crate::kinds::nomad::health::placement;
use crate::kinds::nomad::jobspec::{FieldValues, Rendered};
use crate::plan::{StagePlan, Warning};

pub(super) const MAY_REPLACE: &str = "values that are not known yet may replace its allocations";

/// A line for each group whose allocations are touched, whichever field is the cause.
pub(super) fn add_allocations(plan: &mut StagePlan, answer: &JobPlan, live: &JobState) {
    for (group, step) in &answer.annotations.groups {
        let fates = [
            (replaced(answer, step, live), "replaced"),
            (step.stop, "stopped"),
            (step.migrate, "moved to another node"),
            (step.in_place_update, "updated in place"),
            (started(step, live), "started"),
        ];
        let mut fates = fates.into_iter().filter(|(count, _)| *count > 0);
        let Some((count, fate)) = fates.next() else {
            continue;
        };
        let mut line = format!("group {group}: {} will be {fate}", allocations(count));
        line.extend(fates.map(|(count, fate)| format!(", {count} {fate}")));
        match step.canary {
            0 => {}
            1 => line.push_str(", after 1 canary"),
            canaries => line.push_str(&format!(", after {canaries} canaries")),
        }
        match replaced(answer, step, live) + step.stop + step.migrate {
            0 => plan.notes.push(line),
            _ => plan.warn(Warning::new(line)),
        }
    }
}

/// A new version updates in place all that it can, so what a rollout's first step ignores is
/// replaced in a later one. For the other types of job, Nomad counts all the steps.
fn replaced(answer: &JobPlan, step: &FirstStep, live: &JobState) -> u64 {
    match live.kind == "service" && answer.diff.kind != DiffKind::None {
        true => step.destructive_update + step.ignore,
        false => step.destructive_update,
    }
}

/// For a system job, Nomad counts every node that suits it as a placement.
fn started(step: &FirstStep, live: &JobState) -> u64 {
    let existing = step.destructive_update + step.in_place_update + step.ignore;
    match &*live.kind {
        "system" => step.place.saturating_sub(existing),
        _ => step.place,
    }
}

pub(super) fn leaves_allocations_alone(answer: &JobPlan, live: &JobState) -> bool {
    let mut steps = answer.annotations.groups.values();
    steps.all(|step| {
        replaced(answer, step, live) + step.stop + step.migrate + started(step, live) + step.canary
            == 0
    })
}

/// What finds no room, and what has to make room.
pub(super) fn add_placement(plan: &mut StagePlan, answer: &JobPlan, rendered: &Rendered) {
    let secrets = FieldValues::at(&rendered.job, &rendered.sensitive);
    // A system job is content with the groups that fit.
    let is_enough = matches!(rendered.job["Type"].as_str(), Some("system" | "sysbatch"))
        && answer.unplaced.len() < items(&rendered.job["TaskGroups"]).count();
    for reason in placement::reasons(&answer.unplaced) {
        let line = match secrets.has(&reason) {
            true => "cannot be placed as things stand".to_owned(),
            false => format!("cannot be placed as things stand: {reason}"),
        };
        plan.warn(if is_enough {
            Warning::new(line)
        } else {
            Warning::refusal(line)
        });
    }
    let mut evicted = BTreeMap::<_, u64>::new();
    for allocation in &answer.annotations.preempted {
        *evicted.entry(&allocation.job).or_default() += 1;
    }
    for (job, count) in evicted {
        let allocations = allocations(count);
        let line = format!("{allocations} of job {job} will be stopped to make room");
        plan.warn(Warning::new(line));
    }
}

/// Nomad gives a count, and then a list whose items may go on over several lines.
pub(super) fn add_warnings(plan: &mut StagePlan, answer: &JobPlan) {
    let text = answer.warnings.trim();
    let list = text.split_once("\n* ").map_or(text, |(_, list)| list);
    for warning in list.split("\n* ").filter(|warning| !warning.is_empty()) {
        let line = Vec::from_iter(warning.split_whitespace()).join(" ");
        plan.warn(Warning::new(format!("Nomad warns: {line}")));
    }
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
        let plan = json!({"JobModifyIndex": 1, "Diff": {"Type": "Edited"}, "Annotations": annotations, "Warnings": warnings});
        serde_json::from_value(plan).unwrap()
    }

    fn notes_of(add: impl FnOnce(&mut StagePlan)) -> Vec<String> {
        let mut plan = StagePlan::new("nomad.a".parse().unwrap(), crate::plan::StageAction::Update);
        add(&mut plan);
        plan.notes
    }

    #[test]
    fn the_whole_rollout_is_counted() {
        let notes = |kind: &str, step| {
            let live = JobState {
                kind: kind.into(),
                ..JobState::default()
            };
            notes_of(|plan| add_allocations(plan, &answer(step, ""), &live))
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
            notes("system", json!({"DestructiveUpdate": 2, "Place": 3})),
            ["group web: 2 allocations will be replaced, 1 started"]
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
            notes_of(|plan| add_warnings(plan, &answer(json!({}), text))),
            [
                "Nomad warns: Group \"g\" has warnings: 1 error occurred: * too many",
                "Nomad warns: first line second line"
            ]
        );
        assert!(notes_of(|plan| add_warnings(plan, &answer(json!({}), ""))).is_empty());
    }
}

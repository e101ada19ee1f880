//! Gathers what a reader has to see before deciding: deletes, replacements, warnings and refusals.

use stack_engine::plan::{Change, Plan, PolicyOutcome, StageAction, StagePlan, Warning};

use super::{changes, values};
use crate::view::text::{Detail, Line, Page, Tone, words};

/// A stage that goes as a whole gets one line if it has more objects than this.
const OBJECTS_NAMED: usize = 10;
const PLACES_NAMED: usize = 3;

/// The refusals come last, nearest to the totals.
pub(crate) fn page(plan: &Plan, detail: Detail) -> Page {
    let mut page = destructive_changes(plan, detail);
    page.append(warnings(plan, detail));
    page
}

/// A line for each thing that would be deleted or replaced.
pub(crate) fn destructive_changes(plan: &Plan, detail: Detail) -> Page {
    let mut page = Page::new();
    for stage in &plan.stages {
        let destructive = |change: &&Change| change.action.is_destructive();
        let all = Vec::from_iter(stage.changes.iter().filter(destructive));
        let mut add = |what: String| {
            let lead = Line::of(Tone::Bad, "- ").wrap_here();
            page.push(lead.plain(format!("{}: {what}", stage.address)));
        };
        if stage.action == StageAction::Delete && all.len() > detail.limit(OBJECTS_NAMED) {
            add(format!(
                "the whole stage will be deleted, with {} objects",
                all.len()
            ));
            continue;
        }
        for change in all {
            let done = words::change_style(change.action).done;
            let why = changes::remarks(change).map(|remarks| format!(" ({remarks})"));
            add(format!(
                "{} will be {done}{}",
                change.address,
                why.unwrap_or_default()
            ));
        }
    }
    page
}

/// Every stage's warnings, and then the refusals that are foreseen or that policies have made.
pub(crate) fn warnings(plan: &Plan, detail: Detail) -> Page {
    let mut page = Page::new();
    for refusals in [false, true] {
        for stage in &plan.stages {
            let name = format!("{}: ", stage.address);
            let those = stage.warnings.iter().filter(|it| it.refusal == refusals);
            page.append(listed(&name, those, detail));
            page.extend(policies(&name, stage, refusals));
        }
    }
    page
}

fn policies(name: &str, stage: &StagePlan, refusals: bool) -> Vec<Line> {
    let (outcome, verdict) = match refusals {
        true => (PolicyOutcome::Refused, "refuses this"),
        false => (PolicyOutcome::Warned, "advises against this"),
    };
    let checks = stage.policies.iter().filter(|it| it.outcome == outcome);
    checks
        .map(|check| sign(refusals).plain(format!("{name}policy {} {verdict}", check.name)))
        .collect()
}

/// Warnings that differ only in their place are told once. `name` goes before each.
pub(crate) fn listed<'a>(
    name: &str,
    warnings: impl IntoIterator<Item = &'a Warning>,
    detail: Detail,
) -> Page {
    let mut groups: Vec<(&Warning, Vec<String>)> = Vec::new();
    for warning in warnings {
        let is_alike = |(first, _): &&mut (&Warning, _)| {
            (&first.message, &first.detail) == (&warning.message, &warning.detail)
        };
        match groups.iter_mut().find(is_alike) {
            Some((_, places)) => places.extend(place(warning)),
            None => groups.push((warning, Vec::from_iter(place(warning)))),
        }
    }
    let mut page = Page::new();
    for (warning, places) in groups {
        let places = words::listed(&places, detail.limit(PLACES_NAMED));
        let places = match places.is_empty() {
            true => places,
            false => format!(" ({places})"),
        };
        let mut rows = wrapped(&format!("{name}{}{places}", warning.message), detail).into_iter();
        page.extend(rows.next().map(|row| sign(warning.refusal).append(row)));
        page.append(Page::from_iter(rows).indented(2));
        page.append(Page::from_iter(wrapped(&warning.detail, detail)).indented(4));
    }
    page
}

fn place(warning: &Warning) -> Option<String> {
    let line = (warning.location.as_ref()).map(|at| format!("{}:{}", at.file, at.line));
    match (&warning.address, line) {
        (Some(address), Some(line)) => Some(format!("{address} at {line}")),
        (address, line) => address.clone().or(line),
    }
}

fn sign(is_refusal: bool) -> Line {
    match is_refusal {
        true => Line::of(Tone::Error, "✗ "),
        false => Line::of(Tone::Warning, "! "),
    }
}

/// A warning is never cut. It is wrapped in a pipe too, as a tool's paragraphs are each one line.
fn wrapped(text: &str, detail: Detail) -> Vec<Line> {
    let mut rows = Vec::new();
    for mut rest in text.lines().filter(|line| !line.trim().is_empty()) {
        while !rest.is_empty() {
            let (row, after) = values::first_row(rest, detail.limit(values::WIDTH));
            rows.push(Line::new().wrap_here().plain(row));
            rest = after;
        }
    }
    rows
}

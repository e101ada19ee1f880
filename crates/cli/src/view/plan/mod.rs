//! Shows a plan as text: each stage's changes, an overview, what needs attention, and the totals.

pub(crate) mod attention;
pub(crate) mod changes;
pub(crate) mod fields;
mod listing;
mod members;
pub(crate) mod policies;
pub(crate) mod stage;
mod text_diff;
mod values;

use std::path::Path;

use stack_engine::event::{Outcome, StepReport};
use stack_engine::plan::{Change, ChangeAction, Goal, Plan, StageAction, StagePlan};

use super::text::{Detail, Line, Page, Tone, kinds, words};

/// `failures` are the steps that failed, were refused or were skipped.
pub(crate) fn page(plan: &Plan, failures: &[StepReport], detail: Detail) -> Page {
    let unplanned = &policies::unplanned(plan, failures);
    let mut page = Page::from(heading(plan));
    for stage in &plan.stages {
        let inside = stage::details(stage, detail);
        page.gap();
        page.push(words::joined(stage::title(stage), "  "));
        page.append(inside.indented(2));
    }
    page.section(stage::notes(&plan.notes));
    let mut summary = overview(plan, unplanned);
    summary.section(attention::page(plan, detail));
    if !summary.is_empty() {
        page.section(Line::of(Tone::Faint, "─".repeat(40)).into());
    }
    page.append(summary);
    page.section(totals(plan, unplanned).into());
    page
}

pub(crate) fn heading(plan: &Plan) -> Line {
    let lead = Line::of(Tone::Plain, format!("{} ", lead(plan.goal)));
    lead.append(subject(plan))
}

/// What stands before the stack's name in a plan's heading.
pub(crate) fn lead(goal: Goal) -> &'static str {
    match goal {
        Goal::Apply => "Plan for",
        Goal::Destroy => "Plan to destroy",
    }
}

/// What follows a plan that was saved. `to_give_again` are the variables that the file does not hold.
pub(crate) fn saved(file: &Path, command: &str, to_give_again: &[String]) -> Page {
    let saved = Line::of(Tone::Good, format!("Saved the plan to {}.", file.display()));
    let mut page = Page::from(saved.plain(" To apply it, run:"));
    page.push(Line::indented(2).add(Tone::Strong, command));
    if !to_give_again.is_empty() {
        page.push(Line::new().wrap_here().plain(format!(
            "The file does not hold {}, which the apply has to be given as this plan was.",
            words::listed(to_give_again, 6)
        )));
    }
    page
}

/// Says what each name is, where no heading does: `the stack shop in the environment prod`.
pub(crate) fn subject_in_full(plan: &Plan) -> Line {
    let name = Line::of(Tone::Plain, "the stack ").add(Tone::Strong, &plan.stack);
    match plan.environment.as_str() {
        "default" => name,
        other => name.plain(" in the environment ").add(Tone::Strong, other),
    }
}

/// The stack, and its environment if one was chosen.
pub(crate) fn subject(plan: &Plan) -> Line {
    stack_and_environment(&plan.stack, &plan.environment)
}

pub(crate) fn stack_and_environment(stack: &str, environment: &str) -> Line {
    let name = Line::of(Tone::Strong, stack);
    match environment {
        "default" => name,
        environment => name.plain(" in ").add(Tone::Strong, environment),
    }
}

/// Lists each stage that has something to do in one row, because the details above may be long.
fn overview(plan: &Plan, unplanned: &[StepReport]) -> Page {
    let stages = plan.stages.iter();
    let listed = stages.filter(|stage| stage.action != StageAction::None);
    let mut rows: Vec<Vec<Line>> = listed
        .map(|stage| {
            let [name, action] = stage::title(stage);
            let counts = words::signed_counts(stage::counts(stage));
            vec![name, action, counts, Line::of(Tone::Faint, remarks(stage))]
        })
        .collect();
    if rows.len() < 2 && unplanned.is_empty() {
        return Page::new();
    }
    for step in unplanned {
        let (sign, tone, word, why) = match &step.outcome {
            Outcome::Failed(_) => ("✗", Tone::Error, "failed", String::new()),
            Outcome::Skipped { cause } => {
                ("·", Tone::Faint, "skipped", format!("because of {cause}"))
            }
            _ => ("·", Tone::Faint, "cancelled", String::new()),
        };
        let name = Line::of(tone, sign).plain(" ").plain(&step.step);
        let why = Line::of(Tone::Faint, why);
        rows.push(vec![name, Line::of(tone, word), Line::new(), why]);
    }
    let mut page = Page::new();
    page.table(0, rows);
    page
}

/// Such as `2 rounds, 3 deferred`.
pub(crate) fn remarks(stage: &StagePlan) -> String {
    let rounds = stage::has_targeted_rounds(&stage.rounds)
        .then(|| words::counted(stage.rounds.len(), "round"));
    let partly = !stage.deferred.is_empty() && stage.action != StageAction::Deferred;
    let deferred = partly.then(|| format!("{} deferred", stage.deferred.len()));
    let all = rounds.into_iter().chain(deferred);
    Vec::from_iter(all.chain(policies::remark(stage))).join(", ")
}

pub(crate) fn totals(plan: &Plan, unplanned: &[StepReport]) -> Line {
    let actions = || plan.stages.iter().map(|stage| stage.action);
    let stages = |wanted| actions().filter(|action| *action == wanted).count();
    let orphans = match stages(StageAction::Orphaned) {
        0 => String::new(),
        count => format!(
            " {} left untouched.",
            words::counted(count, "orphaned stage")
        ),
    };
    if !unplanned.is_empty() {
        let steps = words::counted(unplanned.len(), "step");
        return Line::of(Tone::Error, "The plan is incomplete: ")
            .plain(format!("{steps} could not be planned."));
    }
    if !plan.has_changes() {
        let state = match (plan.goal, stages(StageAction::None)) {
            (Goal::Destroy, _) => "There is nothing to destroy.".to_owned(),
            (Goal::Apply, 0) => "There are no stages to apply.".to_owned(),
            (Goal::Apply, count) => format!("{} up to date.", words::counted(count, "stage")),
        };
        return Line::of(Tone::Good, "No changes. ")
            .plain(state)
            .add(Tone::Warning, orphans);
    }

    let all = || plan.stages.iter().flat_map(stage::managed_changes);
    let kinds = [
        (ChangeAction::Create, "create"),
        (ChangeAction::Update, "update"),
        (ChangeAction::Replace, "replace"),
        (ChangeAction::Delete, "delete"),
        (ChangeAction::Import, "import"),
        (ChangeAction::Move, "move"),
        (ChangeAction::Forget, "forget"),
    ];
    let changes = kinds.into_iter().map(|(action, word)| {
        let count = all().filter(|change| change.action == action).count();
        let tone = words::change_style(action).tone;
        (count, tone, format!("to {word}"))
    });

    let invocations = plan.stages.iter().map(|stage| stage.invocations.len());
    let others = [
        (invocations.sum(), Tone::Pending, "to invoke".to_owned()),
        (stages(StageAction::Run), Tone::Pending, "to run".to_owned()),
    ];
    let deferred = ["resource", "task", "whole stage"].map(|noun| {
        let nouns = plan.stages.iter().flat_map(deferred_nouns);
        let count = nouns.filter(|it| *it == noun).count();
        let plural = if count == 1 { "" } else { "s" };
        (count, Tone::Pending, format!("{noun}{plural} deferred"))
    });
    let figures = (changes.chain(others).chain(deferred)).filter(|(count, ..)| *count > 0);
    let figures = words::joined(
        figures.map(|(count, tone, what)| Line::of(tone, format!("{count} {what}"))),
        ", ",
    );

    let pending = actions().filter(|action| action.is_pending()).count();
    let scope = match stages(StageAction::None) {
        0 => words::counted(pending, "stage"),
        unchanged => format!(
            "{pending} of {}",
            words::counted(pending + unchanged, "stage")
        ),
    };
    let figures = if figures.is_empty() {
        Line::of(Tone::Plain, "changes")
    } else {
        figures
    };
    Line::of(Tone::Strong, "Plan: ")
        .wrap_here()
        .append(figures)
        .plain(format!(" ({scope})."))
        .append(policies::verdict(plan))
        .add(Tone::Warning, orphans)
}

/// What each of a stage's deferred parts is.
fn deferred_nouns(stage: &StagePlan) -> impl Iterator<Item = &'static str> {
    stage.deferred.iter().map(|part| {
        if kinds::runs_a_command(&stage.address) {
            "task"
        } else if part.address == stage.address.to_string() {
            "whole stage"
        } else {
            "resource"
        }
    })
}

/// Shows the changes of a stage that the approved plan did not cover.
pub(crate) fn unapproved(stage: &StagePlan, changes: &[Change], detail: Detail) -> Page {
    let lead = Line::of(Tone::Warning, "! ")
        .wrap_here()
        .add(Tone::Strong, stage.address.to_string());
    let mut page = Page::from(lead.plain(" now needs changes that the approved plan did not show"));
    let mut inside = stage::target_and_needs(stage, detail);
    // A deferred part's policy documents and actions come to light with its changes.
    let all = stage.reads.iter().chain(changes).chain(&stage.invocations);
    inside.section(changes::changes(stage, all, detail));
    inside.section(attention::listed("", &stage.warnings, detail));
    page.append(inside.indented(2));
    page
}

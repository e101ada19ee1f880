//! Shows how an apply or a destroy ended.

use stack_engine::event::{Counts, Outcome, Phase, Status, StepReport, Summary};
use stack_engine::plan::Goal;

use super::history::History;
use crate::view::outputs;
use crate::view::plan::stage;
use crate::view::text::{Line, Page, Tone, kinds, words};

pub(crate) fn page(summary: &Summary) -> Page {
    let mut page = Page::new();
    page.table(0, summary.steps.iter().map(|step| row(step, summary.goal)));
    page.gap();
    page.push(verdict(summary));
    if !summary.outputs.is_empty() {
        page.gap();
        page.push(Line::of(Tone::Strong, "Outputs:"));
        page.gap();
        page.append(outputs::listing(&summary.outputs));
    }
    page
}

/// The sign and the word for an outcome. `done` is the word for success.
pub(crate) fn outcome<'a>(outcome: &Outcome, done: &'a str) -> (&'static str, Tone, &'a str) {
    match outcome {
        Outcome::Done => ("✓", Tone::Good, done),
        Outcome::Unchanged => ("=", Tone::Faint, "no changes"),
        Outcome::Read => ("✓", Tone::Faint, words::READ),
        Outcome::Failed(_) => ("✗", Tone::Error, "failed"),
        Outcome::Skipped { .. } => ("·", Tone::Changed, "skipped"),
        Outcome::Unapproved => ("!", Tone::Warning, "not approved"),
        _ => ("·", Tone::Changed, "cancelled"),
    }
}

/// Returns the step's counts. Running a command does not count as a create or an update.
pub(crate) fn counts(step: &StepReport) -> Counts {
    let mut counts = step.counts;
    if step.stage.as_ref().is_some_and(kinds::runs_a_command) {
        (counts.create, counts.update) = (0, 0);
    }
    counts
}

/// The sign and the word for how a step of a run with this goal ended.
pub(crate) fn step_outcome(step: &StepReport, goal: Goal) -> (&'static str, Tone, &'static str) {
    let phase = if goal == Goal::Destroy {
        Phase::Destroy
    } else {
        Phase::Apply
    };
    let done = words::done(Some(phase), step.stage.as_ref(), step.is_forgotten);
    outcome(&step.outcome, done)
}

fn time(step: &StepReport) -> String {
    match step.outcome {
        Outcome::Skipped { .. } => String::new(),
        Outcome::Cancelled if step.elapsed.is_zero() => String::new(),
        _ => words::duration(step.elapsed),
    }
}

/// Such as `3.1s, 2 rounds`.
pub(crate) fn time_and_remark(step: &StepReport) -> String {
    let parts = [time(step), remark(step)].map(|text| Line::of(Tone::Plain, text));
    words::joined(parts, ", ").render(false)
}

fn remark(step: &StepReport) -> String {
    match &step.outcome {
        Outcome::Skipped { cause } => format!("because of {cause}"),
        _ if stage::has_targeted_rounds(&step.rounds) => words::counted(step.rounds.len(), "round"),
        _ => String::new(),
    }
}

fn row(step: &StepReport, goal: Goal) -> Vec<Line> {
    let (sign, tone, word) = step_outcome(step, goal);
    vec![
        Line::of(tone, sign).plain(" ").plain(&step.step),
        Line::of(tone, word),
        words::signed_counts(counts(step)),
        Line::of(Tone::Faint, time(step)),
        Line::new().wrap_here().faint(remark(step)),
    ]
}

pub(crate) fn run_name(goal: Goal) -> &'static str {
    if goal == Goal::Destroy {
        "Destroy"
    } else {
        "Apply"
    }
}

pub(crate) fn heading(goal: Goal, history: &History) -> Line {
    let name = Line::of(Tone::Plain, run_name(goal));
    words::joined([name, history.subject.clone()], " of ")
}

/// The verdict on a run that ended with no summary.
pub(crate) fn stopped(name: &str, status: Status) -> Line {
    match status {
        Status::Interrupted => Line::of(Tone::Warning, format!("{name} interrupted.")),
        _ => Line::of(Tone::Error, format!("{name} failed.")),
    }
}

pub(crate) fn unfinished() -> Line {
    Line::of(Tone::Warning, "Not finished: ").plain("the run is still going, or it was killed.")
}

pub(crate) fn verdict(summary: &Summary) -> Line {
    let mut total = Counts::default();
    for counts in summary.steps.iter().map(counts) {
        total.merge(counts);
    }
    let figures = words::by_action(total)
        .into_iter()
        .filter(|(_, count)| *count > 0);
    let mut figures: Vec<String> = figures
        .map(|(action, count)| format!("{count} {}", words::change_style(action).done))
        .collect();
    let steps = || summary.steps.iter();
    let runs = steps().filter(|step| counts(step) != step.counts).count();
    figures.extend((runs > 0).then(|| format!("{} run", words::counted(runs, "task"))));
    let acted = steps().any(|step| matches!(step.outcome, Outcome::Done));
    let tally = match summary.status {
        _ if !figures.is_empty() => format!(": {}.", figures.join(", ")),
        Status::Succeeded if !acted => ". No changes.".to_owned(),
        Status::Unapproved if summary.steps.is_empty() => ". Nothing was changed.".to_owned(),
        _ => ".".to_owned(),
    };

    let name = run_name(summary.goal);
    let time = words::duration(summary.elapsed);
    let (tone, ending, when) = match summary.status {
        Status::Succeeded => (Tone::Good, "complete", format!(" in {time}")),
        Status::Unapproved => (Tone::Warning, "not approved", String::new()),
        Status::Interrupted => (Tone::Warning, "interrupted", format!(" after {time}")),
        _ => (Tone::Error, "failed", format!(" after {time}")),
    };
    Line::new()
        .wrap_here()
        .add(tone, format!("{name} {ending}"))
        .plain(when)
        .plain(tally)
}

pub(crate) fn no_terminal_advice(auto_approved: bool, saved: bool) -> Page {
    let advice = if saved {
        "The saved plan does not cover this, and there is no terminal to ask on. Plan again."
    } else if auto_approved {
        "There is no terminal to ask on, and --auto-approve does not cover a protected environment. Run this on a terminal, or apply a saved plan."
    } else {
        "There is no terminal to ask on. Run this on a terminal, or pass --auto-approve."
    };
    Line::new().wrap_here().plain(advice).into()
}

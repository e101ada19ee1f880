//! Shows a plan, or the report of a run, as one HTML page that needs no other file.

mod cards;
mod context;
mod document;
mod graph;
mod layout;
mod timeline;

use stack_engine::event::{StepReport, Summary};
use stack_engine::plan::{Goal, Plan};
use stack_hcl_parse::syntax::Diagnostic;

use self::cards::Card;
pub(crate) use self::context::Context;
use self::document::Content;
pub(crate) use self::document::{Escaper, GENERATOR};
use super::outputs;
use super::plan::{self, attention, stage};
use super::run::summary;
use super::run::timeline::Timings;
use super::text::{Line, Page, Tone};

pub(crate) fn plan(
    context: &Context<'_>,
    plan: &Plan,
    failures: &[StepReport],
    timings: Option<&Timings>,
) -> String {
    let unplanned = &plan::policies::unplanned(plan, failures);
    let planned = plan.stages.iter().map(|one| Card::planned(context, one));
    let unplanned_cards = (unplanned.iter()).map(|step| Card::ended(context, step, plan.goal));
    let failures = context.problems.failed_steps(failures);
    let destructive = attention::destructive_changes(plan, context.detail);
    let warnings = attention::warnings(plan, context.detail);
    Content {
        heading: plan::heading(plan),
        verdict: plan::totals(plan, unplanned),
        alerts: vec![
            (Tone::Error, "Errors", failures),
            (Tone::Bad, "This plan deletes or replaces", destructive),
            (Tone::Warning, "Warnings", warnings),
            (Tone::Pending, "Notes", stage::notes(&plan.notes)),
        ],
        cards: planned.chain(unplanned_cards).collect(),
        is_teardown: plan.goal == Goal::Destroy,
        timings,
        ..Content::default()
    }
    .render(context)
}

/// `notices` are the warnings that the run gave on its way.
pub(crate) fn report(context: &Context<'_>, ended: &Summary, notices: &[Diagnostic]) -> String {
    let cards = match &context.history.previewed {
        Some(plan) if ended.steps.is_empty() => (plan.stages.iter())
            .map(|stage| Card::planned(context, stage))
            .collect(),
        _ => (ended.steps.iter())
            .map(|step| Card::ended(context, step, ended.goal))
            .collect(),
    };
    let failures = context.problems.failed_steps(&ended.steps);
    let mut notices = context.problems.diagnostics(notices);
    if let Some(plan) = context
        .history
        .previewed
        .as_ref()
        .filter(|_| ended.steps.is_empty())
    {
        notices.section(attention::warnings(plan, context.detail));
    }
    Content {
        heading: summary::heading(ended.goal, context.history),
        verdict: summary::verdict(ended),
        alerts: vec![
            (Tone::Error, "Errors", failures),
            (Tone::Warning, "Notices", notices),
        ],
        cards,
        is_teardown: ended.goal == Goal::Destroy,
        timings: Some(&context.history.timings()),
        outputs: outputs::listing(&ended.outputs),
    }
    .render(context)
}

/// The report of a run that has no summary.
pub(crate) fn stopped(context: &Context<'_>, goal: Goal, verdict: Line, errors: Page) -> String {
    Content {
        heading: summary::heading(goal, context.history),
        verdict,
        alerts: vec![(Tone::Error, "Errors", errors)],
        ..Content::default()
    }
    .render(context)
}

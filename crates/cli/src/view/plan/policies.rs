//! Shows what the policies made of a plan.

use stack_engine::event::StepReport;
use stack_engine::plan::{Plan, PolicyOutcome, StagePlan};

use crate::view::text::{Detail, Line, Page, Tone, words};

pub(super) fn checks(stage: &StagePlan, detail: Detail) -> Page {
    let mut page = Page::new();
    for check in &stage.policies {
        let (tone, verdict) = match check.outcome {
            PolicyOutcome::Passed => (Tone::Good, "passed"),
            PolicyOutcome::Warned => (Tone::Warning, "advises against this"),
            PolicyOutcome::Deferred => (
                Tone::Pending,
                "cannot check this yet, and will before it is applied",
            ),
            _ => (Tone::Error, "refuses this"),
        };
        let title = Line::of(Tone::Strong, format!("Policy {} ", check.name));
        page.push(title.add(tone, verdict));
        page.paragraph(Line::indented(2), Tone::Plain, &check.output);
        if !check.unchecked.is_empty() {
            let lead = Line::indented(2).add(Tone::Pending, "not checked yet: ");
            let parts = words::listed(&check.unchecked, detail.limit(12));
            page.paragraph(lead, Tone::Plain, &parts);
        }
    }
    page
}

/// A few words for the overview, unless every policy has passed all of the stage.
pub(super) fn remark(stage: &StagePlan) -> Option<String> {
    let any = |outcome| stage.policies.iter().any(|it| it.outcome == outcome);
    let is_partial = stage.policies.iter().any(|it| !it.unchecked.is_empty());
    let remarks = [
        (stage.is_refused(), "refused by a policy"),
        (any(PolicyOutcome::Warned), "a policy advises against it"),
        (
            is_partial || any(PolicyOutcome::Deferred),
            "policies have yet to check all of it",
        ),
    ];
    let first = remarks.into_iter().find(|(holds, _)| *holds);
    first.map(|(_, remark)| remark.to_owned())
}

/// What follows the totals.
pub(super) fn verdict(plan: &Plan) -> Line {
    let sentence = |outcome, lead: &str| {
        let has = |stage: &&StagePlan| stage.policies.iter().any(|it| it.outcome == outcome);
        match plan.stages.iter().filter(has).count() {
            0 => String::new(),
            count => format!(" {lead} {}.", words::counted(count, "stage")),
        }
    };
    Line::of(
        Tone::Error,
        sentence(PolicyOutcome::Refused, "Policies refuse"),
    )
    .add(
        Tone::Warning,
        sentence(PolicyOutcome::Warned, "Policies advise against"),
    )
}

/// The `failures` that have no plan. A stage that a policy refuses has one.
pub(crate) fn unplanned(plan: &Plan, failures: &[StepReport]) -> Vec<StepReport> {
    let is_refused = |step: &StepReport| {
        let mut stages = plan.stages.iter();
        stages.any(|it| it.is_refused() && step.stage.as_ref() == Some(&it.address))
    };
    failures
        .iter()
        .filter(|it| !is_refused(it))
        .cloned()
        .collect()
}

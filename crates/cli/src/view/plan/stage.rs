//! Shows one stage's plan.

use stack_engine::event::Counts;
use stack_engine::plan::{Change, Deferred, Reason, Round, StageAction, StagePlan};

use super::changes::changes;
use super::{fields, policies};
use crate::view::problems::os_errors;
use crate::view::text::{Detail, Line, Page, Tone, words};

pub(crate) fn action(action: StageAction) -> (&'static str, Tone, &'static str) {
    match action {
        StageAction::None => ("=", Tone::Faint, "no changes"),
        StageAction::Create => ("+", Tone::Good, "create"),
        StageAction::Delete => ("-", Tone::Bad, "delete"),
        StageAction::Run => ("▸", Tone::Pending, "run"),
        StageAction::Deferred => ("?", Tone::Pending, "deferred"),
        StageAction::Orphaned => ("!", Tone::Warning, "orphaned"),
        StageAction::Forget => ("/", Tone::Changed, "forget"),
        _ => ("~", Tone::Changed, "update"),
    }
}

/// The stage's sign and address, and its action.
pub(crate) fn title(stage: &StagePlan) -> [Line; 2] {
    let (sign, tone, word) = action(stage.action);
    let name = if stage.action == StageAction::None {
        Tone::Plain
    } else {
        Tone::Strong
    };
    [
        Line::of(tone, sign)
            .plain(" ")
            .add(name, stage.address.to_string()),
        Line::of(tone, word),
    ]
}

/// Returns the changes that count in the totals. Running a command does not count.
pub(crate) fn managed_changes(stage: &StagePlan) -> &[Change] {
    if stage.action == StageAction::Run {
        &[]
    } else {
        &stage.changes
    }
}

pub(crate) fn counts(stage: &StagePlan) -> Counts {
    let mut counts = Counts::default();
    counts.add(managed_changes(stage));
    counts
}

/// Whether any round uses `-target`.
pub(crate) fn has_targeted_rounds(rounds: &[Round]) -> bool {
    rounds.iter().any(|round| !round.targets.is_empty())
}

/// Shows where the stage is deployed, and which stages it needs.
pub(crate) fn target_and_needs(stage: &StagePlan, detail: Detail) -> Page {
    let mut page = Page::new();
    let target = stage.target.as_deref().unwrap_or_default();
    page.paragraph(Line::new(), Tone::Faint, target);
    if stage.action.is_pending()
        && stage.action != StageAction::Delete
        && !stage.depends_on.is_empty()
    {
        let names: Vec<String> = stage.depends_on.iter().map(ToString::to_string).collect();
        let names = words::listed(&names, detail.limit(5));
        page.paragraph(Line::of(Tone::Faint, "needs "), Tone::Faint, &names);
    }
    page
}

/// Shows what goes under the stage's title. Its warnings stand elsewhere.
pub(crate) fn details(stage: &StagePlan, detail: Detail) -> Page {
    let mut page = target_and_needs(stage, detail);
    page.section(body(stage, detail));
    page
}

pub(crate) fn body(stage: &StagePlan, detail: Detail) -> Page {
    let mut page = changes(stage, stage.all_changes(), detail);
    page.section(deferred(stage, detail));
    if has_targeted_rounds(&stage.rounds) {
        page.section(rounds(&stage.rounds, detail));
    }
    if !stage.outputs.is_empty() {
        page.gap();
        page.push(Line::of(Tone::Strong, "Outputs"));
        page.append(fields::differences(&stage.outputs, detail).indented(2));
    }
    page.section(notes(&stage.other_notes()));
    page.section(policies::checks(stage, detail));
    page
}

pub(crate) fn notes(notes: &[String]) -> Page {
    let mut page = Page::new();
    for note in notes {
        let note = os_errors::without_numbers(note);
        page.paragraph(Line::of(Tone::Pending, "note: "), Tone::Plain, &note);
    }
    page
}

fn deferred(stage: &StagePlan, detail: Detail) -> Page {
    let mut groups: Vec<(&[String], Vec<&Deferred>)> = Vec::new();
    for entry in &stage.deferred {
        match groups
            .iter_mut()
            .find(|(waits_for, _)| *waits_for == entry.waits_for)
        {
            Some((_, entries)) => entries.push(entry),
            None => groups.push((&entry.waits_for, vec![entry])),
        }
    }
    let whole_stage = stage.address.to_string();
    let mut page = Page::new();
    for (waits_for, entries) in groups {
        let mut heading = Line::of(Tone::Strong, "Deferred");
        if !waits_for.is_empty() {
            let why = format!("waits for {}", words::listed(waits_for, detail.limit(4)));
            heading = heading.plain(", ").wrap_here().plain(why);
        }
        page.push(heading);
        for entry in entries.iter().filter(|entry| entry.address != whole_stage) {
            let sign = Line::indented(2).add(Tone::Pending, "? ");
            page.push(sign.plain(&entry.address));
        }
    }
    page
}

pub(crate) fn rounds(rounds: &[Round], detail: Detail) -> Page {
    let mut page = Page::new();
    for (index, one) in rounds.iter().enumerate() {
        page.append(round(index, one, detail));
    }
    page
}

pub(crate) fn round(index: usize, round: &Round, detail: Detail) -> Page {
    let lead = Line::of(Tone::Strong, format!("Round {}", index + 1)).plain("  ");
    let margin = Line::indented(lead.width());
    let remark = words::when(round.predicted, "  (predicted)");
    let scope = scope(index, round, detail.limit(12));
    let mut page = Page::from(lead.wrap_here().plain(scope).faint(remark));
    page.append(reasons(round).prefixed(&margin));
    page
}

/// Names what the round at `index` applies.
pub(crate) fn scope(index: usize, round: &Round, limit: usize) -> String {
    match (round.targets.is_empty(), index) {
        (true, 0) => "everything".to_owned(),
        (true, _) => "everything else".to_owned(),
        (false, _) => words::listed(&round.targets, limit),
    }
}

fn reason(reason: &Reason) -> Line {
    let line = Line::new()
        .wrap_here()
        .faint("because ")
        .plain(&reason.message);
    match &reason.location {
        Some(at) => line.plain(" ").faint(format!("({}:{})", at.file, at.line)),
        None => line,
    }
}

pub(crate) fn reasons(round: &Round) -> Page {
    round.reasons.iter().map(reason).collect()
}

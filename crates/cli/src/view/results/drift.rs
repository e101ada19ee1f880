//! The result of `stack drift`: what was changed outside and, separately, what is not applied yet.

use serde_json::{Value as Json, json};
use stack_engine::plan::{Drift, DriftKind, StageAction, StageDrift};
use stack_engine::{DriftReport, Secrets};

use stack_hcl_parse::syntax::Diagnostic;

use crate::view::json;
use crate::view::plan::{fields, stage};
use crate::view::text::{Detail, Line, Page, Tone, kinds, words};

pub(crate) fn document(report: &DriftReport, notices: &[Diagnostic], secrets: &Secrets) -> Json {
    let failures = report.failures.iter();
    json::document([json!({
        "status": json::status_name(report.status),
        "has_drift": report.has_drift(),
        "complete": report.is_complete(),
        "stack": report.stack,
        "environment": report.environment,
        "stages": report.stages,
        "notes": report.notes,
        "failures": failures.map(|step| json::failed_step(step, secrets)).collect::<Json>(),
        "diagnostics": json::diagnostics(notices, secrets),
    })])
}

pub(crate) fn page(report: &DriftReport, detail: Detail) -> Page {
    let mut page = Page::new();
    let mut section = |title: &str, of_stage: &dyn Fn(&StageDrift) -> Page| {
        let mut inside = Page::new();
        (report.stages.iter()).for_each(|stage| inside.section(of_stage(stage)));
        if !inside.is_empty() {
            page.section(Line::of(Tone::Strong, title).into());
            page.section(inside);
        }
    };
    section("Changed outside (applied → found)", &|stage| {
        drifted(stage, detail)
    });
    section("Not drift: in the source, and not applied yet", &|stage| {
        unapplied(stage, detail)
    });
    section("Not checked", &unchecked);
    page.section(stage::notes(&report.notes));
    page.section(verdict(report).into());
    page
}

fn under(title: Line, inside: Page) -> Page {
    let mut page = Page::from(title);
    page.append(inside.indented(2));
    page
}

fn name(sign: &str, tone: Tone, stage: &StageDrift) -> Line {
    (Line::of(tone, sign).plain(" ")).add(Tone::Strong, stage.address.to_string())
}

fn drifted(stage: &StageDrift, detail: Detail) -> Page {
    if stage.drift.is_empty() {
        return Page::new();
    }
    let mut inside = Page::new();
    let target = stage.target.as_deref().unwrap_or_default();
    inside.paragraph(Line::new(), Tone::Faint, target);
    for drift in &stage.drift {
        inside.push(title(drift));
        inside.append(fields::differences(&drift.fields, detail).indented(4));
    }
    under(name("!", Tone::Warning, stage), inside)
}

fn title(drift: &Drift) -> Line {
    let (sign, tone, what) = match drift.kind {
        DriftKind::Deleted => ("-", Tone::Bad, "was deleted"),
        DriftKind::Added => ("+", Tone::Changed, "was added"),
        DriftKind::Stopped => ("-", Tone::Bad, "was stopped"),
        DriftKind::Undone => ("▸", Tone::Pending, "was undone"),
        _ => ("~", Tone::Changed, "was changed"),
    };
    let line = Line::of(tone, sign).plain(" ").wrap_here();
    let line = line
        .add(Tone::Strong, &drift.address)
        .plain("  ")
        .add(tone, what);
    match &drift.note {
        Some(note) => line.plain("  ").faint(format!("({note})")),
        None => line,
    }
}

/// Lists unapplied changes without their values, which `stack plan` shows.
fn unapplied(stage: &StageDrift, detail: Detail) -> Page {
    if stage.unapplied == StageAction::None {
        return Page::new();
    }
    let (sign, tone, word) = stage::action(stage.unapplied);
    let mut inside = Page::new();
    let is_listed = stage.unapplied == StageAction::Update || detail == Detail::Full;
    let changes = stage.unapplied_changes.iter();
    for change in changes.filter(|_| is_listed && !kinds::runs_a_command(&stage.address)) {
        let style = words::change_style(change.action);
        let paths: Vec<&str> = change.fields.iter().map(|field| &*field.path).collect();
        let line = Line::of(style.tone, style.sign).plain(" ").wrap_here();
        let paths = words::listed(&paths, detail.limit(3));
        inside.push(line.plain(&change.address).plain("  ").faint(paths));
    }
    under(name(sign, tone, stage).plain("  ").add(tone, word), inside)
}

fn unchecked(stage: &StageDrift) -> Page {
    if stage.unchecked.is_empty() {
        return Page::new();
    }
    let mut inside = Page::new();
    (stage.unchecked.iter()).for_each(|why| inside.paragraph(Line::new(), Tone::Plain, why));
    under(name("?", Tone::Pending, stage), inside)
}

fn verdict(report: &DriftReport) -> Line {
    let count = |has: fn(&StageDrift) -> bool| report.stages.iter().filter(|it| has(it)).count();
    let all = words::counted(report.stages.len() + report.failures.len(), "stage");
    let mut line = match count(|stage| !stage.drift.is_empty()) {
        0 if report.is_complete() => Line::of(Tone::Good, "No drift").plain(format!(" in {all}.")),
        0 => Line::of(Tone::Warning, "No drift in what could be checked."),
        some => Line::of(Tone::Warning, "Drift").plain(format!(" in {some} of {all}.")),
    };
    let edited = count(|stage| stage.unapplied.is_pending());
    if edited > 0 {
        let stages = words::counted(edited, "stage");
        line = line.plain(format!(" Unapplied changes in {stages}."));
    }
    let missed = count(|stage| !stage.unchecked.is_empty()) + report.failures.len();
    if missed > 0 {
        let stages = words::counted(missed, "stage");
        line = line.add(Tone::Warning, format!(" {stages} not checked in full."));
    }
    Line::new().wrap_here().append(line)
}

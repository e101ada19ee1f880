//! The JSON documents and events that scripts read. A release may only add fields and enum values.

use std::time::Duration;

use serde_json::{Value as Json, json};
use stack_engine::event::{
    Event, Outcome, Phase, Question, ResourceState, Status, StepReport, Summary,
};
use stack_engine::plan::{Goal, Plan};
use stack_engine::{Failure, Secrets};
use stack_hcl_parse::syntax::Diagnostic;

use super::outputs;
use super::problems::{excerpt, os_errors};

/// Makes one object of `format_version` and the fields of all `parts`.
pub(crate) fn document(parts: impl IntoIterator<Item = Json>) -> Json {
    let mut fields = serde_json::Map::from_iter([("format_version".to_owned(), json!("1"))]);
    for part in parts {
        if let Json::Object(more) = part {
            fields.extend(more);
        }
    }
    Json::Object(fields)
}

pub(crate) fn of(value: &impl serde::Serialize) -> Json {
    serde_json::to_value(value).unwrap_or_default()
}

/// The document for a command that failed before it had a result.
pub(crate) fn error(failure: &Failure, status: Status, secrets: &Secrets) -> Json {
    document([json!({
        "status": status_name(status),
        "diagnostics": diagnostics(&failure.diagnostics, secrets),
        "log": failure.log.as_deref().map(|log| log.display().to_string()),
    })])
}

pub(crate) fn validation(found: &[Diagnostic], secrets: &Secrets) -> Json {
    let errors = found.iter().filter(|one| one.is_error()).count();
    document([json!({
        "valid": errors == 0,
        "error_count": errors,
        "warning_count": found.len() - errors,
        "diagnostics": diagnostics(found, secrets),
    })])
}

pub(crate) fn plan(
    plan: &Plan,
    status: Status,
    unplanned: &[StepReport],
    notices: &[Diagnostic],
    secrets: &Secrets,
) -> Json {
    document([
        json!({ "status": status_name(status), "has_changes": plan.has_changes() }),
        of(plan),
        json!({
            "failures": unplanned.iter().map(|step| failed_step(step, secrets)).collect::<Json>(),
            "diagnostics": diagnostics(notices, secrets),
        }),
    ])
}

pub(crate) fn summary(summary: &Summary, secrets: &Secrets) -> Json {
    let stage = |step: &StepReport| {
        json!({
            "address": step.step,
            "outcome": outcome_name(&step.outcome),
            "cause": cause(&step.outcome),
            "counts": step.counts,
            "rounds": step.rounds,
            "started_seconds": seconds(step.started),
            "elapsed_seconds": seconds(step.elapsed),
            "log": step.log.as_deref().map(|log| log.display().to_string()),
        })
    };
    let steps = summary.steps.iter();
    let failed = steps.filter(|step| matches!(step.outcome, Outcome::Failed(_)));
    document([json!({
        "type": "summary",
        "goal": summary.goal,
        "status": status_name(summary.status),
        "stages": summary.steps.iter().filter(|step| step.stage.is_some()).map(stage).collect::<Json>(),
        "failures": failed.map(|step| failed_step(step, secrets)).collect::<Json>(),
        "outputs": outputs::masked_document(&summary.outputs),
        "diagnostics": [],
        "elapsed_seconds": seconds(summary.elapsed),
    })])
}

/// The summary of a run that ended before its first step.
pub(crate) fn early_summary(
    goal: Goal,
    failure: &Failure,
    status: Status,
    secrets: &Secrets,
) -> Json {
    document([
        json!({ "type": "summary", "goal": goal, "stages": [], "failures": [], "outputs": {}, "elapsed_seconds": 0.0 }),
        error(failure, status, secrets),
    ])
}

pub(crate) fn event(event: &Event, secrets: &Secrets) -> Option<Json> {
    let fields = match event {
        Event::PhaseStarted { phase } => {
            json!({ "type": "phase_started", "phase": phase_name(*phase) })
        }
        Event::StepStarted { step, estimate } => {
            json!({ "type": "step_started", "step": step, "estimate_seconds": estimate.map(seconds) })
        }
        Event::Status { step, message } => {
            json!({ "type": "status", "step": step, "message": message })
        }
        Event::Applying { plan } => {
            json!({ "type": "applying", "step": plan.address, "stage": plan })
        }
        Event::RoundStarted {
            step,
            number,
            round,
        } => {
            json!({ "type": "round_started", "step": step, "number": number, "round": round })
        }
        Event::Resource {
            step,
            address,
            action,
            state,
        } => {
            let state = match state {
                ResourceState::Started => "started",
                ResourceState::Finished => "finished",
                _ => "failed",
            };
            json!({ "type": "resource", "step": step, "address": address, "action": action, "state": state })
        }
        Event::Output { step, line } => json!({ "type": "output", "step": step, "line": line }),
        Event::StepFinished {
            step,
            outcome,
            elapsed,
        } => json!({
            "type": "step_finished",
            "step": step,
            "outcome": outcome_name(outcome),
            "cause": cause(outcome),
            "elapsed_seconds": seconds(*elapsed),
        }),
        Event::Notice { step, diagnostic } => {
            json!({ "type": "notice", "step": step, "diagnostic": problem(diagnostic, secrets) })
        }
        _ => return None,
    };
    Some(document([fields]))
}

pub(crate) fn question(question: &Question) -> Option<Json> {
    match question {
        Question::Plan(plan) => Some(document([json!({ "type": "plan" }), of(plan)])),
        Question::Unapproved { plan, changes } => Some(document([
            json!({ "type": "unapproved", "step": plan.address, "changes": changes }),
        ])),
        _ => None,
    }
}

pub(super) fn failed_step(step: &StepReport, secrets: &Secrets) -> Json {
    let failure = match &step.outcome {
        Outcome::Failed(failure) => Some(failure),
        _ => None,
    };
    let log = failure
        .and_then(|failure| failure.log.as_deref())
        .or(step.log.as_deref());
    json!({
        "address": step.step,
        "outcome": outcome_name(&step.outcome),
        "cause": cause(&step.outcome),
        "diagnostics": diagnostics(failure.map_or(&[], |failure| &failure.diagnostics), secrets),
        "log": log.map(|log| log.display().to_string()),
    })
}

pub(crate) fn diagnostics(all: &[Diagnostic], secrets: &Secrets) -> Json {
    all.iter().map(|one| problem(one, secrets)).collect()
}

fn problem(diagnostic: &Diagnostic, secrets: &Secrets) -> Json {
    let diagnostic = os_errors::explained(diagnostic).map_text(|text| secrets.mask(text));
    let labels = diagnostic.labels().iter().map(|(span, label)| {
        let (line, column) = excerpt::position(span.file().text(), span.range().start);
        let (end_line, end_column) = excerpt::position(span.file().text(), span.range().end);
        json!({
            "file": span.file().name(),
            "line": line,
            "column": column,
            "end_line": end_line,
            "end_column": end_column,
            "label": label,
        })
    });
    json!({
        "severity": diagnostic.severity(),
        "message": diagnostic.message(),
        "detail": diagnostic.detail(),
        "help": diagnostic.help(),
        "labels": labels.collect::<Json>(),
    })
}

fn cause(outcome: &Outcome) -> Option<&str> {
    match outcome {
        Outcome::Skipped { cause } => Some(cause),
        _ => None,
    }
}

fn outcome_name(outcome: &Outcome) -> &'static str {
    match outcome {
        Outcome::Done => "done",
        Outcome::Unchanged => "unchanged",
        Outcome::Read => "read",
        Outcome::Failed(_) => "failed",
        Outcome::Skipped { .. } => "skipped",
        Outcome::Unapproved => "unapproved",
        _ => "cancelled",
    }
}

pub(super) fn status_name(status: Status) -> &'static str {
    match status {
        Status::Succeeded => "succeeded",
        Status::Unapproved => "unapproved",
        Status::Interrupted => "interrupted",
        _ => "failed",
    }
}

pub(crate) fn phase_name(phase: Phase) -> &'static str {
    match phase {
        Phase::Plan => "plan",
        Phase::Apply => "apply",
        Phase::Destroy => "destroy",
        _ => "read",
    }
}

pub(crate) fn seconds(time: Duration) -> f64 {
    (time.as_secs_f64() * 1000.0).round() / 1000.0
}

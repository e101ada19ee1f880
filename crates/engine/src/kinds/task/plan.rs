//! Decides whether a task has to run, or to be destroyed.

use std::collections::BTreeMap;

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::CommandSetting;

use super::fingerprint;
use super::instance::Task;
use crate::failure::Failure;
use crate::kinds::driver::Planned;
use crate::plan::{
    Change, ChangeAction, Deferred, Document, FieldChange, FieldValue, Format, PlannedValue, Sends,
    StageAction, StagePlan,
};

pub(crate) enum Ticket {
    Run,
    Destroy,
}

pub(super) async fn for_apply(task: &Task) -> Result<Planned<Ticket>, Failure> {
    let memo = task.memo();
    let texts = fingerprint::argument_texts(task);
    let has_known_arguments = texts.is_some();
    let reason = match (&task.config.unless, texts, &memo) {
        (Some(unless), ..) if !task.can_ask(unless) => {
            return Ok(may_run(task, "may run: `unless` will decide"));
        }
        (Some(unless), ..) if task.is_done(unless).await? => return Ok(nothing(task)),
        (Some(_), ..) => "`unless` says that it is not done",
        (None, _, None) => "it has not run yet",
        (None, _, Some(memo)) if memo.fingerprints.is_empty() => {
            "its last run is not known to have finished"
        }
        (None, None, Some(_)) => {
            return Ok(may_run(task, "may run: its arguments are not known yet"));
        }
        (None, Some(texts), Some(memo)) => {
            let now = fingerprint::fingerprints(task, texts).await?;
            if now.iter().any(|new| memo.fingerprints.contains(new)) {
                return Ok(nothing(task));
            }
            "its arguments or triggers changed"
        }
    };
    if !has_known_arguments {
        return Ok(may_run(task, reason));
    }
    Ok(Planned {
        sends: sends(task, &task.config.command),
        ..planned(run_plan(task, reason), Some(Ticket::Run))
    })
}

pub(super) async fn for_destroy(task: &Task) -> Result<Planned<Ticket>, Failure> {
    let is_recorded = task.memo().is_some();
    let mut plan = StagePlan::new(task.address.clone(), StageAction::Delete);
    let Some(destroy) = &task.config.destroy else {
        if !is_recorded {
            return Ok(nothing(task));
        }
        let mut change = Change::new("command", ChangeAction::Forget);
        change.note = Some("it has no `destroy`, so nothing is run".to_owned());
        plan.changes.push(change);
        return Ok(Planned {
            sends: Sends::Nothing,
            ..planned(plan, Some(Ticket::Destroy))
        });
    };
    let is_certain = match &task.config.unless {
        _ if is_recorded => true,
        Some(unless) if !task.can_ask(unless) => false,
        Some(unless) if task.is_done(unless).await? => true,
        Some(_) => return Ok(nothing(task)),
        None => {
            let mut planned = nothing(task);
            planned.plan.notes.push(
                "its `destroy` is not run: the ledger has no record that the task succeeded"
                    .to_owned(),
            );
            return Ok(planned);
        }
    };
    let mut change = Change::new("command", ChangeAction::Delete);
    change.note = Some(format!(
        "the task is undone by its `destroy` command{}",
        program_note(destroy)
    ));
    change.fields.push(command_field("destroy", destroy));
    plan.changes.push(change);
    if !is_certain || !task.can_run(destroy) {
        plan.deferred.push(deferred(task));
        return Ok(planned(plan, None));
    }
    Ok(Planned {
        sends: sends(task, destroy),
        ..planned(plan, Some(Ticket::Destroy))
    })
}

fn sends(task: &Task, command: &CommandSetting) -> Sends {
    let words = command.known().filter(|_| task.situation.wants_document);
    words.map_or(Sends::Unknown, |words| {
        let json = serde_json::json!({ "command": words });
        Document::new(Format::Json, format!("{json}\n")).into()
    })
}

fn run_plan(task: &Task, reason: &str) -> StagePlan {
    let action = if task.memo().is_some() {
        ChangeAction::Update
    } else {
        ChangeAction::Create
    };
    let mut change = Change::new("command", action);
    change.note = Some(reason.to_owned());
    change
        .fields
        .push(command_field("command", &task.config.command));
    let mut plan = StagePlan::new(task.address.clone(), StageAction::Run);
    plan.changes.push(change);
    if task.situation.interrupted_before {
        plan.notes.push(
            "the last run stopped during this task, which may have done part of its work"
                .to_owned(),
        );
    }
    plan
}

fn may_run(task: &Task, reason: &str) -> Planned<Ticket> {
    let mut plan = run_plan(task, reason);
    plan.deferred.push(deferred(task));
    planned(plan, None)
}

fn deferred(task: &Task) -> Deferred {
    Deferred {
        address: task.address.to_string(),
        waits_for: task.situation.waits_for.clone(),
    }
}

fn nothing(task: &Task) -> Planned<Ticket> {
    let plan = StagePlan::new(task.address.clone(), StageAction::None);
    planned(plan, None)
}

fn planned(mut plan: StagePlan, ticket: Option<Ticket>) -> Planned<Ticket> {
    for field in plan.changes.iter().flat_map(|change| &change.fields) {
        if let Some(FieldValue::Known(words)) = &field.after {
            let value = PlannedValue::new(None, Value::from_json(words));
            plan.facts.values.insert(field.path.clone(), value);
        }
    }
    Planned {
        plan,
        value: no_value(),
        place: None,
        ticket,
        sends: Sends::Unknown,
    }
}

/// A task has no value for others to read.
pub(super) fn no_value() -> Value {
    Value::object(BTreeMap::new())
}

fn program_note(command: &CommandSetting) -> String {
    match command.known().and_then(|list| list.first()) {
        Some(program) if !command.is_sensitive() => format!(": {program}"),
        _ => String::new(),
    }
}

fn command_field(name: &str, command: &CommandSetting) -> FieldChange {
    let value = match command.known() {
        None => FieldValue::Unknown,
        Some(_) if command.is_sensitive() => FieldValue::Sensitive,
        Some(list) => FieldValue::Known(list.clone().into()),
    };
    FieldChange::new(name, None, Some(value))
}

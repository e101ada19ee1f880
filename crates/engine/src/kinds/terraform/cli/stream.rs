//! Follows the events of `plan -json` and `apply -json`.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::unsaved::SaveErrors;
use crate::event::ResourceState;
use crate::failure::Failure;
use crate::kinds::terraform::formats::problem::Problem;
use crate::kinds::terraform::instance::module::Module;
use crate::kinds::terraform::secrets::redact::Redactor;
use crate::plan::ChangeAction;
use crate::system::process::{Command, Output};

/// More diagnostics than this only repeat themselves. All of them are in the log.
const MOST_PROBLEMS: usize = 10_000;

pub(crate) struct Streamed {
    pub output: Output,
    pub errors: Vec<Problem>,
    pub warnings: Vec<Problem>,
    /// The address of each planned change.
    pub planned: Vec<String>,
    /// The address of each action that those changes trigger.
    pub invoked: Vec<String>,
    /// The address of each object that was refreshed.
    pub refreshed: BTreeSet<String>,
    /// What an apply did, or began to do, to each address.
    pub touched: Vec<(String, ChangeAction, ResourceState)>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Line {
    #[serde(rename = "type")]
    kind: String,
    #[serde(rename = "@message")]
    message: String,
    diagnostic: Option<Problem>,
    hook: Subject,
    change: Subject,
    invocation: Subject,
    state: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Subject {
    resource: Resource,
    action_addr: Resource,
    action: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resource {
    addr: String,
}

pub(crate) async fn follow(module: &Module, command: Command) -> Result<Streamed, Failure> {
    follow_into(module, command, &mut SaveErrors::default()).await
}

pub(super) async fn follow_into(
    module: &Module,
    command: Command,
    save_errors: &mut SaveErrors,
) -> Result<Streamed, Failure> {
    let (step, redactor) = (&module.step, Redactor::new(module));
    let (mut errors, mut warnings, mut planned) = (Vec::new(), Vec::new(), Vec::new());
    let (mut touched, mut invoked, mut refreshed) = (Vec::new(), Vec::new(), BTreeSet::new());
    let on_line = |text: &str| {
        let Ok(line) = serde_json::from_str::<Line>(text) else {
            // An event that cannot be read may hold outputs.
            return step.log(if text.starts_with('{') {
                "(an event that could not be read)"
            } else {
                text
            });
        };
        step.log(&redactor.progress(&line.hook.resource.addr, &line.message));
        if line.state.is_some() {
            save_errors.add_dump(text);
        }
        let state = match line.kind.as_str() {
            "apply_start" => Some(ResourceState::Started),
            "apply_complete" => Some(ResourceState::Finished),
            "apply_errored" => Some(ResourceState::Failed),
            _ => None,
        };
        if let Some((state, action)) = state.zip(action(&line.hook.action)) {
            step.resource(&redactor.address(&line.hook.resource.addr), action, state);
            touched.push((line.hook.resource.addr, action, state));
        } else if line.kind == "refresh_complete" {
            refreshed.insert(line.hook.resource.addr);
        }
        if line.kind == "planned_change" {
            planned.push(line.change.resource.addr);
        }
        if line.kind == "planned_action_invocation" {
            invoked.push(line.invocation.action_addr.addr);
        }
        if let Some(mut problem) = line.diagnostic.map(Problem::with_real_path) {
            redactor.problem(&mut problem);
            step.log(&problem.for_log());
            save_errors.add(&problem);
            let kept = if problem.is_error() {
                &mut errors
            } else {
                &mut warnings
            };
            kept.extend((kept.len() < MOST_PROBLEMS).then_some(problem));
        }
    };
    let output = command.stream(on_line).await?;
    if output.interrupted && !output.success() {
        return Err(Failure::interrupted());
    }
    Ok(Streamed {
        output,
        errors,
        warnings,
        planned,
        invoked,
        refreshed,
        touched,
    })
}

fn action(name: &str) -> Option<ChangeAction> {
    match name {
        "create" => Some(ChangeAction::Create),
        "update" => Some(ChangeAction::Update),
        "replace" => Some(ChangeAction::Replace),
        "delete" => Some(ChangeAction::Delete),
        _ => None,
    }
}

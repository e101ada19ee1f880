//! Applies a plan file, and records what that leaves for later rounds.

use crate::kinds::terraform::formats::problem::Problem;
use std::collections::BTreeSet;

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::terraform::{InstanceAddress, NodeSet};
use tempfile::TempPath;

use super::gather;
use crate::failure::Failure;
use crate::kinds::driver::Applied;
use crate::kinds::terraform::cli::stream::Streamed;
use crate::kinds::terraform::cli::workdir::Workdir;
use crate::kinds::terraform::cli::{failure, plan, stored_state};
use crate::kinds::terraform::formats::plan_file::{self, PlanFile};
use crate::kinds::terraform::formats::state::State;
use crate::kinds::terraform::instance::inputs::Placeholders;
use crate::kinds::terraform::instance::module::Module;
use crate::kinds::terraform::instance::request::Request;
use crate::kinds::terraform::report::{diagnosis, value, waiting, warnings};
use crate::kinds::terraform::rounds::facts::History;
use crate::kinds::terraform::rounds::{next, triggers};
use crate::kinds::terraform::secrets::sensitivity;
use crate::kinds::terraform::state::origin::Origin;
use crate::step::Step;
use crate::system::env_changes::EnvChanges;

/// The memo of the replacements that a round has triggered, and that are still to be made.
const OWED: &str = "owed_replacements";

/// What a plan hands to the apply that follows it.
pub(crate) enum Ticket {
    Round(Box<SavedRound>),
    Migration(Origin),
    /// The preview could only list what the state holds, so the apply has to plan.
    PlanAgain,
}

/// A plan file, and what goes with it.
pub(crate) struct SavedRound {
    pub(crate) file: TempPath,
    pub(crate) plan: PlanFile,
    pub(crate) warnings: Vec<Problem>,
    pub(crate) env: EnvChanges,
    pub(crate) placeholders: Placeholders,
    pub(crate) is_last: bool,
    pub(crate) destroys: bool,
    /// Replacements that this round triggers and a later one has to make.
    pub(crate) triggered: triggers::Triggered,
    /// What is left for a later round.
    pub(crate) blocked: NodeSet,
}

pub(crate) async fn apply(
    request: &Request,
    workdir: &mut Workdir,
    history: &mut History,
    ticket: SavedRound,
) -> Result<Applied, Failure> {
    let (step, plan, triggered) = (&request.step, &ticket.plan, &ticket.triggered);
    step.status(match ticket.destroys {
        true => "destroying",
        false => "applying",
    });
    sensitivity::record(&workdir.module, false).await?;
    let owed = owed(step);
    let may_owe = owed.iter().chain(triggered.keys()).cloned().collect();
    set_owed(step, &may_owe).await?;

    let (file, placeholders) = (ticket.file, &ticket.placeholders);
    let streamed = plan::apply(request, workdir, &file, placeholders, &ticket.env).await?;
    drop(file);
    for notice in warnings::of_apply(&workdir.module, &streamed.warnings, &ticket.warnings) {
        step.notice(notice);
    }
    let succeeded = streamed.output.success();
    let owed = match ticket.is_last && succeeded {
        true => BTreeSet::new(),
        false => triggers::still_owed(owed, triggered, &streamed.touched, succeeded),
    };
    set_owed(step, &owed).await?;
    if !succeeded {
        return Err(failed(
            request,
            &workdir.module,
            plan,
            &ticket.blocked,
            &streamed,
        ));
    }

    history.rounds += 1;
    let changes = plan.resources.iter().filter(|change| change.is_change());
    history.applied.extend(plan_file::addresses(changes));
    if !ticket.is_last {
        return Ok(Applied::More);
    }
    if ticket.destroys {
        return Ok(Applied::Done(Value::unknown()));
    }
    sensitivity::record(&workdir.module, true).await?;
    let state = stored_state::read(request, workdir).await?;
    value::check_is_stored(request, &workdir.storage, plan, &state)?;
    let tree = &workdir.module.tree;
    let stale = next::stale(tree, &gather::gates(request, tree, &state)?, plan, &state);
    if stale.is_none() || history.stale.is_some() {
        return Ok(Applied::Done(value::applied(&workdir.module, &state)));
    }
    history.stale = stale;
    Ok(Applied::More)
}

fn failed(
    request: &Request,
    module: &Module,
    plan: &PlanFile,
    blocked: &NodeSet,
    streamed: &Streamed,
) -> Failure {
    if streamed.errors.is_empty() {
        return failure::of_command(module.engine, "apply", &streamed.output);
    }
    let state = &State::default();
    let gates = gather::gates(request, &module.tree, state).unwrap_or_default();
    let pending = plan_file::addresses(plan.constructive());
    let errors = &streamed.errors;
    let mut failure = diagnosis::failure(request, module, state, &gates, errors, &pending);
    (failure.diagnostics).extend(waiting::left_behind(
        request, module, &gates, blocked, errors,
    ));
    failure
}

pub(crate) fn owed(step: &Step) -> BTreeSet<InstanceAddress> {
    step.memo::<Vec<String>>(OWED)
        .into_iter()
        .flatten()
        .filter_map(|address| address.parse().ok())
        .collect()
}

async fn set_owed(step: &Step, addresses: &BTreeSet<InstanceAddress>) -> Result<(), Failure> {
    if *addresses == owed(step) {
        return Ok(());
    }
    let texts: Vec<String> = addresses.iter().map(ToString::to_string).collect();
    step.set_memo(OWED, Some(&texts).filter(|texts| !texts.is_empty()))
        .await
}

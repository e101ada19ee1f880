//! Applies a plan file, and records what that leaves for later rounds.

use std::collections::BTreeSet;

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::terraform::InstanceAddress;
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
use crate::kinds::terraform::report::{diagnosis, value};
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
    /// For a preview that could only list what the state holds.
    PlanAgain,
}

/// A plan file, and what goes with it.
pub(crate) struct SavedRound {
    pub(crate) file: TempPath,
    pub(crate) plan: PlanFile,
    pub(crate) env: EnvChanges,
    pub(crate) placeholders: Placeholders,
    pub(crate) is_last: bool,
    pub(crate) destroys: bool,
    /// Replacements that this round triggers and a later one has to make.
    pub(crate) triggered: triggers::Triggered,
}

pub(crate) async fn apply(
    request: &Request,
    workdir: &mut Workdir,
    history: &mut History,
    ticket: SavedRound,
) -> Result<Applied, Failure> {
    workdir.module.step.status(if ticket.destroys {
        "destroying"
    } else {
        "applying"
    });
    sensitivity::record(&workdir.module, false).await?;
    let owed = owed(&workdir.module.step);
    set_owed(
        &workdir.module.step,
        &owed
            .iter()
            .chain(ticket.triggered.keys())
            .cloned()
            .collect(),
    )
    .await?;

    let streamed = plan::apply(
        request,
        workdir,
        &ticket.file,
        &ticket.placeholders,
        &ticket.env,
    )
    .await?;
    drop(ticket.file);
    let is_settled = ticket.is_last && streamed.output.success();
    let owed = if is_settled {
        BTreeSet::new()
    } else {
        triggers::still_owed(
            owed,
            &ticket.triggered,
            &streamed.touched,
            streamed.output.success(),
        )
    };
    set_owed(&workdir.module.step, &owed).await?;
    if !streamed.output.success() {
        return Err(failed(request, &workdir.module, &ticket.plan, &streamed));
    }

    history.rounds += 1;
    let changes = ticket
        .plan
        .resources
        .iter()
        .filter(|change| change.is_change());
    history
        .applied
        .extend(changes.map(|change| change.address.clone()));
    if !ticket.is_last {
        return Ok(Applied::More);
    }
    if ticket.destroys {
        return Ok(Applied::Done(Value::unknown()));
    }
    sensitivity::record(&workdir.module, true).await?;
    let state = stored_state::read(request, workdir).await?;
    value::check_is_stored(request, &workdir.storage, &ticket.plan, &state)?;
    let stale = next::read_too_early(&workdir.module.tree, &ticket.plan, &state);
    if stale.is_empty() || history.stale.is_some() {
        return Ok(Applied::Done(value::applied(&workdir.module, &state)));
    }
    history.stale = Some((stale, state));
    Ok(Applied::More)
}

fn failed(request: &Request, module: &Module, plan: &PlanFile, streamed: &Streamed) -> Failure {
    if streamed.errors.is_empty() {
        failure::tool_failure(
            &streamed.output,
            format!("`{} apply` failed", module.engine.program()),
        )
    } else {
        let gates = gather::gates(request, &module.tree, &State::default()).unwrap_or_default();
        let pending = plan_file::addresses(plan.constructive());
        diagnosis::failure(
            request,
            module,
            &State::default(),
            &gates,
            &streamed.errors,
            &pending,
        )
    }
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

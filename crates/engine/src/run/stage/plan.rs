//! Gets a stage's plan, and holds it against what the rest of the run knows.

use std::time::Instant;

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::syntax::Diagnostics;

use super::instance::StageRun;
use super::speculative::Speculated;
use super::{fingerprint, place, policy};
use crate::failure::{Failure, FailureKind};
use crate::graph::Export;
use crate::kinds::driver::{Occupant, Planned};
use crate::kinds::handle::Handle;
use crate::plan::{Deferred, Goal, Sends, StageAction, StagePlan};
use crate::run::job::carryover::HeldPlan;
use crate::run::job::mode::Mode;
use crate::run::job::result::JobResult;
use crate::step::Step;

/// The plans that were made for a stage before its job began.
#[derive(Default)]
pub(super) struct EarlierPlans {
    pub previewed: Option<HeldPlan>,
    pub speculated: Speculated,
}

pub(super) async fn preview(
    stage: &StageRun,
    mode: &Mode,
    earlier: EarlierPlans,
    result: &mut JobResult,
) -> Result<(), Failure> {
    let mut held = first(stage, stage.timed_step(), earlier, result).await?;
    if stage.run.options.renders {
        let sends = match stage.goal {
            Goal::Apply => held.planned.sends.clone(),
            Goal::Destroy => Sends::Nothing,
        };
        (result.carryover.documents).insert(stage.address().clone(), sends);
    } else if matches!(mode, Mode::Preview) {
        policy::preview(stage, &mut held.planned).await?;
    }
    let Planned {
        plan,
        value,
        ticket,
        ..
    } = &held.planned;
    result.pending = plan.action.is_pending();
    result.value = value.clone();
    result.plan = Some(plan.clone());
    // A destroy's preview lists all of its rounds at once, so its ticket is not the first one's.
    let can_be_applied = (ticket.is_some() && stage.goal == Goal::Apply) || !result.pending;
    if can_be_applied && stage.upstream.pending.is_empty() && stage.can_use_an_earlier_plan() {
        result.carryover.plans.insert(stage.address().clone(), held);
    }
    Ok(())
}

/// A job's first plan: an earlier one that still holds, or else a new one.
pub(super) async fn first(
    stage: &StageRun,
    step: Step,
    earlier: EarlierPlans,
    result: &mut JobResult,
) -> Result<HeldPlan, Failure> {
    let speculative = earlier.speculated.finish(stage).await;
    let still_holds = |held: &HeldPlan| {
        held.goal == stage.goal
            && held.arguments == stage.config.arguments
            && stage.upstream.pending.is_empty()
            && held.is_fresh()
    };
    if let Some(previewed) = earlier.previewed.filter(still_holds) {
        return Ok(previewed);
    }
    if let Some(held) = speculative {
        let planned = check(stage, Ok(held.planned), held.driver.occupant()).await?;
        return Ok(HeldPlan { planned, ..held });
    }
    let mut driver = stage.driver(step);
    let inventory = fingerprint::inventory(stage).await;
    let skipped = fingerprint::skip_if_unchanged(stage, &mut driver, inventory.as_ref()).await?;
    result.carryover.skipped_a_stage |= skipped.is_some();
    let planned = match skipped {
        Some(skipped) => check(stage, Ok(skipped), driver.occupant()).await?,
        None => next(stage, &mut driver).await?,
    };
    Ok(HeldPlan {
        arguments: stage.config.arguments.clone(),
        goal: stage.goal,
        driver,
        planned,
        at: Instant::now(),
        inventory,
    })
}

/// A new plan, checked.
pub(super) async fn next(stage: &StageRun, driver: &mut Handle) -> Result<Planned<()>, Failure> {
    let planned = driver.plan(stage.goal).await;
    check(stage, planned, driver.occupant()).await
}

/// Holds a driver's plan against the rest of the run, and adds what the run knows.
pub(super) async fn check(
    stage: &StageRun,
    planned: Result<Planned<()>, Failure>,
    found: Option<Occupant>,
) -> Result<Planned<()>, Failure> {
    let (run, waits) = (&stage.run, !stage.situation.waits_for.is_empty());
    let mut planned = match planned {
        Err(failure) if failure.kind == FailureKind::Unreachable && waits => {
            deferred_by(stage, &failure)
        }
        Err(failure) if stage.goal == Goal::Destroy && went_with_its_server(stage, &failure) => {
            blank(stage, StageAction::None)
        }
        planned => planned?,
    };
    if stage.goal == Goal::Destroy && planned.plan.action.is_pending() {
        if planned.ticket.is_some() || waits {
            check_prevent_destroy(stage)?;
        } else if stage.upstream.absent
            && stage.record().is_none()
            && planned.plan.changes.is_empty()
        {
            planned = blank(stage, StageAction::None);
        } else {
            return Err(cannot_go_on(stage, &planned.plan));
        }
    }
    place::check(stage, &mut planned, found.as_ref()).await?;
    stage.step.secrets().add_value(&planned.value);
    let plan = &mut planned.plan;
    plan.resolved
        .extend(planned.place.clone().unwrap_or_default());
    plan.depends_on = run.depends_on(stage.node);
    plan.notes.extend(early_reads(stage));
    plan.notes.extend(run.graph().states_read_early(stage.node).map(|keeper| {
        format!("it reads the state of {keeper}, which waits for it: a change there shows only in the next plan")
    }));
    plan.facts.coverage = stage.traits().coverage;
    plan.facts.root.clone_from(&run.shared.root);
    plan.facts.tunnels.clone_from(&stage.situation.tunnels);
    Ok(planned)
}

/// A server that does not answer proves nothing. But a stage cannot outlive what it was built on,
/// and the ledger has no record of this one.
pub(super) fn went_with_its_server(stage: &StageRun, failure: &Failure) -> bool {
    failure.kind == FailureKind::Unreachable && stage.upstream.absent && stage.record().is_none()
}

/// The failure for a plan that has changes, none of which can be applied.
pub(super) fn cannot_go_on(stage: &StageRun, plan: &StagePlan) -> Failure {
    let (address, graph) = (stage.address(), stage.run.graph());
    let gained_keys = address.key.is_none()
        && graph.declares_a_stage(stage.node)
        && graph.block(stage.node).has_for_each();
    let (verb, help) = match stage.goal {
        Goal::Apply => ("applied", "apply the stages that it reads from first, or add --with-dependencies".to_owned()),
        Goal::Destroy if gained_keys => (
            "destroyed",
            "it was applied before its block had `for_each`: give it one of the keys with a `moved` block, or destroy it first".to_owned(),
        ),
        Goal::Destroy => (
            "destroyed",
            format!("restore what its arguments come from or, if its server is gone, give it up with `{}`", stage.situation.forget_command),
        ),
    };
    let mut lines = plan.notes.clone();
    let unknown = stage.config.arguments.unknown_paths();
    lines.extend((!unknown.is_empty()).then(|| format!("not known: {}", unknown.join(", "))));
    let error = stage.error(format!(
        "{address} cannot be {verb}, as a value that it needs is not known"
    ));
    let mut diagnostics = Diagnostics::from(error.with_detail(lines.join("\n")).with_help(help));
    diagnostics.extend(stage.upstream.reasons());
    diagnostics.into()
}

fn blank(stage: &StageRun, action: StageAction) -> Planned<()> {
    Planned {
        plan: StagePlan::new(stage.address().clone(), action),
        value: Value::unknown(),
        place: None,
        ticket: None,
        sends: Default::default(),
    }
}

fn deferred_by(stage: &StageRun, failure: &Failure) -> Planned<()> {
    let mut planned = blank(stage, StageAction::Deferred);
    planned.plan.deferred.push(Deferred {
        address: stage.address().to_string(),
        waits_for: stage.situation.waits_for.clone(),
    });
    let why = failure.diagnostics.first();
    (planned.plan.notes).extend(why.map(|why| format!("cannot be planned yet: {why}")));
    planned
}

fn check_prevent_destroy(stage: &StageRun) -> Result<(), Failure> {
    if let Some(guard) = &stage.run.analysis.outer_guards.prevent_destroy {
        return Err(guard.clone().into());
    }
    let is_removed = stage.run.graph().removes_a_stage(stage.node);
    let help = if is_removed && stage.record().is_some_and(|record| record.prevent_destroy) {
        "put its block back with `prevent_destroy = false`, apply, and then remove it"
    } else if stage.config.prevent_destroy {
        "set `prevent_destroy = false`, or leave the stage out with --only"
    } else {
        return Ok(());
    };
    let message = format!(
        "{} would be destroyed, but has `prevent_destroy` set",
        stage.address()
    );
    Err(stage.error(message).with_help(help).into())
}

/// A note for each thing that is read from this part of the stage.
fn early_reads(stage: &StageRun) -> impl Iterator<Item = String> {
    let reads = stage.run.graph()[stage.node].early.iter().flatten();
    reads.map(|(export, readers)| {
        let readers: Vec<String> = readers.iter().map(ToString::to_string).collect();
        let what = match export {
            Export::Output(name) => format!("outputs.{name}"),
            Export::Resource(address) => format!("resources[{address:?}]"),
        };
        format!(
            "{what} is read early by {}, before the rest of this stage is applied",
            readers.join(" and ")
        )
    })
}

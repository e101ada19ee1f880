//! A stage acts only in its own place, and is not built again because that place has moved.

use std::collections::BTreeSet;

use stack_hcl_parse::stack::{Block, BlockAddress, Purpose};
use stack_hcl_parse::syntax::Diagnostic;

use super::instance::StageRun;
use super::rival;
use crate::failure::Failure;
use crate::kinds;
use crate::kinds::driver::{Occupant, Planned};
use crate::kinds::place::describe_place;
use crate::ledger::{Place, Record};
use crate::plan::{Goal, StageAction, StagePlan};

/// `found` is what the driver saw in the planned place.
pub(super) async fn check(
    stage: &StageRun,
    planned: &mut Planned<()>,
    found: Option<&Occupant>,
) -> Result<(), Failure> {
    let Some(place) = planned.place.clone() else {
        return Ok(());
    };
    let record = stage.record().unwrap_or_default();
    let recorded = record.place.as_ref().filter(|_| !follows_the_shell(stage));
    if let Some(rival) = rival::find(stage, &place, found).await? {
        if stage.goal == Goal::Apply || recorded.is_some() || record.place.as_ref() == Some(&place)
        {
            return Err(rival.refusal.at(&stage.config.span, "").into());
        }
        planned.ticket = None;
        planned.plan = StagePlan::new(stage.address().clone(), StageAction::None);
        let note = format!("what is in its place belongs to {}, and stays", rival.name);
        warn(stage, note, &mut planned.plan);
        return Ok(());
    }
    let Some(recorded) = recorded else {
        return Ok(());
    };
    let identities = record.identity.as_ref().zip(found.map(|it| &it.identity));
    let is_other_server = identities.is_some_and(|(then, now)| then.is_on_another_server(now));
    if !is_other_server && (*recorded == place || found.is_some_and(|it| it.is_where_recorded)) {
        return Ok(check_not_lost(stage, &record, &place, &mut planned.plan)?);
    }

    let (keeps_a_state, migrates) = (stage.traits().keeps_a_state, stage.situation.migrate_state);
    let is_stale = !migrates
        && kinds::of(&stage.config)
            .abandoned_places(&stage.step)
            .contains(&place);
    let is_another_thing = found.is_some() && !identities.is_some_and(|(then, now)| then.is(now));
    // A state may get a new lineage when it is moved by hand. A release or job cannot be moved.
    let is_a_namesake = is_another_thing && identities.is_some() && !keeps_a_state;
    let only_the_server = (stage.traits().place_keys).differ_only_in_server(recorded, &place);
    let may_move = match (stage.goal, planned.plan.action) {
        // It was moved by hand, and is all there.
        (Goal::Apply, StageAction::None) => true,
        _ if finds_nothing(stage, &planned.plan) => {
            only_the_server && server_may_be_new(stage, &record)
        }
        _ => (only_the_server && !is_another_thing) || (migrates && keeps_a_state),
    };
    if may_move && !is_stale && !is_a_namesake {
        return Ok(());
    }
    let now = match *recorded == place {
        true => "that address now leads to another cluster".to_owned(),
        false => format!("it would now use {}", describe_place(&place)),
    };
    let forget = &stage.situation.forget_command;
    let help = if is_stale {
        "its state was moved away from there, and what is left is a stale copy: bring this checkout up to date".to_owned()
    } else if is_another_thing {
        format!(
            "what is there is not what it built: point it at its own place again or, to adopt what is there instead, run `{forget}` first"
        )
    } else if keeps_a_state {
        "move its state with `stack apply --migrate-state`, or set the arguments that keep it where it is".to_owned()
    } else {
        format!(
            "set the arguments that keep it where it is, or destroy it there first; if that server is gone, run `{forget}`"
        )
    };
    let error = stage.error(format!(
        "{} would move away from what it built",
        stage.address()
    ));
    let detail = format!("it was applied to {}\n{now}", describe_place(recorded));
    Err(error.with_detail(detail).with_help(help).into())
}

/// A passthrough stage acts on whichever workspace and backend its folder has selected, as the plain tool does.
fn follows_the_shell(stage: &StageRun) -> bool {
    let run = &stage.run;
    run.analysis
        .stack()
        .passes_through_to(&stage.address().block())
        && run.shared.environment == "default"
}

/// Whether the plan is that of an empty place.
fn finds_nothing(stage: &StageRun, plan: &StagePlan) -> bool {
    matches!(
        (stage.goal, plan.action),
        (Goal::Apply, StageAction::Create) | (Goal::Destroy, StageAction::None)
    )
}

/// Objects if the ledger says that something was built, and the state has nothing.
fn check_not_lost(
    stage: &StageRun,
    record: &Record,
    place: &Place,
    plan: &mut StagePlan,
) -> Result<(), Diagnostic> {
    let has_begun = stage.is_interleaved() || stage.rounds > 0;
    if !stage.traits().keeps_a_state
        || !finds_nothing(stage, plan)
        || has_begun
        || record.seconds.is_none()
    {
        return Ok(());
    }
    // A destroy by hand leaves the file, so one that is missing is in another clone.
    let file = stage.traits().place_keys.file_of(place);
    let missing = file.filter(|file| !stage.run.shared.root.join(file).exists());
    let shared = (stage.run.analysis.stack()).ledger_of(&stage.run.shared.environment);
    if let Some(file) = missing.filter(|_| shared.is_some()) {
        let error = stage.error(format!(
            "{} was applied, but its state {file} is not in this checkout",
            stage.address()
        ));
        return Err(error.with_help(format!(
            "where the state is, add a `backend` and run `stack apply --migrate-state`; if it is lost, give the stage up with `{}`",
            stage.situation.forget_command
        )));
    }
    let note = "the ledger says that it was applied, but its state is empty: unless it was destroyed by hand, check the credentials and the backend";
    warn(stage, note.to_owned(), plan);
    Ok(())
}

fn warn(stage: &StageRun, note: String, plan: &mut StagePlan) {
    match stage.situation.preview {
        true => plan.notes.push(note),
        false => stage.step.notice(Diagnostic::warning(note)),
    }
}

/// Whether a stage that says where the server is has changed since this one was applied.
fn server_may_be_new(stage: &StageRun, record: &Record) -> bool {
    let (sources, records) = (sources_of_the_server(stage), stage.run.records.all());
    let newer = records
        .iter()
        .filter(|(_, other)| other.applied_at > record.applied_at);
    let mut changed = (stage.upstream.pending.iter()).chain(newer.map(|(other, _)| other));
    changed.any(|other| sources.contains(&other.block()))
}

/// The blocks that the connection is made from, as far back as the nearest stages.
fn sources_of_the_server(stage: &StageRun) -> BTreeSet<&BlockAddress> {
    let (stack, block) = (
        stage.run.analysis.stack(),
        stage.run.graph().block(stage.node),
    );
    let references = block.references().iter();
    let mut open: Vec<_> = references
        .filter(|it| it.purpose() == Purpose::Server)
        .collect();
    let mut sources = BTreeSet::new();
    while let Some(reference) = open.pop() {
        if sources.insert(&reference.target) && !matches!(reference.target, BlockAddress::Stage(..))
        {
            open.extend(
                stack
                    .block(&reference.target)
                    .into_iter()
                    .flat_map(Block::references),
            );
        }
    }
    sources
}

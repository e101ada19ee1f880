//! A place has one owner: a stack, an environment and a stage. This finds anyone else who has it.

use std::path::{Path, PathBuf};

use stack_hcl_parse::stack::StageAddress;
use stack_hcl_parse::syntax::Diagnostic;

use super::instance::StageRun;
use crate::failure::Failure;
use crate::kinds::driver::{Occupant, Owner};
use crate::kinds::place::describe_place;
use crate::ledger::{Identity, Neighbour, Place, Record};
use crate::plan::Goal;
use crate::run::context::run::Run;
use crate::sources::{self, Use};
use crate::system::folders::file_name;
use crate::system::git::WorkTree;

/// Someone else who has what is in a stage's place.
pub(super) struct Rival {
    /// Such as "helm.app in the environment `prod`".
    pub name: String,
    pub refusal: Diagnostic,
}

/// If there is none, the place is claimed for the stage.
pub(super) async fn find(
    stage: &StageRun,
    place: &Place,
    found: Option<&Occupant>,
) -> Result<Option<Rival>, Failure> {
    if let Some(other) = other_stage(stage, place, found.map(|it| &it.identity)) {
        let message = format!(
            "{} and {other} would share {}",
            stage.address(),
            describe_place(place)
        );
        let mut help = "give one of them its own `workspace`, backend key, `release`, `namespace` or job name; if one was renamed to the other, say so in a `moved` block".to_owned();
        let theirs = stage.run.records.get(&other);
        if theirs.is_some_and(|it| (stage.traits().place_keys.may_delete)(&it).is_some()) {
            help += &format!(
                "; if {other} no longer declares it, hand it over as it is: run `{}`, and then apply both",
                stage.run.forget_command(&other)
            );
        }
        let refusal = Diagnostic::error(message).with_help(help);
        return Ok(Some(Rival {
            name: other.to_string(),
            refusal,
        }));
    }
    // A record does not vouch for what its place has gained since.
    let keys = &stage.traits().place_keys;
    let has_grown =
        |then: &Place| !keys.lists.is_empty() && !keys.differ_only_in_server(then, place);
    let record = stage
        .record()
        .filter(|it| !it.place.as_ref().is_some_and(has_grown));
    let recorded = record.and_then(|record| record.identity);
    match found.filter(|found| recorded.is_none_or(|it| !it.is(&found.identity))) {
        Some(found) => elsewhere(stage, place, found).await,
        None => Ok(None),
    }
}

/// Whether two places hold one thing, perhaps under two names of its server.
fn is_one_thing(
    stage: &StageRun,
    one: (&Place, Option<&Identity>),
    other: (&Place, Option<&Identity>),
) -> bool {
    one.1.zip(other.1).is_some_and(|(one, other)| one.is(other))
        && stage.traits().place_keys.may_be_one(one.0, other.0)
}

/// A stage that is on its way out claims nothing, but must not take a live one's place with it.
fn other_stage(
    stage: &StageRun,
    place: &Place,
    identity: Option<&Identity>,
) -> Option<StageAddress> {
    let is_let_go = |other: &StageAddress| {
        stage.goal == Goal::Apply
            && stage.block_of(other).and_then(|it| it.removal_destroys()) == Some(false)
    };
    let has_it = |other: &StageAddress, its_place: &Place, its: &Option<Identity>| {
        other != stage.address()
            && (stage.traits().place_keys.overlap(its_place, place)
                || is_one_thing(stage, (place, identity), (its_place, its.as_ref())))
    };
    let records = stage.run.records.all();
    let recorded = records.iter().find(|(other, record)| {
        let deletable = (stage.traits().place_keys.may_delete)(record);
        let mut places = record.place.iter().chain(&deletable);
        places.any(|its_place| has_it(other, its_place, &record.identity)) && !is_let_go(other)
    });
    let mut claims = stage.run.claims.lock();
    let claimed =
        || (claims.iter()).find(|(other, (its_place, its))| has_it(other, its_place, its));
    let other = (recorded.map(|(other, _)| other))
        .or_else(|| Some(claimed()?.0))
        .cloned();
    if other.is_none() && stage.goal == Goal::Apply {
        claims.insert(stage.address().clone(), (place.clone(), identity.cloned()));
    }
    other
}

/// Asks the ledgers of the other environments and stacks, and then the thing itself.
async fn elsewhere(
    stage: &StageRun,
    place: &Place,
    found: &Occupant,
) -> Result<Option<Rival>, Failure> {
    let run = &stage.run;
    let (shared, stack) = (&run.shared, run.analysis.stack());
    let read = || {
        (shared.ledger).neighbours(
            (stack, &shared.environment),
            neighbourhood(run),
            &shared.host,
        )
    };
    let neighbours = run.claims.neighbours.get_or_try_init(read).await?;
    let has_own_record = stage.situation.recorded.as_ref() == Some(place);
    let mut marked_owner =
        (found.owner.as_ref()).filter(|owner| is_another(run, owner, has_own_record));
    for neighbour in &neighbours.readable {
        let environment = neighbour.environment_in(stack);
        let is_reachable = can_be_run(run, neighbour, environment);
        // A stack file that was renamed takes along what it had in the same environment.
        let has_passed_to_us = has_own_record || environment == run.shared.environment;
        if is_superseded(run, neighbour, &neighbours.readable) || !is_reachable && has_passed_to_us
        {
            continue;
        }
        let mut records = neighbour.records.iter();
        if let Some((other, _)) =
            records.find(|(_, record)| has_the_place(stage, place, found, neighbour, record))
        {
            let mut name = format!("{other} in the environment `{environment}`");
            let mut handover = match is_reachable {
                true => format!(
                    "run `{}`",
                    forget_command(run, neighbour, environment, other)
                ),
                false => {
                    name += ", which no stack file here declares any more";
                    format!(
                        "rename its ledger {} to {}, or delete it if that name is taken",
                        neighbour.location,
                        run.shared.ledger.location()
                    )
                }
            };
            if let Some(stack) = &neighbour.stack {
                name += &format!(" of the stack `{stack}`");
                handover += &format!(
                    " in that stack or, if it is gone, delete {}",
                    neighbour.location
                );
            }
            if let Some(owner) = marked_owner {
                handover += &format!(", and then `{}`", owner.release_command);
            }
            return Ok(Some(belongs_to(stage, name, place, &handover)));
        }
        // Its owner's ledger no longer has it, so it was given up.
        let stack = neighbour.stack.as_deref().unwrap_or(&run.shared.stack_name);
        marked_owner = marked_owner.filter(|owner| {
            owner.environment != environment
                || (owner.stack.as_deref()).is_some_and(|it| file_name(it) != file_name(stack))
        });
    }
    if let Some(owner) = marked_owner {
        let stack = owner
            .stack
            .as_ref()
            .map(|name| format!(" of the stack `{name}`"));
        let name = format!(
            "the environment `{}`{}",
            owner.environment,
            stack.unwrap_or_default()
        );
        let handover = format!("forget it there, and run `{}`", owner.release_command);
        return Ok(Some(belongs_to(stage, name, place, &handover)));
    }
    if !neighbours.denied.is_empty() && !has_own_record {
        stage.step.notice(Diagnostic::warning(format!(
            "whether another environment has this stage's place is not known: the credentials may not read {}",
            neighbours.denied.join(", ")
        )));
    }
    Ok(found.objection.clone().map(|refusal| Rival {
        name: format!("someone else ({})", refusal.message()),
        refusal,
    }))
}

/// Whether `record`, from the ledger `neighbour`, is of what the stage `found` in `place`.
fn has_the_place(
    stage: &StageRun,
    place: &Place,
    found: &Occupant,
    neighbour: &Neighbour,
    record: &Record,
) -> bool {
    let Some(its_place) = &record.place else {
        return false;
    };
    let (keys, root) = (&stage.traits().place_keys, &stage.run.shared.root);
    // A stack of this checkout is named by its folder.
    let its_root = root.join(neighbour.stack.as_deref().unwrap_or("."));
    let is_our_file =
        (keys.file_of(place).zip(keys.file_of(its_place))).is_some_and(|(ours, its)| {
            sources::real(&root.join(ours)) == sources::real(&its_root.join(its))
                && its_root.is_dir()
        });
    if is_our_file
        || is_one_thing(
            stage,
            (place, Some(&found.identity)),
            (its_place, record.identity.as_ref()),
        )
    {
        return true;
    }
    let has_own_record = stage.situation.recorded.as_ref() == Some(place);
    let names_its_server = keys.names_its_server(place);
    keys.overlap(its_place, place)
        && match &record.identity {
            // What was made again by hand in its place is still its own, unless that is elsewhere.
            Some(its)
                if has_own_record
                    || its.is_on_another_server(&found.identity)
                    || !names_its_server =>
            {
                false
            }
            // A local state's path starts from its own stack's folder.
            _ if neighbour.stack.is_some() => names_its_server && keys.file_of(place).is_none(),
            _ => names_its_server || !has_own_record,
        }
}

/// The folder in which other stacks may deploy what this one does: the checkout or, outside git,
/// the smallest that holds all the stack's code.
fn neighbourhood(run: &Run) -> Option<PathBuf> {
    let stack = run.analysis.stack();
    // A module's folder may well be a part of another stack.
    if stack.is_implicit() {
        return None;
    }
    if let Some(checkout) = WorkTree::around(stack.root()) {
        return Some(checkout.top().to_owned());
    }
    let sources = sources::of_stack(&run.analysis, crate::kinds::add_sources);
    let code = sources
        .files
        .iter()
        .filter(|(_, usage)| **usage >= Use::Given);
    let holds_all = |dir: &&Path| code.clone().all(|(file, _)| file.starts_with(dir));
    stack
        .root()
        .ancestors()
        .take(3)
        .find(holds_all)
        .map(Path::to_owned)
}

fn is_of_our_file(run: &Run, neighbour: &Neighbour) -> bool {
    let file = neighbour.file.as_deref();
    neighbour.stack.is_none() && file.is_none_or(|file| Some(file) == run.stack_file())
}

/// False once its environment or its stack file is gone. What it has recorded is still its own.
fn can_be_run(run: &Run, neighbour: &Neighbour, environment: &str) -> bool {
    let stack = run.analysis.stack();
    match &neighbour.file {
        _ if is_of_our_file(run, neighbour) => stack.takes_environment(environment),
        Some(file) if neighbour.stack.is_none() => stack.root().join(file).is_file(),
        _ => true,
    }
}

/// Whether it is a local ledger that a shared one has taken over from.
fn is_superseded(run: &Run, neighbour: &Neighbour, all: &[Neighbour]) -> bool {
    let is_its_successor = |other: &Neighbour| {
        other.stack.is_none() && other.file.is_none() && other.environment == neighbour.environment
    };
    neighbour.file.is_some()
        && is_of_our_file(run, neighbour)
        && (neighbour.is_of(run.analysis.stack(), &run.shared.environment)
            || all.iter().any(is_its_successor))
}

fn forget_command(run: &Run, owner: &Neighbour, environment: &str, stage: &StageAddress) -> String {
    match is_of_our_file(run, owner) {
        true => run.forget_command_in(
            run.stack_file(),
            environment,
            &run.records.current_name(stage),
        ),
        false => run.forget_command_in(owner.file.as_deref(), environment, stage),
    }
}

/// An environment that the stack no longer declares has let go only of what this one has recorded.
fn is_another(run: &Run, owner: &Owner, has_own_record: bool) -> bool {
    let stack = run.analysis.stack();
    match owner.stack.as_deref().zip(stack.declared_name()) {
        Some((theirs, ours)) if theirs != ours => true,
        _ => {
            owner.environment != run.shared.environment
                && (stack.takes_environment(&owner.environment) || !has_own_record)
        }
    }
}

fn belongs_to(stage: &StageRun, name: String, place: &Place, handover: &str) -> Rival {
    let refusal = Diagnostic::error(format!("{} would take what belongs to {name}", stage.address()))
        .with_detail(describe_place(place))
        .with_help(format!("choose that environment, or give each its own place, as with `stack.environment` in a name; to hand it over as it is, {handover}"));
    Rival { name, refusal }
}

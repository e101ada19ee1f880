//! A state, release or job has one owner: a stack, an environment and a stage.

use std::path::{Path, PathBuf};

use stack_hcl_parse::stack::{STACK_FILE, StageAddress};
use stack_hcl_parse::syntax::Diagnostic;

use super::Run;
use super::place::{differs_only_in_server, names_its_server};
use super::select::pattern_for;
use super::stage::StageWork;
use crate::failure::Failure;
use crate::kinds::terraform::rounds::shell_word;
use crate::kinds::{Occupant, Owner, describe_place};
use crate::ledger::{Identity, Ledger, Neighbour, Place, Record};
use crate::plan::Goal;
use crate::sources::{self, Use};
use crate::system::folders::file_name;
use crate::system::git::WorkTree;
use crate::system::sync::locked;

/// Someone else who has what is in a stage's place.
pub(super) struct Rival {
    /// Such as `helm.app in the environment `prod``.
    pub name: String,
    pub refusal: Diagnostic,
}

impl Run {
    pub(super) fn forget_command(&self, stage: &StageAddress) -> String {
        let file = self.analysis.context.stack().files().first();
        let file = file.and_then(|file| file.path().file_name()?.to_str());
        self.forget_command_in(file, self.analysis.context.environment(), stage)
    }

    fn forget_command_in(
        &self,
        stack_file: Option<&str>,
        environment: &str,
        stage: &StageAddress,
    ) -> String {
        let file = stack_file.filter(|file| *file != STACK_FILE);
        let file = file.map(|file| format!(" -f {}", shell_word(file)));
        let must_be_named =
            environment != "default" || self.analysis.context.env("STACK_ENV").is_some();
        let environment = must_be_named.then(|| format!(" -e {environment}"));
        let (file, environment) = (file.unwrap_or_default(), environment.unwrap_or_default());
        let stage = shell_word(&pattern_for(stage));
        format!("stack destroy{file}{environment} --only {stage} --forget {stage}")
    }

    /// The folder in which other stacks may deploy what this one does: the checkout or, outside
    /// git, the smallest that holds all the stack's code.
    fn neighbourhood(&self) -> Option<PathBuf> {
        let stack = self.analysis.context.stack();
        // A module's folder may well be a part of another stack.
        if stack.is_implicit() {
            return None;
        }
        WorkTree::around(stack.root())
            .map(|it| it.top().to_owned())
            .or_else(|| {
                let sources = sources::of_stack(&self.analysis);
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
            })
    }

    /// The stack file and the environment of a ledger beside ours. `None` if no run can use it any more.
    fn whose_is(&self, neighbour: &Neighbour) -> Option<(Option<String>, String)> {
        let stack = self.analysis.context.stack();
        // A name that is not plain is stored with a digest after it.
        let name = neighbour.name.split('+').next().unwrap_or_default();
        let mut declared = stack.environments().iter().map(|it| it.pattern());
        let declared =
            declared.find(|it| file_name(&Ledger::name_for(stack, it)) == neighbour.name);
        let own_file = stack.files().first()?.path().file_name()?.to_str()?;
        if neighbour.stack.is_some() {
            return Some((None, name.to_owned()));
        }
        let mut splits = name
            .match_indices('.')
            .filter_map(|(at, _)| Some((name.get(..at)?, name.get(at + 1..)?)));
        let of_a_file =
            splits.find(|(file, _)| stack.ledger().is_none() && stack.root().join(file).is_file());
        let usual_file = if stack.ledger().is_some() {
            own_file
        } else {
            STACK_FILE
        };
        let (file, environment) = of_a_file.unwrap_or((usual_file, name));
        let environment = declared.unwrap_or(environment);
        let is_in_use = match file == own_file {
            true => stack.takes_environment(environment),
            false => stack.root().join(file).is_file(),
        };
        is_in_use.then(|| (Some(file.to_owned()), environment.to_owned()))
    }
}

/// Whether two sightings are of one thing, perhaps under two names of its server.
fn is_one_thing(one: (&Place, Option<&Identity>), other: (&Place, Option<&Identity>)) -> bool {
    let without_region = |place: &Place| {
        let mut place = place.clone();
        place.remove("region");
        place
    };
    one.1.zip(other.1).is_some_and(|(one, other)| one.is(other))
        && differs_only_in_server(&without_region(one.0), &without_region(other.0))
}

impl StageWork {
    pub(super) async fn rival(
        &self,
        place: &Place,
        found: Option<&Occupant>,
    ) -> Result<Option<Rival>, Failure> {
        let rival = match self.other_stage(place, found.map(|it| &it.identity)) {
            Some(other) => Some(self.shared_with(&other, place)),
            None => {
                let recorded = self
                    .run
                    .record(&self.config.address)
                    .and_then(|it| it.identity);
                match found.filter(|found| recorded.is_none_or(|it| !it.is(&found.identity))) {
                    Some(found) => self.rival_elsewhere(place, found).await?,
                    None => None,
                }
            }
        };
        Ok(rival)
    }

    /// A stage that is on its way out claims nothing, but must not take a live one's place with it.
    fn other_stage(&self, place: &Place, identity: Option<&Identity>) -> Option<StageAddress> {
        let address = &self.config.address;
        let is_let_go = |stage: &StageAddress| {
            self.goal == Goal::Apply
                && self.block_of(stage).and_then(|it| it.removal_destroys()) == Some(false)
        };
        let has_it = |stage: &StageAddress, other: &Place, its: &Option<Identity>| {
            stage != address
                && (other == place || is_one_thing((place, identity), (other, its.as_ref())))
        };
        let records = self.run.records();
        let recorded = records.iter().find(|(stage, record)| {
            (record.place.as_ref()).is_some_and(|other| has_it(stage, other, &record.identity))
                && !is_let_go(stage)
        });
        let mut claims = locked(&self.run.claims);
        let claimed = || {
            claims
                .iter()
                .find(|(stage, (other, its))| has_it(stage, other, its))
        };
        let other = recorded
            .map(|(stage, _)| stage)
            .or_else(|| Some(claimed()?.0))
            .cloned();
        if other.is_none() && self.goal == Goal::Apply {
            claims.insert(address.clone(), (place.clone(), identity.cloned()));
        }
        other
    }

    fn shared_with(&self, other: &StageAddress, place: &Place) -> Rival {
        let message = format!(
            "{} and {other} would share {}",
            self.config.address,
            describe_place(place)
        );
        let refusal = Diagnostic::error(message).with_help(
            "give one of them its own `workspace`, backend key, `release`, `namespace` or job name; if one was renamed to the other, say so in a `moved` block",
        );
        Rival {
            name: other.to_string(),
            refusal,
        }
    }

    /// Asks the ledgers of the other environments and stacks, and then the thing itself.
    async fn rival_elsewhere(
        &self,
        place: &Place,
        found: &Occupant,
    ) -> Result<Option<Rival>, Failure> {
        let run = &self.run;
        let neighbours = run
            .neighbours
            .get_or_try_init(|| run.shared.ledger.neighbours(run.neighbourhood()))
            .await?;
        let has_own_record = self.situation.recorded.as_ref() == Some(place);
        let mut marked_owner = found.owner.as_ref().filter(|owner| self.is_another(owner));
        for neighbour in &neighbours.readable {
            let Some((file, environment)) = run.whose_is(neighbour) else {
                continue;
            };
            // A stack of this checkout is named by its folder.
            let its_root = run
                .shared
                .root
                .join(neighbour.stack.as_deref().unwrap_or("."));
            let is_our_file = |other: &Place| {
                let files = place.get("state").zip(other.get("state"));
                files.is_some_and(|(ours, its)| {
                    sources::real(&run.shared.root.join(ours)) == sources::real(&its_root.join(its))
                }) && its_root.is_dir()
            };
            let has_it = |record: &Record| match (&record.place, &record.identity) {
                (None, _) => false,
                (Some(other), _) if is_our_file(other) => true,
                (Some(other), Some(its))
                    if is_one_thing((place, Some(&found.identity)), (other, Some(its))) =>
                {
                    true
                }
                // What was made again by hand in its place is still its own, unless that is elsewhere.
                (Some(_), Some(its))
                    if has_own_record
                        || its.is_on_another_server(&found.identity)
                        || !names_its_server(place) =>
                {
                    false
                }
                // A local state's path starts from its own stack's folder.
                (Some(other), _) if neighbour.stack.is_some() => {
                    other == place && names_its_server(place) && !place.contains_key("state")
                }
                (Some(other), _) => other == place && (names_its_server(place) || !has_own_record),
            };
            if let Some((stage, _)) = neighbour.records.iter().find(|(_, record)| has_it(record)) {
                let forget = run.forget_command_in(file.as_deref(), &environment, stage);
                let (name, handover) = match &neighbour.stack {
                    None => (
                        format!("{stage} in the environment `{environment}`"),
                        format!("run `{forget}`"),
                    ),
                    Some(stack) => (
                        format!(
                            "{stage} in the environment `{environment}` of the stack `{stack}`"
                        ),
                        format!(
                            "run `{forget}` in that stack or, if it is gone, delete {}",
                            neighbour.location
                        ),
                    ),
                };
                let unmark =
                    marked_owner.map(|owner| format!(", and then `{}`", owner.release_command));
                return Ok(Some(self.belongs_to(
                    name,
                    place,
                    &(handover + &unmark.unwrap_or_default()),
                )));
            }
            // Its owner's ledger no longer has it, so it was given up.
            let stack = neighbour.stack.as_deref().unwrap_or(&run.shared.stack_name);
            marked_owner = marked_owner.filter(|owner| {
                owner.environment != environment
                    || owner
                        .stack
                        .as_deref()
                        .is_some_and(|it| file_name(it) != file_name(stack))
            });
        }
        if let Some(Owner {
            stack,
            environment,
            release_command,
        }) = marked_owner
        {
            let stack = stack
                .as_ref()
                .map(|name| format!(" of the stack `{name}`"))
                .unwrap_or_default();
            let name = format!("the environment `{environment}`{stack}");
            return Ok(Some(self.belongs_to(
                name,
                place,
                &format!("forget it there, and run `{release_command}`"),
            )));
        }
        if !neighbours.denied.is_empty() && !has_own_record {
            let message = format!(
                "whether another environment has this stage's place is not known: the credentials may not read {}",
                neighbours.denied.join(", ")
            );
            self.step.notice(Diagnostic::warning(message));
        }
        let objection = found.objection.clone();
        Ok(objection.map(|refusal| Rival {
            name: format!("someone else ({})", refusal.message()),
            refusal,
        }))
    }

    /// An environment that the stack no longer takes owns nothing.
    fn is_another(&self, owner: &Owner) -> bool {
        let context = &self.run.analysis.context;
        match owner.stack.as_deref().zip(context.stack().declared_name()) {
            Some((theirs, ours)) if theirs != ours => true,
            _ => {
                owner.environment != context.environment()
                    && context.stack().takes_environment(&owner.environment)
            }
        }
    }

    fn belongs_to(&self, name: String, place: &Place, handover: &str) -> Rival {
        let refusal = Diagnostic::error(format!("{} would take what belongs to {name}", self.config.address))
            .with_detail(describe_place(place))
            .with_help(format!("choose that environment, or give each its own place, as with `stack.environment` in a name; to hand it over as it is, {handover}"));
        Rival { name, refusal }
    }
}

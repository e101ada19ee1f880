//! The guarantees, held against what each run did to the servers and left in the ledger.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use stack_hcl_parse::stack::StageAddress;

use super::harness::{Said, Transcript};
use super::model::{Id, Keys, Link, Model, Presence, Slip};
use crate::kinds::fake::{Thing, Write};
use crate::ledger::{Record, Records};
use crate::plan::{ChangeAction, FieldValue, Goal, StagePlan};

/// The error names the invariant that was broken.
pub(super) type Verdict = Result<(), String>;

pub(super) type Things = BTreeMap<String, Thing>;

macro_rules! ensure {
    ($holds:expr, $($message:tt)*) => {
        if !$holds {
            return Err(format!($($message)*));
        }
    };
}

/// What a run was asked to do.
#[derive(Clone, Debug)]
pub(super) struct Request {
    pub environment: &'static str,
    pub goal: Goal,
    pub selected: BTreeSet<Id>,
    /// What was approved before the run began. `None` approves everything.
    pub approved: Option<Vec<StagePlan>>,
}

#[derive(Clone, Debug, PartialEq)]
struct Owner {
    environment: &'static str,
    id: Id,
    key: Option<String>,
}

impl Owner {
    fn new(environment: &'static str, stage: &StageAddress) -> Self {
        Self {
            environment,
            id: Model::id_of(stage),
            key: stage.key.clone(),
        }
    }
}

#[derive(Default)]
pub(super) struct Invariants {
    /// Who built or adopted what is in each place, and has not given it up.
    owners: BTreeMap<String, Owner>,
    ledgers: BTreeMap<&'static str, Arc<Records>>,
}

impl Invariants {
    /// Whether an instance of `id` is built, and belongs to `environment`.
    pub(super) fn is_built(&self, id: Id, environment: &str) -> bool {
        (self.owners.values()).any(|owner| owner.id == id && owner.environment == environment)
    }

    /// Replays one run. `things` is what the servers have after it.
    pub(super) fn check_run(
        &mut self,
        model: &Model,
        request: &Request,
        writes: &[Write],
        transcript: Transcript,
        things: &Things,
    ) -> Verdict {
        let mut approved = request.approved.clone();
        let mut transcript = transcript.into_iter().peekable();
        for position in 0..=writes.len() {
            while let Some((_, said)) = transcript.next_if(|(before, _)| *before == position) {
                match said {
                    Said::Approved(plans) => {
                        approved.iter_mut().for_each(|it| it.extend(plans.clone()))
                    }
                    Said::Forgot(stage) => {
                        let forgotten = Owner::new(request.environment, &stage);
                        self.owners.retain(|_, owner| *owner != forgotten);
                    }
                }
            }
            let Some((write, later)) = writes[position..].split_first() else {
                break;
            };
            let writer = Owner::new(request.environment, &write.stage);
            ensure!(
                request.selected.contains(&writer.id),
                "nothing unapproved: {} is not selected",
                write.stage
            );
            approved
                .iter()
                .try_for_each(|plans| is_approved(write, plans))?;
            self.is_in_order(model, write, &writer, later)?;
            self.has_one_owner(model, write, &writer)?;
            is_no_loss(model, request, write, things)?;
            match write.empties {
                true => self.owners.remove(&write.place),
                false => self.owners.insert(write.place.clone(), writer),
            };
        }
        Ok(())
    }

    fn is_in_order(
        &self,
        model: &Model,
        write: &Write,
        writer: &Owner,
        later: &[Write],
    ) -> Verdict {
        let reads = |one: Id, other: Id| model.stages[one].links.contains_key(&other);
        for next in later.iter().filter(|next| next.goal == write.goal) {
            let other = Model::id_of(&next.stage);
            let is_early = match write.goal {
                Goal::Apply => reads(writer.id, other),
                // A dependent may outlive some of a stage's instances, but is not destroyed after the only one.
                Goal::Destroy => reads(other, writer.id) && writer.key.is_none(),
            };
            ensure!(
                !is_early,
                "order: {} came before {}",
                write.stage,
                next.stage
            );
        }
        if write.goal == Goal::Destroy
            && writer.key.is_none()
            && self.owners.contains_key(&write.place)
        {
            let mut standing = self
                .owners
                .values()
                .filter(|it| it.environment == writer.environment);
            let dependent = standing.find(|owner| reads(owner.id, writer.id));
            ensure!(
                dependent.is_none(),
                "order: {} was destroyed under {dependent:?}",
                write.stage
            );
        }
        Ok(())
    }

    fn has_one_owner(&self, model: &Model, write: &Write, writer: &Owner) -> Verdict {
        let is_a_stranger = model.stages[writer.id].slip == Some(Slip::RenamedWithoutMoved);
        let owner = self.owners.get(&write.place);
        ensure!(
            owner.is_none_or(|owner| owner == writer && !is_a_stranger),
            "one owner: {} changed {}, which belongs to {owner:?}",
            write.stage,
            write.place
        );
        let twin =
            (self.owners.iter()).find(|(place, owner)| *owner == writer && **place != write.place);
        ensure!(
            twin.is_none(),
            "nothing doubled: {} is in {} and in {twin:?}",
            write.stage,
            write.place
        );
        Ok(())
    }

    /// `records` is the ledger of `environment` after a run.
    pub(super) fn check_ledger(
        &mut self,
        environment: &'static str,
        records: Arc<Records>,
        things: &Things,
    ) -> Verdict {
        for (place, owner) in self
            .owners
            .iter()
            .filter(|(_, it)| it.environment == environment)
        {
            let is_its = |(stage, record): (&StageAddress, &Record)| {
                Owner::new(environment, stage) == *owner && place_of(record) == Some(place)
            };
            ensure!(
                records.iter().any(is_its),
                "nothing lost: the ledger has no record of {place}"
            );
        }
        self.ledgers.insert(environment, records);
        for (place, thing) in things {
            let ledgers = self.ledgers.iter();
            let records = ledgers.flat_map(|(environment, records)| {
                records.iter().map(move |it| (*environment, it))
            });
            let has_it = |record: &Record| {
                (record.identity.iter()).any(|it| it.marks == [thing.id.to_string()])
            };
            let claims: Vec<_> = records.filter(|(_, (_, record))| has_it(record)).collect();
            ensure!(
                claims.len() <= 1,
                "one owner: {place} is in two records: {claims:?}"
            );
            // An apply with no changes adopts what nobody owns.
            for (environment, (stage, _)) in claims {
                self.owners
                    .entry(place.clone())
                    .or_insert_with(|| Owner::new(environment, stage));
            }
        }
        Ok(())
    }

    /// Whether the other environment's ledger has a place that a stage of this one names too.
    pub(super) fn is_contested(&self, model: &Model, environment: &str) -> bool {
        let others = self
            .ledgers
            .iter()
            .filter(|(other, _)| **other != environment);
        let mut stages = others.flat_map(|(_, records)| records.keys());
        stages.any(|stage| model.stages[Model::id_of(stage)].shares_its_place)
    }

    /// After a whole apply has succeeded, the servers have what the stack file says and no more.
    pub(super) fn check_converged(
        &self,
        model: &Model,
        environment: &str,
        things: &Things,
    ) -> Verdict {
        let thing_of = |id: Id, key| things.get(&model.place(id, key, environment));
        let mut expected = BTreeSet::new();
        for (id, stage) in model
            .stages
            .iter()
            .enumerate()
            .filter(|(_, it)| it.presence == Presence::Live)
        {
            let mut resources = BTreeMap::from([("v".to_owned(), stage.v.to_string())]);
            resources.extend(
                stage
                    .has_two_rounds
                    .then(|| ("late".to_owned(), "1".to_owned())),
            );
            for (before, link) in &stage.links {
                if let Link::Token(prefix) = link {
                    let token = thing_of(*before, None).and_then(Thing::token);
                    resources.insert(format!("{prefix}{before}"), token.unwrap_or_default());
                }
            }
            for key in keys_of(model, id, environment, things) {
                let found = thing_of(id, key).map(|thing| &thing.resources);
                ensure!(
                    found == Some(&resources),
                    "convergence: {} {key:?} has {found:?}, not {resources:?}",
                    model.name(id)
                );
                expected.insert(model.place(id, key, environment));
            }
        }
        let is_left_over = |(place, owner): &(&String, &Owner)| {
            owner.environment == environment
                && !expected.contains(*place)
                && model.stages[owner.id].presence != Presence::Orphan
        };
        let left_over = self.owners.iter().find(is_left_over);
        ensure!(
            left_over.is_none(),
            "convergence: {left_over:?} is still there"
        );
        Ok(())
    }
}

fn place_of(record: &Record) -> Option<&String> {
    record.place.as_ref()?.get("name")
}

fn keys_of(model: &Model, id: Id, environment: &str, things: &Things) -> Vec<Option<&'static str>> {
    match &model.stages[id].keys {
        Keys::None => vec![None],
        Keys::Fixed(keys) => keys.iter().copied().map(Some).collect(),
        Keys::From(source) => {
            let keys = things
                .get(&model.place(*source, None, environment))
                .and_then(Thing::keys);
            keys.into_iter().flatten().copied().map(Some).collect()
        }
    }
}

/// A delete or a replacement has to have been shown. A create or an update has to have been shown
/// with its value, or be in a stage that was shown as deferred.
fn is_approved(write: &Write, plans: &[StagePlan]) -> Verdict {
    let of_stage = |plan: &&StagePlan| {
        plan.address == write.stage
            || (plan.address.key.is_none() && plan.address.block() == write.stage.block())
    };
    let plans: Vec<_> = plans.iter().filter(of_stage).collect();
    for (name, action, value) in &write.changes {
        let changes = plans.iter().flat_map(|plan| &plan.changes);
        let mut shown = changes.filter(|change| change.address == format!("fake.{name}"));
        let after = value.clone().map(|value| FieldValue::Known(value.into()));
        let was_shown = shown.any(|it| {
            (it.action == *action || !action.is_destructive()) && it.fields[0].after == after
        });
        let was_deferred =
            !action.is_destructive() && plans.iter().any(|plan| !plan.deferred.is_empty());
        ensure!(
            was_shown || was_deferred,
            "nothing unapproved: {action:?} of {name} to {value:?} in {}",
            write.stage
        );
    }
    Ok(())
}

/// A stage is destroyed only if that was asked for, and never against `prevent_destroy`.
fn is_no_loss(model: &Model, request: &Request, write: &Write, things: &Things) -> Verdict {
    let id = Model::id_of(&write.stage);
    let stage = &model.stages[id];
    let is_asked_for = match stage.presence {
        Presence::Orphan | Presence::Removed { destroy: false } => false,
        Presence::Disabled | Presence::Removed { destroy: true } => true,
        Presence::Live => {
            request.goal == Goal::Destroy
                || !keys_of(model, id, request.environment, things)
                    .contains(&write.stage.key.as_deref())
        }
    };
    let deletes = write
        .changes
        .iter()
        .all(|(_, action, _)| *action == ChangeAction::Delete);
    let destroys = write.goal == Goal::Destroy && deletes;
    ensure!(
        !destroys || (is_asked_for && !stage.prevent_destroy),
        "nothing lost: {} was destroyed",
        write.stage
    );
    Ok(())
}

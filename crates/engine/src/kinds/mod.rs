//! One tool each. No driver imports another, or the scheduler.

pub(crate) mod helm;
pub(crate) mod nomad;
pub(crate) mod task;
pub(crate) mod terraform;
mod var_file;

use std::collections::BTreeMap;

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::syntax::Diagnostic;

use crate::failure::Failure;
use crate::ledger::Identity;
use crate::ledger::{Place, Record};
use crate::plan::{Findings, Goal, StagePlan};
use crate::step::Step;

/// One stage instance, with its arguments evaluated. Only `apply` changes anything.
pub(crate) trait Driver: Send {
    /// What `plan` saw, without which nothing is applied: a plan file, a revision, a modify index.
    type Ticket: Send;

    /// Reads the stage as it stands, needing as few of its arguments as it can.
    fn observe(&mut self) -> impl Future<Output = Result<Observed, Failure>> + Send;

    /// Any argument may be unknown; then the plan shows what it can and has no ticket.
    fn plan(
        &mut self,
        goal: Goal,
    ) -> impl Future<Output = Result<Planned<Self::Ticket>, Failure>> + Send;

    /// Applies the plan and waits until the result is healthy.
    fn apply(
        &mut self,
        ticket: Self::Ticket,
    ) -> impl Future<Output = Result<Applied, Failure>> + Send;

    /// Does ahead of need what the first plan would begin with.
    fn prepare(&mut self) -> impl Future<Output = Result<(), Failure>> + Send {
        async { Ok(()) }
    }

    /// `None` if only a plan can tell whether the stage would change.
    fn basis(&mut self) -> impl Future<Output = Result<Option<Basis>, Failure>> + Send {
        async { Ok(None) }
    }

    /// What was changed outside. `plan` is the latest, and `applied` the record of a stage that has been applied.
    fn drift(
        &mut self,
        plan: &StagePlan,
        applied: Option<&Record>,
    ) -> impl Future<Output = Result<Findings, Failure>> + Send;

    /// What was last seen in the stage's place, if anything was there.
    fn occupant(&self) -> Option<Occupant>;

    /// What the ledger should keep, or with `None` drop, whenever it records the latest plan.
    fn memos(&self) -> Vec<(&'static str, Option<serde_json::Value>)> {
        Vec::new()
    }
}

/// What decides a stage's plan beside its arguments, its local files and the state of the world.
#[derive(Default)]
pub(crate) struct Basis {
    /// Such as the tool's version, and the commit of a git source.
    pub facts: Vec<String>,
    /// What it inherits from the environment.
    pub variables: BTreeMap<String, String>,
    pub may_hold_a_secret: bool,
}

impl Basis {
    /// Says whether the variable is set.
    pub(crate) fn add_variable(&mut self, step: &Step, name: &str) -> bool {
        let value = step.host().var(name);
        self.variables
            .extend(value.map(|value| (name.to_owned(), value.to_owned())));
        value.is_some()
    }
}

/// A state, release or job that exists.
#[derive(Clone, Default)]
pub(crate) struct Occupant {
    pub identity: Identity,
    /// Whom it names as its owner.
    pub owner: Option<Owner>,
    /// Why a destroy cannot take it for the stage's own.
    pub objection: Option<Diagnostic>,
    /// The ledger names this very place, in other words.
    pub is_where_recorded: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Owner {
    /// `None` unless the stack file gives it a name.
    pub stack: Option<String>,
    pub environment: String,
    /// How to take the mark off.
    pub release_command: String,
}

pub(crate) enum Observed {
    /// What others can read of the stage.
    Present(Value),
    /// The server answered, and has nothing. The value is what can be said all the same.
    Absent(Value),
    /// An argument that says where to look is unknown.
    Unknown,
}

pub(crate) struct Planned<T> {
    pub plan: StagePlan,
    /// What others will read of the stage once the plan is applied, unknown where that is open.
    pub value: Value,
    pub place: Option<Place>,
    /// `None` if there is nothing to do, or nothing can be done yet.
    pub ticket: Option<T>,
}

pub(crate) enum Applied {
    /// What others can read of the stage.
    Done(Value),
    /// That was one round: plan again.
    More,
}

/// What the run knows about a stage beyond its arguments.
#[derive(Clone, Debug, Default)]
pub(crate) struct Situation {
    /// In a preview, the earlier stages whose changes are still to be applied.
    pub waits_for: Vec<String>,
    /// Where the ledger says that the stage lives.
    pub recorded: Option<Place>,
    /// Of what the ledger last saw there.
    pub recorded_identity: Option<Identity>,
    /// The stack's name, if the stack file gives it one.
    pub declared_stack_name: Option<String>,
    /// What drops this stage from the ledger, and touches nothing else.
    pub forget_command: String,
    /// The last run died while it was applying this stage.
    pub interrupted_before: bool,
    /// The `host:port` of each open tunnel, which never counts as a change.
    pub tunnels: Vec<String>,
}

pub(crate) fn describe_place(place: &Place) -> String {
    place
        .iter()
        .map(|(key, value)| format!("{key} {value}"))
        .collect::<Vec<_>>()
        .join(", ")
}

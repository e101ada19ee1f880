//! What a run asks of one stage instance, and the answers that it gets.

use std::collections::BTreeMap;
use std::path::PathBuf;

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::{ClusterConfig, EnvSetting, Setting};
use stack_hcl_parse::syntax::Diagnostic;

use crate::failure::Failure;
use crate::ledger::{Identity, Place, Record};
use crate::plan::{DriftCheck, Goal, Sends, StagePlan};
use crate::step::Step;
use crate::system::kube::Access;
use crate::system::process::Command;

/// The memo in which a kind that keeps a state records its serial, as the last run left it.
pub(crate) const STATE_SERIAL: &str = "state_serial";

/// Memos by key. `None` removes the memo.
pub(crate) type Memos = Vec<(&'static str, Option<serde_json::Value>)>;

/// One stage instance, with its arguments evaluated. Only `apply` and `recover` change anything.
///
/// No method has a default, so that a new kind has to answer each question.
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

    /// Does, before the stage's turn, what its first plan would begin with.
    fn prepare(&mut self) -> impl Future<Output = Result<(), Failure>> + Send;

    /// For `--changed`. `None` if only a plan can tell whether the stage would change.
    fn basis(&mut self) -> impl Future<Output = Result<Option<Basis>, Failure>> + Send;

    /// What was changed outside. `plan` is the latest, and `applied` the record of a stage that has been applied.
    fn drift(
        &mut self,
        plan: &StagePlan,
        applied: Option<&Record>,
    ) -> impl Future<Output = Result<DriftCheck, Failure>> + Send;

    /// For `stack exec`. `None` if an argument that it needs is unknown.
    fn shell(&mut self) -> impl Future<Output = Result<Option<Shell>, Failure>> + Send;

    /// For `stack lock`: fetches what the stage is made of, which records its pins, and reaches no
    /// state or cluster. `false` if an argument that this needs is unknown.
    fn pin(&mut self) -> impl Future<Output = Result<bool, Failure>> + Send;

    /// For `stack unlock`: frees what a killed tool left pending, and says what it did.
    fn recover(&mut self) -> impl Future<Output = Result<Option<String>, Failure>> + Send;

    /// What was last seen in the stage's place, if anything was there.
    fn occupant(&self) -> Option<Occupant>;

    /// What the ledger keeps whenever it records the latest plan.
    fn memos(&self) -> Memos;
}

/// A command that sees what the stage's own tool sees.
pub(crate) struct Shell {
    pub command: Command,
    /// Owns the private files and locks that the command relies on.
    pub guard: Box<dyn Send>,
}

impl Shell {
    /// `command` with the stage's `env` and cluster; `None` if either is unknown.
    pub(crate) fn on_cluster(
        step: &Step,
        command: Command,
        env: &EnvSetting,
        cluster: Option<&Setting<ClusterConfig>>,
    ) -> Result<Option<Self>, Failure> {
        let cluster = cluster.map_or(Some(None), |cluster| cluster.known().map(Some));
        let Some((env, cluster)) = env.known().zip(cluster) else {
            return Ok(None);
        };
        let access = Access::new(step, cluster, env)?;
        Ok(Some(Self {
            command: access.apply_to(command),
            guard: Box::new(access),
        }))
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
    /// Those of its files that are written from `facts`, so that it does not matter if they are there.
    pub derived_files: Vec<PathBuf>,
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
    /// With a ticket, it is what that ticket would send.
    pub sends: Sends,
}

pub(crate) enum Applied {
    /// What others can read of the stage.
    Done(Value),
    /// That was one round: plan again.
    More,
}

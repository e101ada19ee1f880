//! What jobs leave for later jobs of the same run. A walk hands it out and takes it back, so no
//! two jobs share it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::{BlockAddress, StageAddress};

use crate::kinds::driver::Planned;
use crate::kinds::handle::Handle;
use crate::plan::{Goal, Sends};
use crate::sources::Inventory;

/// How long a preview's plans and readings are used. The tokens inside them may last only 15 minutes.
const FRESH_FOR: Duration = Duration::from_secs(300);

#[derive(Default)]
pub(crate) struct Carryover {
    /// A preview's plans that can be applied as they are. Their files hold secrets.
    pub plans: BTreeMap<StageAddress, HeldPlan>,
    /// A job takes its plan or its reading out, and puts back what is still of use.
    pub readings: BTreeMap<BlockAddress, Reading>,
    /// The stages that have drifted, or come after one that has.
    pub drifted: BTreeSet<BlockAddress>,
    pub progress: BTreeMap<StageAddress, Progress>,
    /// For `stack render`: what each stage would send.
    pub documents: BTreeMap<StageAddress, Sends>,
    /// `--changed` skipped a stage.
    pub skipped_a_stage: bool,
    /// A preview has held the keys of `--only` against the instances.
    pub keys_are_checked: bool,
}

impl Carryover {
    pub(crate) fn take_from(&mut self, other: &mut Self) {
        let other = std::mem::take(other);
        self.plans.extend(other.plans);
        self.readings.extend(other.readings);
        self.drifted.extend(other.drifted);
        self.documents.extend(other.documents);
        self.progress.extend(other.progress);
        self.keys_are_checked |= other.keys_are_checked;
        self.skipped_a_stage |= other.skipped_a_stage;
    }

    /// What must be said of a run that skipped a stage.
    pub(crate) fn caveat(&self) -> Option<String> {
        self.skipped_a_stage.then(|| {
            "--changed skipped the stages that are as they were at their last apply, and did not look for drift in them".to_owned()
        })
    }
}

/// A plan, with the driver that can apply it.
pub(crate) struct HeldPlan {
    pub arguments: Value,
    pub goal: Goal,
    pub driver: Handle,
    pub planned: Planned<()>,
    pub at: Instant,
    /// The stage's files, as they were before the plan.
    pub inventory: Option<Inventory>,
}

impl HeldPlan {
    pub(crate) fn is_fresh(&self) -> bool {
        self.at.elapsed() < FRESH_FOR
    }
}

/// What a data source gave. It is only ever in memory.
pub(crate) struct Reading {
    pub arguments: Value,
    pub value: Value,
    pub at: Instant,
}

impl Reading {
    pub(crate) fn is_fresh(&self) -> bool {
        self.at.elapsed() < FRESH_FOR
    }
}

/// How far this run has got with a stage. A retry and the stage's later parts go on from there.
#[derive(Clone, Default)]
pub(crate) struct Progress {
    pub rounds: usize,
    /// The resources that `--replace` names, and that no round has replaced yet.
    pub to_replace: Vec<String>,
}

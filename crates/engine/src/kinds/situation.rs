//! What a run tells a driver beyond the stage's own arguments.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use stack_hcl_parse::stack::{StageAddress, Via};

use crate::graph::analysis::Analysis;
use crate::graph::{Export, LateLinks};
use crate::ledger::{Identity, Place};
use crate::plan::PendingStage;

#[derive(Clone)]
pub(crate) struct Situation {
    pub analysis: Arc<Analysis>,
    /// Nothing is applied, so the plan has to show all that later rounds would do.
    pub preview: bool,
    /// In a preview, the names of the earlier stages whose changes are still to be applied.
    pub waits_for: Vec<String>,
    /// With those, the instances of all the pending stages before it, however far back.
    pub pending: Arc<[PendingStage]>,
    /// The names of the blocks that each input, and each `gate`, is still waiting for.
    pub input_waits: BTreeMap<String, BTreeSet<String>>,
    pub gate_waits: BTreeMap<usize, BTreeSet<String>>,
    /// The `host:port` of each open tunnel, which never counts as a change.
    pub tunnels: Vec<String>,
    /// In a preview, the stages that the apply destroys before all other changes.
    pub removed_first: Vec<Removal>,

    /// Where the ledger says that the stage lives.
    pub recorded: Option<Place>,
    /// Of what the ledger last saw there.
    pub recorded_identity: Option<Identity>,
    /// The last run died while it was applying this stage.
    pub interrupted_before: bool,
    /// The command that drops this stage from the ledger, and touches nothing else.
    pub forget_command: String,

    /// The plan is saved, or held against a saved one, so it has to say which versions it rests on.
    pub pins_versions: bool,
    /// A policy or `stack render` reads what the plan would send.
    pub wants_document: bool,
    pub lock_timeout: Duration,
    /// The resources that `--replace` names, and that no round has replaced yet.
    pub replace: Vec<String>,
    pub migrate_state: bool,
    /// `--refresh=false`: the state is taken for what exists.
    pub skips_refresh: bool,
    /// An earlier part of the stage has applied something in this run.
    pub has_earlier_rounds: bool,

    /// Set for an early part: only what needs no later stage is applied, and these are read from it.
    pub early: Option<Vec<Export>>,
    /// Set for a later part in a teardown: only what depends on these is destroyed.
    pub destroy_only: Option<LateLinks>,
    /// Set for a speculative plan: how each guessed value enters the stage's inputs.
    pub guesses: Option<Vec<Via>>,
}

impl Situation {
    /// For a driver that only fetches its sources.
    pub(crate) fn outside_a_run(analysis: Arc<Analysis>) -> Self {
        Self {
            analysis,
            preview: true,
            waits_for: Vec::new(),
            pending: Arc::new([]),
            input_waits: BTreeMap::new(),
            gate_waits: BTreeMap::new(),
            tunnels: Vec::new(),
            removed_first: Vec::new(),
            recorded: None,
            recorded_identity: None,
            interrupted_before: false,
            forget_command: String::new(),
            pins_versions: false,
            wants_document: false,
            lock_timeout: Duration::ZERO,
            replace: Vec::new(),
            migrate_state: false,
            skips_refresh: false,
            has_earlier_rounds: false,
            early: None,
            destroy_only: None,
            guesses: None,
        }
    }
}

#[derive(Clone)]
pub(crate) struct Removal {
    pub address: StageAddress,
    pub place: Option<Place>,
    /// The stage that is told of it depends on it.
    pub is_upstream: bool,
}

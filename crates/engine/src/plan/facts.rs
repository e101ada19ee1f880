//! What an approval of a stage is tied to, beside the changes that its plan lists.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use stack_hcl_parse::eval::Value;

use super::effects::Effects;

/// It may hold secrets, so it is dropped when the plan is masked.
#[derive(Clone, Debug, Default)]
pub(crate) struct ApprovalFacts {
    /// The value of each thing that is created or changed, by its address.
    pub values: BTreeMap<String, PlannedValue>,
    /// The resources that Terraform replaces only because their creation failed.
    pub tainted: BTreeSet<String>,
    /// The versions of providers and fetched modules, and where the stack's providers act.
    pub pins: BTreeMap<String, String>,
    pub state: Option<StateVersion>,
    /// A Helm release's name, namespace and context, for the proof of an import.
    pub release: BTreeMap<String, String>,
    /// The inputs that the module treats as sensitive.
    pub secret_inputs: BTreeSet<String>,
    /// The stack's folder and the open tunnels, which differ from run to run.
    pub root: PathBuf,
    pub tunnels: Vec<String>,
    pub coverage: Coverage,
    /// In a preview: what later stages have to be planned with.
    pub effects: Arc<Effects>,
    /// The stage reads more than its arguments, so the effects of earlier ones may change its plan.
    pub reads_for_itself: bool,
}

/// How far an approval of a stage reaches beyond the changes that were shown. It goes by the kind.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Coverage {
    /// A deferred entry is a resource's address, and covers only that. Otherwise it names a value
    /// that is missing, and covers all of the stage.
    pub defers_by_address: bool,
    /// Once the stage is shown as one to be deleted, it has nothing else to show.
    pub deletion_covers_any_change: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct PlannedValue {
    pub before: Option<Value>,
    pub after: Value,
    /// More fields may come to light once the rest is known.
    pub is_partial: bool,
}

impl PlannedValue {
    pub(crate) fn new(before: Option<Value>, after: Value) -> Self {
        Self {
            before,
            after,
            is_partial: false,
        }
    }

    pub(crate) fn partial(self) -> Self {
        Self {
            is_partial: true,
            ..self
        }
    }
}

/// A Terraform state, as a plan started from it.
#[derive(Clone, Debug)]
pub(crate) struct StateVersion {
    /// `None` for a state that is empty.
    pub lineage: Option<String>,
    pub serial: u64,
    /// The attributes of each resource instance.
    pub objects: BTreeMap<String, Value>,
}

/// What the ledger knows of how far a saved plan has got with a stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SavedPlanProgress {
    Unknown,
    /// There is a ledger, and it has no record of the stage.
    Unrecorded,
    Begun,
    /// It holds the state's serial after the apply.
    Finished(Option<u64>),
}

//! What applying a stage will do to the things that later stages read for themselves.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use stack_hcl_parse::stack::StageAddress;
use stack_hcl_parse::terraform::NextOutputs;

use super::footprint::Footprint;

/// A stage instance whose changes are planned, and not applied.
#[derive(Clone)]
pub(crate) struct PendingStage {
    pub address: StageAddress,
    pub effects: Arc<Effects>,
}

#[derive(Debug, Default)]
pub(crate) struct Effects {
    /// `None` if the plan cannot tell what it does to a cluster.
    pub footprint: Option<Footprint>,
    /// `None` if it keeps no state, or that has not been found yet.
    pub state: Option<NextState>,
    /// The files that it is expected to write.
    pub files: BTreeSet<PathBuf>,
    /// When it last ran. It is expected to write again the files of that time.
    pub last_run: Option<Range<SystemTime>>,
    /// The types of the resources that it changes.
    pub resource_types: BTreeSet<String>,
    /// It runs a command of the user's, which may do anything.
    pub runs_a_command: bool,
}

#[derive(Debug)]
pub(crate) struct NextState {
    pub name: StateName,
    /// `None` if they stay as they are.
    pub outputs: Option<NextOutputs>,
}

/// What tells one state from another, in the same words for whoever keeps or reads it. Any part may
/// be a secret, and `None` is a part that is not known.
#[derive(Clone, Default)]
pub(crate) struct StateName {
    pub backend: Option<String>,
    /// Such as a file's path, or a key with its workspace.
    pub key: Option<String>,
    /// What holds the key, such as a bucket.
    pub container: Option<String>,
    /// The arguments that name a server. The environment may give those that are left out.
    pub server: BTreeMap<&'static str, Option<String>>,
}

impl std::fmt::Debug for StateName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("StateName").finish_non_exhaustive()
    }
}

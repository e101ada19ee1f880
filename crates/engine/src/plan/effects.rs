//! What applying a stage will do to the things that later stages read for themselves.

use std::sync::Arc;

use stack_hcl_parse::stack::StageAddress;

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
}

//! The places that this run's stages have planned to use, so that two never take the same one.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};

use stack_hcl_parse::stack::StageAddress;
use tokio::sync::OnceCell;

use crate::ledger::{Identity, Neighbours, Place};
use crate::system::sync::locked;

/// Each stage's place, and what was found there.
pub(crate) type Claimed = BTreeMap<StageAddress, (Place, Option<Identity>)>;

#[derive(Default)]
pub(crate) struct Claims {
    /// Stages are planned side by side, so looking and claiming has to be one step.
    own: Mutex<Claimed>,
    /// Read once a stage finds something in its place that its record does not vouch for.
    pub neighbours: OnceCell<Neighbours>,
}

impl Claims {
    pub(crate) fn lock(&self) -> MutexGuard<'_, Claimed> {
        locked(&self.own)
    }
}

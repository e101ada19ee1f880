//! How much of an environment a run locks.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// A stage is named by its block, so all its instances are locked together.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum LockScope {
    #[default]
    Everything,
    Stages {
        changes: BTreeSet<String>,
        reads: BTreeSet<String>,
    },
}

impl LockScope {
    /// Whether either changes a stage that the other changes or reads.
    pub(super) fn excludes(&self, other: &Self) -> bool {
        let changes_what_is_used = |one: &Self, other: &Self| match one {
            Self::Everything => true,
            Self::Stages { changes, .. } => changes.iter().any(|stage| other.uses(stage)),
        };
        changes_what_is_used(self, other) || changes_what_is_used(other, self)
    }

    pub(crate) fn uses(&self, stage: &str) -> bool {
        match self {
            Self::Everything => true,
            Self::Stages { changes, reads } => changes.contains(stage) || reads.contains(stage),
        }
    }

    pub(crate) fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Everything, _) => true,
            (_, Self::Everything) => false,
            (Self::Stages { changes: ours, .. }, Self::Stages { changes, reads }) => {
                changes.is_subset(ours) && reads.iter().all(|stage| self.uses(stage))
            }
        }
    }
}

//! Why a part of a module cannot be planned: for now, or in any order of rounds.

use stack_hcl_parse::terraform::{InstanceAddress, NodeId, NodeSet};

use crate::kinds::terraform::formats::problem::Problem;
use crate::plan::Reason;

/// Something that keeps a part of the module from being planned for now.
#[derive(Clone)]
pub(crate) struct Wait {
    pub reason: Reason,
    pub blocked: NodeSet,
    pub cause: Cause,
    /// It comes from an error that may just as well be a mistake.
    pub is_doubtful: bool,
    /// This run has applied what it needs, and a server may take a moment to show that.
    pub may_lag: bool,
}

#[derive(Clone)]
pub(crate) enum Cause {
    /// It waits for these other blocks of the stack.
    Outside(Vec<String>),
    /// It waits for these changes in the module, and the engine may have said so with an error.
    /// There are no changes if what it waits for is blocked too.
    Changes(Vec<InstanceAddress>, Option<Problem>),
}

impl Wait {
    pub(super) fn new(reason: Reason, blocked: NodeSet, cause: Cause) -> Self {
        Self {
            reason,
            blocked,
            cause,
            is_doubtful: false,
            may_lag: false,
        }
    }
    pub(super) fn is_outside(&self) -> bool {
        matches!(self.cause, Cause::Outside(_))
    }

    /// The changes in this module that it waits for.
    pub(crate) fn changes(&self) -> &[InstanceAddress] {
        match &self.cause {
            Cause::Changes(changes, _) => changes,
            Cause::Outside(_) => &[],
        }
    }
}

/// Why no round can follow.
pub(crate) enum Stuck {
    /// No order of applying cures these errors. `pending` is what the plan would create or change.
    Mistakes {
        problems: Vec<Problem>,
        pending: Vec<InstanceAddress>,
    },
    /// An expression is unknown, and no pending change would make it known.
    NeverKnown(Box<Problem>),
    /// Every change that these wait for has been applied already.
    NoProgress(Vec<Wait>),
    /// These moves can neither be part of a round nor be left out of it.
    Moves(Vec<InstanceAddress>),
    /// The targets of the round match no change.
    EmptyRound(Vec<InstanceAddress>),
    /// A destroy would configure `provider` from something that the state lacks.
    Unconfigured { provider: NodeId, missing: String },
}

//! What a run knows: the stack, the flags, the ledger's records, and who has claimed which place.

pub(super) mod claims;
pub(super) mod labels;
pub(super) mod options;
pub(super) mod part;
pub(super) mod pattern;
pub(super) mod policies;
pub(super) mod records;
pub(super) mod removal;
pub(super) mod run;
pub(super) mod selection;

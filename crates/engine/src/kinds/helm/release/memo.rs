//! What the ledger keeps about a release.

use serde::{Deserialize, Serialize};

use super::history::Revision;
use crate::kinds::helm::kubernetes::FieldsByObject;
use crate::system::json::text;

pub(crate) const MEMO: &str = "helm";

/// What the ledger keeps about the last apply.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Memo {
    /// The revision that it set out to write.
    pub revision: Option<u64>,
    /// JSON pointers to the values that were sensitive, which stay hidden once they are dropped.
    pub sensitive: Vec<String>,
    /// The fields that were made of those values.
    pub secret_fields: FieldsByObject,
    /// The addresses of tunnels that were among the values.
    pub tunnels: Vec<String>,
}

/// The memo of the revision that the stack last made, or found to be as it should be.
pub(crate) const APPLIED_REVISION: &str = "applied_revision";

#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct AppliedRevision {
    pub number: u64,
    /// When it was deployed. The number alone would not do, as a new install counts from 1 again.
    deployed: String,
}

impl AppliedRevision {
    pub(crate) fn of(revision: &Revision) -> Self {
        Self {
            number: revision.number,
            deployed: text(&revision.release["info"]["last_deployed"]).to_owned(),
        }
    }
}

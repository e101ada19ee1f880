//! What the ledger keeps about a job.

use super::jobspec::FieldPath;
use crate::failure::Failure;
use crate::step::Step;

/// The memo of which fields of the registered job hold secrets, to mask their old values.
pub(crate) const SENSITIVE_FIELDS: &str = "sensitive_fields";

/// The memo of the modify indices of the stack's own versions: the last that became healthy and,
/// if there is one, a later one that did not. Nomad may have gone back from that by itself.
pub(super) const APPLIED_INDICES: &str = "applied_indices";

pub(super) async fn save_applied(step: &Step, index: u64, is_healthy: bool) -> Result<(), Failure> {
    let mut indices: Vec<u64> = step.memo(APPLIED_INDICES).unwrap_or_default();
    indices.truncate(usize::from(!is_healthy));
    indices.push(index);
    step.set_memo(APPLIED_INDICES, Some(&indices)).await
}

pub(super) async fn save_sensitive(step: &Step, mut paths: Vec<FieldPath>) -> Result<(), Failure> {
    paths.sort();
    paths.dedup();
    step.set_memo(SENSITIVE_FIELDS, Some(&paths)).await
}

//! A task has drifted if the `unless` that held after its last apply no longer does.

use serde_json::json;
use sha2::{Digest, Sha256};

use super::instance::Task;
use crate::ledger::Record;
use crate::plan::{Drift, DriftCheck, DriftKind, StageAction, StagePlan, comparable};

/// The memo that tells an edit to `unless` from a change in what it finds.
pub(super) const UNLESS_DIGEST: &str = "unless";

/// A digest of `unless` and its variables, without the secrets among them.
pub(super) fn unless_digest(task: &Task) -> Option<String> {
    let unless = task.config.unless.as_ref()?;
    let arguments = json!([
        unless.known().filter(|_| !unless.is_sensitive()),
        task.env.known().filter(|_| !task.env.is_sensitive()),
    ]);
    let root = &task.step.shared().root;
    let text = comparable::texts(&arguments, root, &task.situation.tunnels).pop()?;
    Some(hex::encode(Sha256::digest(text)))
}

pub(super) fn find(task: &Task, plan: &StagePlan, applied: Option<&Record>) -> DriftCheck {
    let has_succeeded = applied.is_some_and(|record| !record.failed && !record.in_flight);
    let recorded: Option<String> = task.step.memo(UNLESS_DIGEST);
    if !has_succeeded || recorded.is_none() || plan.action != StageAction::Run {
        DriftCheck::default()
    } else if !plan.deferred.is_empty() {
        DriftCheck::unchecked("it needs a value that does not exist now")
    } else if recorded == unless_digest(task) {
        let undone = Drift::new("command", DriftKind::Undone);
        DriftCheck::of(vec![undone.with_note("`unless` no longer holds")])
    } else {
        DriftCheck::default()
    }
}

//! A task has drifted if the `unless` that held after its last apply no longer does.

use serde_json::json;
use sha2::{Digest, Sha256};

use super::Task;
use crate::ledger::Record;
use crate::plan::portable;
use crate::plan::{Drift, DriftKind, Findings, StageAction, StagePlan};

/// The memo of what `unless` asked, which tells an edit to it from a change of the answer.
pub(super) const ASKED: &str = "unless";

impl Task {
    /// A digest of `unless` and its variables, without the secrets among them.
    pub(super) fn question(&self) -> Option<String> {
        let unless = self.config.unless.as_ref()?;
        let arguments = json!([
            unless.known().filter(|_| !unless.is_sensitive()),
            self.env.known().filter(|_| !self.env.is_sensitive()),
        ]);
        let root = &self.step.shared().root;
        let text = portable::texts(&arguments, root, &self.situation.tunnels).pop()?;
        Some(hex::encode(Sha256::digest(text)))
    }

    pub(super) fn find_drift(&self, plan: &StagePlan, applied: Option<&Record>) -> Findings {
        let has_held = applied.is_some_and(|record| !record.failed && !record.in_flight);
        let asked: Option<String> = self.step.memo(ASKED);
        if !has_held || asked.is_none() || plan.action != StageAction::Run {
            Findings::default()
        } else if !plan.deferred.is_empty() {
            Findings::unchecked("it needs a value that does not exist now")
        } else if asked == self.question() {
            let undone = Drift::new("command", DriftKind::Undone);
            Findings::of(vec![undone.noting("`unless` no longer holds")])
        } else {
            Findings::default()
        }
    }
}

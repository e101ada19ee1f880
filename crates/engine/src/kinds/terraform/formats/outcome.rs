//! What one run of `plan` came to.

use tempfile::TempPath;

use super::plan_archive;
use super::plan_file::PlanFile;
use super::problem::Problem;
use super::state::State;
use crate::plan::Sends;

#[derive(Default)]
pub(crate) struct PlanOutcome {
    pub errors: Vec<Problem>,
    pub warnings: Vec<Problem>,
    /// The address of each change and action that the engine announced while it planned.
    pub announced: Vec<String>,
    /// The plan as far as the engine got. It is empty if nothing changes.
    pub plan: PlanFile,
    pub unchanged: bool,
    /// The engine failed before it began to plan, as it does for a mistake that the source shows.
    pub is_invalid: bool,
    /// It holds secrets, and goes when this is dropped.
    pub file: Option<TempPath>,
    /// What `show -json` printed, if a policy wants it.
    pub sends: Sends,
}

impl PlanOutcome {
    /// The state as the plan's refresh found it.
    pub(crate) fn refreshed_state(&self) -> Option<State> {
        plan_archive::state_inside(self.file.as_ref()?)
    }
}

//! What the views need to know about each kind of stage.

use stack_hcl_parse::stack::{StageAddress, StageKind};

/// Whether the stage runs a command instead of managing resources. Such a stage is "done", not
/// "applied", and its run is not listed or counted as a change.
pub(crate) fn runs_a_command(stage: &StageAddress) -> bool {
    match stage.kind {
        StageKind::Task => true,
        StageKind::Terraform | StageKind::Helm | StageKind::Nomad => false,
    }
}

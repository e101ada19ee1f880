//! Reads `--replace STAGE:ADDRESS`, and sees that each is done once.

use std::collections::BTreeMap;

use stack_hcl_parse::stack::{Checked, Stack, StageAddress, StageKind};
use stack_hcl_parse::syntax::{Diagnostic, Diagnostics};
use stack_hcl_parse::terraform::InstanceAddress;

use super::stage::StageWork;
use super::{Run, removal};
use crate::plan::{ChangeAction, StagePlan};
use crate::system::sync::locked;

/// The resources to replace, by stage.
pub(super) fn parse(
    flags: &[String],
    stack: &Stack,
    checked: &Checked,
) -> Result<BTreeMap<StageAddress, Vec<String>>, Diagnostics> {
    let stages: Vec<&StageAddress> = checked
        .stages
        .iter()
        .map(|stage| &stage.address)
        .filter(|stage| stage.kind == StageKind::Terraform)
        .collect();
    let mut diagnostics = Diagnostics::new();
    let mut replacements: BTreeMap<StageAddress, Vec<String>> = BTreeMap::new();
    for flag in flags {
        // Keys may hold colons, so the split is wherever both halves parse.
        let split = flag.match_indices(':').find_map(|(at, _)| {
            let (stage, resource) = (flag.get(..at)?, flag.get(at + 1..)?);
            Some((
                stage.parse::<StageAddress>().ok()?,
                resource.parse::<InstanceAddress>().ok()?,
            ))
        });
        let bare = || {
            Some((
                (*stages
                    .iter()
                    .find(|it| stack.passes_through_to(&it.block()))?)
                .clone(),
                flag.parse().ok()?,
            ))
        };
        let Some((stage, resource)) = split
            .or_else(bare)
            .filter(|(_, resource)| resource.resource.is_some())
        else {
            let error = Diagnostic::error(format!(
                "`--replace {flag}` does not name a resource of a stage"
            ));
            diagnostics.push(error.with_help("write it as `terraform.NAME:TYPE.NAME`"));
            continue;
        };
        let declared = stack
            .blocks()
            .iter()
            .any(|block| *block.address() == stage.block());
        let known_instances = stages.iter().any(|known| known.block() == stage.block());
        if stage.kind != StageKind::Terraform
            || !declared
            || (known_instances && !stages.contains(&&stage))
        {
            let error = Diagnostic::error(format!(
                "`--replace {flag}`: there is no Terraform stage `{stage}`"
            ));
            diagnostics
                .push(error.suggest(&stage.to_string(), stages.iter().map(ToString::to_string)));
        }
        replacements
            .entry(stage)
            .or_default()
            .push(resource.to_string());
    }
    diagnostics.or(replacements)
}

pub(super) fn check_selected(run: &Run) -> Result<(), Diagnostics> {
    let nodes = removal::last_nodes(run);
    let is_selected = |stage: &StageAddress| {
        nodes
            .get(&stage.block())
            .is_some_and(|node| run.selection.has_instance(run, *node, stage))
    };
    let errors: Diagnostics = (locked(&run.replacements).keys())
        .filter(|stage| !is_selected(stage))
        .map(|stage| {
            Diagnostic::error(format!(
                "`--replace` names a resource of {stage}, which is not selected"
            ))
            .with_help("select that stage too, or leave the flag out")
        })
        .collect();
    errors.or(())
}

impl StageWork {
    /// Keeps a retry, and the stage's later parts, from replacing again what `applied` has replaced.
    pub(super) fn note_replaced(&mut self, applied: &StagePlan) {
        let is_owed = |address: &String| {
            !applied
                .changes
                .iter()
                .any(|change| change.action == ChangeAction::Replace && change.address == *address)
        };
        self.scope.replace.retain(is_owed);
        if let Some(owed) = locked(&self.run.replacements).get_mut(&self.config.address) {
            owed.retain(is_owed);
        }
    }
}

//! Where a stage that the ledger does not know may have left a local state.

use std::collections::BTreeSet;
use std::path::PathBuf;

use stack_hcl_parse::stack::{StageAddress, StageConfig, TerraformConfig, ToolConfig};

use super::storage::{local_file, workspace_of};
use crate::graph::analysis::Analysis;

/// Paths are from the module's folder.
#[derive(Clone, Debug, Default)]
pub(crate) struct Leads {
    /// The files of the names that `moved` blocks say it had.
    pub(crate) former: Vec<PathBuf>,
    /// The files that other stages with the same source use.
    pub(crate) taken: BTreeSet<PathBuf>,
}

impl Leads {
    pub(crate) fn of(config: &StageConfig, own: &TerraformConfig, analysis: &Analysis) -> Self {
        let (stages, context) = (&analysis.checked.stages, &analysis.context);
        let (moves, environment) = (context.stack().moves(), context.environment());
        let file = |stage: &TerraformConfig, address: &StageAddress| match &stage.workspace {
            Some(workspace) => Some(local_file(Some(workspace.known()?.as_str()))),
            None => Some(local_file(workspace_of(environment, address).as_deref())),
        };
        let earlier = |name: &StageAddress| {
            moves
                .iter()
                .find_map(|moved| match (&moved.from.key, &moved.to.key) {
                    _ if moved.to == *name => Some(moved.from.clone()),
                    (None, None) if moved.to.block() == name.block() => Some(StageAddress {
                        key: name.key.clone(),
                        ..moved.from.clone()
                    }),
                    _ => None,
                })
        };
        let former = std::iter::successors(earlier(&config.address), earlier).take(moves.len());
        let neighbours = stages
            .iter()
            .filter(|other| other.address.block() != config.address.block());
        let taken = neighbours.filter_map(|other| match &other.tool {
            ToolConfig::Terraform(stage)
                if stage.source.known() == own.source.known() && stays_in_the_folder(stage) =>
            {
                file(stage, &other.address)
            }
            _ => None,
        });
        Self {
            former: former.filter_map(|name| file(own, &name)).collect(),
            taken: taken.collect(),
        }
    }
}

fn stays_in_the_folder(stage: &TerraformConfig) -> bool {
    stage.backend.as_ref().is_none_or(|backend| {
        backend.kind == "local" && backend.arguments.value.get("path").is_none()
    })
}

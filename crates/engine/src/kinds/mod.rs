//! The kinds of stage. All that the engine knows of one is in its folder, and this file has the only
//! matches on a kind. No kind imports another.

pub(crate) mod driver;
#[cfg(test)]
pub(crate) mod fake;
pub(crate) mod handle;
pub(crate) mod helm;
pub(crate) mod inspect;
pub(crate) mod kind;
pub(crate) mod nomad;
pub(crate) mod place;
pub(crate) mod situation;
pub(crate) mod starter;
pub(crate) mod task;
pub(crate) mod terraform;
mod var_file;

use std::sync::Arc;

use stack_hcl_parse::stack::{StageConfig, StageKind, ToolConfig};

use self::handle::Drivers;
use self::kind::{Kind, Traits};
use crate::sources::{Search, Sources};

/// The drivers of the real tools.
pub(crate) fn drivers() -> Drivers {
    Arc::new(|step, stage, situation| of(stage).driver(step, stage, situation))
}

/// What the functions of [`crate::sources`] call for each stage.
pub(crate) fn add_sources(sources: &mut Sources, stage: &StageConfig, search: &mut Search) {
    of(stage).add_sources(sources, stage, search);
}

pub(crate) fn of(stage: &StageConfig) -> &dyn Kind {
    match &stage.tool {
        ToolConfig::Terraform(config) => &**config,
        ToolConfig::Helm(config) => &**config,
        ToolConfig::Nomad(config) => &**config,
        ToolConfig::Task(config) => &**config,
    }
}

pub(crate) fn traits(kind: StageKind) -> &'static Traits {
    match kind {
        StageKind::Terraform => &terraform::TRAITS,
        StageKind::Helm => &helm::TRAITS,
        StageKind::Nomad => &nomad::TRAITS,
        StageKind::Task => &task::TRAITS,
    }
}

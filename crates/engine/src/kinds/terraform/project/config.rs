//! Finds a stage's module in its arguments.

use std::path::Path;

use stack_hcl_parse::stack::{Source, StageConfig, TerraformConfig, ToolConfig};

pub(super) fn config_of(stage: &StageConfig) -> Option<&TerraformConfig> {
    let ToolConfig::Terraform(config) = &stage.tool else {
        return None;
    };
    Some(config)
}

pub(super) fn local_dir(config: &TerraformConfig) -> Option<&Path> {
    match config.source.known()? {
        Source::Local(dir) => Some(dir),
        Source::Git(_) => None,
    }
}

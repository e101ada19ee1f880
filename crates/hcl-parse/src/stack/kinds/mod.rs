//! The kinds of stage. Each has its schema, its configuration and its checks in a module of its own.

mod files;
pub mod given;
mod helm;
pub mod jobspec;
pub mod kind;
mod nomad;
mod task;
pub mod terraform;

use super::address::{BlockAddress, StageKind};
use super::config::{StageConfig, ToolConfig};
use super::configure::arguments::Arguments;
use super::configure::reader::Reader;
use super::model::instance::Instance;
use super::model::stack::Block;
use super::schema::stage::{self, retry};
use kind::{Findings, Kind, StageCheck};
use terraform::checks::TerraformChecks;

pub fn of(kind: StageKind) -> &'static Kind {
    match kind {
        StageKind::Terraform => &terraform::configure::KIND,
        StageKind::Helm => &helm::KIND,
        StageKind::Nomad => &nomad::KIND,
        StageKind::Task => &task::KIND,
    }
}

/// Whether the block waits for a stage that may write its files.
pub fn waits_for_files(block: &Block) -> bool {
    block.references.iter().any(|it| match it.target {
        BlockAddress::Stage(kind, _) => of(kind).may_write_files,
        _ => false,
    })
}

pub fn configure(reader: &Reader<'_>, block: &Block, instance: &Instance) -> StageConfig {
    let mut arguments = reader.arguments(&block.body);
    let tool = (of(instance.address.kind).configure)(&mut arguments, block, instance);
    let retry = arguments.nested(&retry::SCHEMA).next();
    StageConfig {
        address: instance.address.clone(),
        span: block.span().clone(),
        env: arguments.env(&stage::ENV),
        timeout: arguments.timeout(&stage::TIMEOUT),
        prevent_destroy: arguments.flag(&stage::PREVENT_DESTROY),
        retry: retry.map(Arguments::retry),
        ready: arguments.ready_checks(),
        tool,
        arguments: arguments.to_value(),
    }
}

/// Checks all that can be checked of an instance without running anything.
pub fn check(stage: &mut StageCheck<'_>, terraform: &mut TerraformChecks<'_>) -> Findings {
    match &stage.config.tool {
        ToolConfig::Terraform(config) => terraform.check(config, stage),
        ToolConfig::Helm(config) => helm::check(config, stage),
        ToolConfig::Nomad(config) => nomad::check(config, stage),
        // A task owns no place, and its program is looked up only when it runs.
        ToolConfig::Task(_) => Findings::unknown(),
    }
}

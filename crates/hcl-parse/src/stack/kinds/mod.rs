//! The kinds of stage. Each has its schema, its configuration and its checks in a module of its own.

mod files;
mod helm;
pub mod kind;
mod nomad;
mod task;
pub mod terraform;

use super::address::StageKind;
use super::config::{StageConfig, ToolConfig};
use super::configure::arguments::Arguments;
use super::configure::reader::Reader;
use super::model::instance::Instance;
use super::model::stack::{Block, Reference, Stack};
use super::schema::stage::{self, retry};
use crate::syntax::Diagnostics;
use kind::{Checks, Findings, Kind, StageCheck};
use terraform::checks::TerraformChecks;

pub fn of(kind: StageKind) -> &'static dyn Kind {
    match kind {
        StageKind::Terraform => &terraform::configure::Terraform,
        StageKind::Helm => &helm::Helm,
        StageKind::Nomad => &nomad::Nomad,
        StageKind::Task => &task::Task,
    }
}

pub fn configure(reader: &Reader<'_>, block: &Block, instance: &Instance) -> StageConfig {
    let mut arguments = reader.arguments(&block.body);
    let tool = of(instance.address.kind).configure(&mut arguments, block, instance);
    StageConfig {
        address: instance.address.clone(),
        span: block.span().clone(),
        env: arguments.env(&stage::ENV),
        timeout: arguments.timeout(&stage::TIMEOUT),
        prevent_destroy: arguments.flag(&stage::PREVENT_DESTROY),
        retry: arguments
            .nested(&retry::SCHEMA)
            .next()
            .map(Arguments::retry),
        ready: arguments.ready_checks(),
        tool,
        arguments: arguments.to_value(),
    }
}

/// The checks of every kind, with what they keep from one instance to the next.
pub struct StageChecks {
    terraform: TerraformChecks,
}

impl StageChecks {
    pub fn new(stack: &Stack) -> Self {
        Self {
            terraform: TerraformChecks::new(stack),
        }
    }

    pub fn instance(&mut self, stage: &mut StageCheck<'_>) -> Findings {
        match &stage.config.tool {
            ToolConfig::Terraform(config) => self.terraform.check(config, stage),
            ToolConfig::Helm(config) => helm::Helm.check(config, stage),
            ToolConfig::Nomad(config) => nomad::Nomad.check(config, stage),
            ToolConfig::Task(config) => task::Task.check(config, stage),
        }
    }

    /// Checks the references to a block, once all its instances have been checked.
    pub fn finish_block(&mut self, readers: &[&Reference], problems: &mut Diagnostics) {
        self.terraform.check_readers(readers, problems);
    }
}

//! What each kind of stage must say about itself. No field has a default, so a new kind has to
//! answer every question.

use super::files::Files;
use crate::eval::Value;
use crate::stack::config::{StageConfig, ToolConfig};
use crate::stack::configure::arguments::Arguments;
use crate::stack::model::context::Context;
use crate::stack::model::instance::Instance;
use crate::stack::model::stack::{Block, Reference};
use crate::stack::schema::block::Schema;
use crate::syntax::{Diagnostic, Diagnostics};

pub struct Kind {
    pub schema: &'static Schema,
    /// Whether a stage must set `cluster` once the stack declares one. That keeps it from going to
    /// whichever context is current.
    pub must_name_cluster: bool,
    /// Whether running a stage may write files that later stages name.
    pub may_write_files: bool,
    /// Whether a `removed` block needs the kind's required arguments in order to destroy the stage.
    pub needs_arguments_to_destroy: bool,
    /// Reads the kind's own arguments. It may add to them what the rest of the stack gives it.
    pub configure: fn(&mut Arguments<'_>, &Block, &Instance) -> ToolConfig,
}

/// One instance that is being checked.
pub struct StageCheck<'a> {
    pub context: &'a Context,
    pub block: &'a Block,
    pub config: &'a StageConfig,
    /// The references to the block.
    pub readers: &'a [&'a Reference],
    /// False if no run would act on the instance, so its files need not exist.
    pub is_used: bool,
    /// The stage waits for one that may write its files.
    pub files_may_appear: bool,
    pub problems: &'a mut Diagnostics,
}

impl StageCheck<'_> {
    /// `None` if the instance's files need not exist.
    pub fn files(&mut self) -> Option<Files<'_>> {
        self.is_used.then_some(Files {
            root: self.context.stack().root(),
            may_appear: self.files_may_appear,
            problems: self.problems,
        })
    }
}

pub struct Findings {
    /// What others can read of the instance, as far as that is known.
    pub value: Value,
    /// `None` if only a run can tell the instance's place, or if it has none.
    pub claim: Option<Claim>,
    /// The error to report if the instance has the same place in every environment.
    pub shared_by_environments: Option<Diagnostic>,
}

impl Findings {
    /// Only a run can tell anything about the instance.
    pub fn unknown() -> Self {
        Self {
            value: Value::unknown(),
            claim: None,
            shared_by_environments: None,
        }
    }
}

/// A place that an instance would own. Two instances must not make equal claims.
#[derive(PartialEq, Eq, Hash)]
pub struct Claim {
    /// What the place is: "Helm release".
    pub noun: &'static str,
    /// How to give each instance a place of its own.
    pub help: &'static str,
    /// Everything that tells this place from another.
    pub identity: Vec<String>,
}

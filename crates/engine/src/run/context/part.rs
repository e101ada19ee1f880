//! One job's part of a saved plan: `stack apply FILE --part NAME`.
//!
//! Removals go dependents first and stages dependencies first, so no one order of jobs serves both.
//! The removals are parts of their own, before and after those of the stages.

use stack_hcl_parse::stack::{Block, BlockAddress};
use stack_hcl_parse::syntax::Diagnostic;

use super::options::{Approval, Options};
use crate::graph::StateReads;
use crate::graph::groups::groups;
use crate::plan::Goal;

pub(crate) enum Part {
    /// Holds all of the plan against the approval, then does the moves and the first removals.
    Begin,
    /// The blocks of a stage and of those that it interleaves with.
    Stages(Vec<BlockAddress>),
    /// The removals that waited for keys, and the outputs.
    End,
}

impl Part {
    pub(crate) fn of(options: &Options, blocks: &[Block]) -> Result<Option<Self>, Diagnostic> {
        let name = match options.part.as_deref() {
            None => return Ok(None),
            Some("begin") => return Ok(Some(Self::Begin)),
            Some("end") => return Ok(Some(Self::End)),
            Some(name) => name,
        };
        let groups = groups(blocks, &StateReads::new());
        let is_named = |block: &BlockAddress| block.to_string() == name;
        let Some(group) = groups
            .iter()
            .find(|group| group.stages.iter().any(is_named))
        else {
            let stages = groups
                .iter()
                .flat_map(|group| &group.stages)
                .map(ToString::to_string);
            return Err(Diagnostic::error(format!("`--part {name}` names no stage"))
                .with_help("give `begin`, `end`, or a stage with no key, such as `helm.app`")
                .suggest(name, stages));
        };
        Ok(Some(Self::Stages(group.stages.clone())))
    }
}

pub(crate) fn check(options: &Options, goal: Goal, approval: &Approval) -> Result<(), Diagnostic> {
    if options.part.is_none() || (goal == Goal::Apply && matches!(approval, Approval::Saved(_))) {
        return Ok(());
    }
    Err(
        Diagnostic::error("`--part` needs a saved plan, and not one to destroy")
            .with_help("leave `--part` out, to apply all of it in one run"),
    )
}

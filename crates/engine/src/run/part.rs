//! One job's part of a saved plan: `stack apply FILE --part NAME`.
//!
//! Removals go dependents first and stages dependencies first, so no one order of jobs serves both.
//! The removals are parts of their own, before and after those of the stages.

use std::collections::BTreeSet;

use stack_hcl_parse::stack::{Block, StageAddress};
use stack_hcl_parse::syntax::Diagnostic;

use super::Run;
use super::options::{Approval, Options};
use crate::commands::ci::split;
use crate::plan::Goal;

pub(super) enum Part {
    /// Holds all of the plan against the approval, then does the moves and the first removals.
    Begin,
    /// The blocks of a stage and of those that it interleaves with.
    Stages(BTreeSet<usize>),
    /// The removals that waited for keys, and the outputs.
    End,
}

impl Part {
    pub(super) fn of(options: &Options, blocks: &[Block]) -> Result<Option<Self>, Diagnostic> {
        let name = match options.part.as_deref() {
            None => return Ok(None),
            Some("begin") => return Ok(Some(Self::Begin)),
            Some("end") => return Ok(Some(Self::End)),
            Some(name) => name,
        };
        let address = |block: &usize| blocks[*block].address().to_string();
        let groups = split::groups(blocks);
        let found = groups
            .iter()
            .find(|group| group.stages.iter().any(|block| address(block) == name));
        let Some(group) = found else {
            let stages = groups.iter().flat_map(|group| &group.stages).map(address);
            return Err(Diagnostic::error(format!("`--part {name}` names no stage"))
                .with_help("give `begin`, `end`, or a stage with no key, such as `helm.app`")
                .suggest(name, stages));
        };
        Ok(Some(Self::Stages(group.stages.clone())))
    }
}

pub(super) fn check(options: &Options, goal: Goal, approval: &Approval) -> Result<(), Diagnostic> {
    if options.part.is_none() || (goal == Goal::Apply && matches!(approval, Approval::Saved(_))) {
        return Ok(());
    }
    Err(
        Diagnostic::error("`--part` needs a saved plan, and not one to destroy")
            .with_help("leave `--part` out, to apply all of it in one run"),
    )
}

/// For the part `end`, whose success says that all of the plan is applied.
pub(super) fn check_done(run: &Run, stage: &StageAddress) -> Result<(), Diagnostic> {
    let is_done = run.record(stage).is_some_and(|record| {
        record.planned_at.as_ref() >= run.saved_at.get() && !record.failed && !record.in_flight
    });
    if is_done {
        return Ok(());
    }
    Err(
        Diagnostic::error(format!("{stage} has not had its part of this plan")).with_help(format!(
            "run `--part {}` before `--part end`",
            stage.block()
        )),
    )
}

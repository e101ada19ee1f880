//! How a run is to go.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use crate::saved::{Choice, SavedPlan};

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// How many stages, data sources and tunnels may be at work at once.
    pub parallelism: usize,
    /// Start no more Terraform and Helm processes at once than the free memory allows.
    pub fit_memory: bool,
    /// Start nothing new after the first failure.
    pub fail_fast: bool,
    pub lock_timeout: Duration,
    /// `STAGE:ADDRESS` of each Terraform resource to replace.
    pub replace: Vec<String>,
    /// Patterns of the stages to act on; none means all.
    pub only: Vec<String>,
    /// Act only on the stages that have one of these labels; none means all.
    pub labels: Vec<String>,
    /// Plan without asking Terraform's providers what exists.
    pub skip_refresh: bool,
    pub with_dependencies: bool,
    pub with_dependents: bool,
    /// Act only on the stages that the changes since this git reference touch, and their dependents.
    pub since: Option<String>,
    /// Skip the stages that are as they were at their last successful apply.
    pub changed: bool,
    /// Patterns of the stages that a destroy drops from the ledger instead.
    pub forget: Vec<String>,
    /// Move the state of each Terraform stage whose backend or workspace has changed.
    pub migrate_state: bool,
    /// Where a plan that succeeds is saved.
    pub out: Option<PathBuf>,
    /// Apply only this part of a saved plan: `begin`, a stage, or `end`.
    pub part: Option<String>,
    /// The blocks that a cycle of `stack watch` is confined to.
    pub(crate) within: Option<BTreeSet<String>>,
    /// The run is for `stack render`: it keeps what the stages would send, and runs no policy.
    pub(crate) renders: bool,
    /// Each plan says which state it started from, as a saved one does.
    pub(crate) reads_states: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            parallelism: 8,
            fit_memory: true,
            fail_fast: false,
            lock_timeout: Duration::ZERO,
            replace: Vec::new(),
            only: Vec::new(),
            labels: Vec::new(),
            skip_refresh: false,
            with_dependencies: false,
            with_dependents: false,
            since: None,
            changed: false,
            forget: Vec::new(),
            migrate_state: false,
            out: None,
            part: None,
            within: None,
            renders: false,
            reads_states: false,
        }
    }
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Approval {
    /// Preview everything, ask once, and ask again for what the preview did not cover.
    Ask,
    /// Everything is approved, so there is no preview.
    Auto,
    /// What a saved plan showed is approved, if nothing that it is tied to has changed.
    Saved(Box<SavedPlan>),
}

impl Options {
    /// Each of `limits` is a set of blocks that the run is confined to.
    pub(crate) fn choice(&self, limits: impl Iterator<Item = BTreeSet<String>>) -> Choice {
        let Self {
            only,
            with_dependencies,
            with_dependents,
            replace,
            forget,
            migrate_state,
            changed,
            skip_refresh,
            ..
        } = self.clone();
        let within = limits.chain(self.within.clone());
        let within = within.reduce(|one, other| &one & &other);
        Choice {
            only,
            within,
            with_dependencies,
            with_dependents,
            replace,
            forget,
            migrate_state,
            changed,
            skip_refresh,
        }
    }
}

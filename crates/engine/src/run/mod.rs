//! One run: joins the graph, the scheduler, the drivers and the ledger. It names no kind of stage.
//!
//! From the bottom up: `context` is what a run knows, a `job` is one piece of its work, `stage` makes
//! the jobs of one instance, a `walk` runs jobs in the graph's order, and the rest are made of walks.

mod apply;
mod approval;
mod context;
mod job;
mod lock;
mod outputs;
mod preview;
mod stage;
mod teardown;
#[cfg(test)]
mod tests;
mod walk;

pub(crate) use apply::apply;
pub(crate) use context::labels::labelled;
pub use context::options::{Approval, Options};
pub(crate) use context::pattern::{parse as parse_pattern, suggest_a_stage};
pub(crate) use context::policies::check_patterns as check_policies;
pub(crate) use context::run::{Run, Setup};
pub(crate) use context::selection::Selection;
pub(crate) use job::approver::mismatch;
pub(crate) use job::values::Values;
pub(crate) use lock::{lock, lock_scope};
pub(crate) use outputs::outputs;
pub use preview::Preview;
pub(crate) use preview::{preview, preview_documents, preview_for_drift};
pub(crate) use walk::read::{Need, read, read_for};

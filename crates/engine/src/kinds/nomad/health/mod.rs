//! Whether a job is healthy, and if not, why.

mod diagnosis;
pub(super) mod placement;
mod snapshot;
mod wait;

pub(super) use self::snapshot::{Health, Snapshot};
pub(super) use self::wait::Waiter;

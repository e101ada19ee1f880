//! What is shown and asked while the engine runs.

mod cycles;
mod folds;
mod log;
pub(crate) mod prompt;
mod reporter;

pub(crate) use cycles::CycleLog;
pub(crate) use reporter::{ProgressMode, Reporter, ReporterConfig};

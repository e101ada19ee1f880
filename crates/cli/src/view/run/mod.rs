//! What is shown once a run has ended: its summary and its timings, and the history behind them.

pub(crate) mod history;
pub(crate) mod summary;
pub(crate) mod timeline;
pub(crate) mod timings;

//! The part of the harness that `crates/cli/tests` also compiles. Each of the two has its own `Test`.

pub mod editors;
mod process;
mod project;
pub mod transcript;

pub use process::{Invocation, Run, Running};

/// Polls until `done`. Its time limit only turns a hang into a failure.
#[track_caller]
pub fn wait_until(what: &str, mut done: impl FnMut() -> bool) {
    must(xtask::sandbox::wait_until(what, || Ok(done())));
}

#[track_caller]
pub(crate) fn must<T>(result: Result<T, impl Into<anyhow::Error>>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{:#}", error.into()),
    }
}

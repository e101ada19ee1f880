//! Waiting for a condition.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

/// How long anything may take. It only turns a hang into a failure.
pub const PATIENCE: Duration = Duration::from_secs(480);

/// Polls until `done` says so or fails. Slow checks are made less often, to leave the CPU free.
pub fn wait_until(what: &str, mut done: impl FnMut() -> Result<bool>) -> Result<()> {
    let start = Instant::now();
    loop {
        let asked = Instant::now();
        if done()? {
            return Ok(());
        }
        if start.elapsed() > PATIENCE {
            bail!("gave up waiting for {what}");
        }
        let pause = (asked.elapsed() * 2).max(start.elapsed() / 20);
        thread::sleep(pause.clamp(Duration::from_millis(5), Duration::from_millis(500)));
    }
}

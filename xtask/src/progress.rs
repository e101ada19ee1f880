//! Signs of life during work that prints nothing for minutes.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

const PERIOD: Duration = Duration::from_secs(5);

/// Does `work`, and meanwhile says every few seconds that it is still `doing` that.
pub fn during<T>(doing: &str, work: impl FnOnce() -> T) -> T {
    let (running, ended) = mpsc::channel::<()>();
    let start = Instant::now();
    thread::scope(|scope| {
        scope.spawn(move || {
            while ended.recv_timeout(PERIOD) == Err(RecvTimeoutError::Timeout) {
                eprintln!("{:>12} {doing} ({} s)", "Still", start.elapsed().as_secs());
            }
        });
        let _running = running;
        work()
    })
}

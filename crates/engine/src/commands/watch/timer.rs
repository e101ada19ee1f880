//! When the next cycle or fetch is due: after the interval, or later after a failure.

use std::time::Duration;

use tokio::time::Instant;

use super::observer::Cause;

/// What a wait is doubled from, where no interval is given.
const BASE: Duration = Duration::from_secs(5);
const LONGEST_WAIT: Duration = Duration::from_secs(15 * 60);

pub(super) struct Timer {
    interval: Option<Duration>,
    /// How many tries in a row have failed.
    failures: u32,
    due: Option<Instant>,
}

impl Timer {
    /// It is due at once.
    pub(super) fn new(interval: Option<Duration>) -> Self {
        Self {
            interval,
            failures: 0,
            due: Some(Instant::now()),
        }
    }

    /// Sets the next time. After a failure it returns the wait, which doubles with each failure.
    pub(super) fn record(&mut self, succeeded: bool) -> Option<Duration> {
        self.failures = if succeeded {
            0
        } else {
            self.failures.saturating_add(1)
        };
        let base = self.interval.unwrap_or(BASE);
        let doubled = base.saturating_mul(2_u32.saturating_pow(self.failures));
        let backoff = (!succeeded).then(|| doubled.min(LONGEST_WAIT.max(base)));
        self.due = (backoff.or(self.interval)).and_then(|wait| Instant::now().checked_add(wait));
        backoff
    }

    /// This is for a changed source, about which the earlier failures say nothing.
    pub(super) fn reset_backoff(&mut self) {
        self.failures = 0;
    }

    pub(super) fn due(&self) -> Option<Instant> {
        self.due
    }

    pub(super) fn is_due(&self) -> bool {
        self.due.is_some_and(|due| due <= Instant::now())
    }

    pub(super) fn is_backing_off(&self) -> bool {
        self.failures > 0
    }

    pub(super) fn cause(&self) -> Cause {
        if self.is_backing_off() {
            Cause::Retry
        } else {
            Cause::Interval
        }
    }
}

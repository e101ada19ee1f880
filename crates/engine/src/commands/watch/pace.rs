//! When something that is done again and again is next due.

use std::time::Duration;

use tokio::time::Instant;

use super::Cause;

/// What a wait is doubled from, where no interval is given.
const BASE: Duration = Duration::from_secs(5);
const LONGEST_WAIT: Duration = Duration::from_secs(15 * 60);

pub(super) struct Pace {
    interval: Option<Duration>,
    /// In a row.
    failures: u32,
    due: Option<Instant>,
}

impl Pace {
    /// It is due at once.
    pub(super) fn new(interval: Option<Duration>) -> Self {
        Self {
            interval,
            failures: 0,
            due: Some(Instant::now()),
        }
    }

    /// After a failure, gives the wait, which doubles with each.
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

    /// Failures of another source say nothing of this one.
    pub(super) fn forgive(&mut self) {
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

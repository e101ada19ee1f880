//! Tells the frontend how long a step spent on one thing.

use std::time::Instant;

use super::Step;
use crate::event::{Activity, Event};

/// Runs until it is dropped.
#[must_use]
pub(crate) struct Stopwatch {
    step: Step,
    activity: Activity,
    since: Instant,
}

impl Step {
    pub(crate) fn stopwatch(&self, activity: Activity) -> Stopwatch {
        Stopwatch {
            step: self.clone(),
            activity,
            since: Instant::now(),
        }
    }
}

impl Drop for Stopwatch {
    fn drop(&mut self) {
        // The stage's own job counts the time that it waits for such work.
        if self.step.is_speculative() {
            return;
        }
        self.step.shared.frontend.event(Event::Spent {
            step: self.step.name().to_owned(),
            activity: self.activity,
            elapsed: self.since.elapsed(),
        });
    }
}

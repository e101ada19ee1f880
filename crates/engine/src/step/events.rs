//! Turns what a step does into events for the frontend.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use stack_hcl_parse::syntax::Diagnostic;

use crate::event::{Activity, Event, Frontend};
use crate::system::context::{Delay, Reporter};
use crate::system::sync::locked;

/// A speculative step drops the log lines that come after this many bytes.
const MOST_HELD_BYTES: usize = 8 << 20;

pub(super) struct StepEvents {
    frontend: Arc<dyn Frontend>,
    step: String,
    /// `Some` for as long as the step is speculative.
    held: Mutex<Option<HeldBack>>,
}

/// What a speculative step would have said. It is not masked yet.
#[derive(Default)]
pub(super) struct HeldBack {
    pub log: String,
    pub notices: Vec<Diagnostic>,
}

impl StepEvents {
    pub(super) fn new(frontend: Arc<dyn Frontend>, step: String) -> Self {
        Self {
            frontend,
            step,
            held: Mutex::new(None),
        }
    }

    pub(super) fn speculative(&self) -> Self {
        Self {
            held: Mutex::new(Some(HeldBack::default())),
            ..Self::new(Arc::clone(&self.frontend), self.step.clone())
        }
    }

    pub(super) fn is_speculative(&self) -> bool {
        locked(&self.held).is_some()
    }

    pub(super) fn end_speculation(&self) -> Option<HeldBack> {
        locked(&self.held).take()
    }

    /// Calls `keep` if the step is speculative, and returns whether it is.
    pub(super) fn hold_back(&self, keep: impl FnOnce(&mut HeldBack)) -> bool {
        locked(&self.held).as_mut().map(keep).is_some()
    }

    pub(super) fn stopwatch(self: Arc<Self>, activity: Activity) -> Stopwatch {
        Stopwatch {
            events: self,
            activity,
            since: Instant::now(),
        }
    }
}

impl Reporter for StepEvents {
    fn status(&self, message: String) {
        if !self.is_speculative() {
            let step = self.step.clone();
            self.frontend.event(Event::Status { step, message });
        }
    }

    fn holds_back(&self, text: &str) -> bool {
        self.hold_back(|held| {
            if held.log.len() + text.len() < MOST_HELD_BYTES {
                held.log.extend([text, "\n"]);
            }
        })
    }

    fn logged(&self, line: String) {
        let step = self.step.clone();
        self.frontend.event(Event::Output { step, line });
    }

    fn time(self: Arc<Self>, delay: Delay) -> Box<dyn Send> {
        Box::new(self.stopwatch(match delay {
            Delay::Fetch => Activity::Init,
            Delay::Sleep => Activity::Wait,
        }))
    }
}

/// When it is dropped, it tells the frontend how long the step spent on an activity.
#[must_use]
pub(crate) struct Stopwatch {
    events: Arc<StepEvents>,
    activity: Activity,
    since: Instant,
}

impl Drop for Stopwatch {
    fn drop(&mut self) {
        // A stage reports the time that it waits for a speculation, so this would count it twice.
        if !self.events.is_speculative() {
            self.events.frontend.event(Event::Spent {
                step: self.events.step.clone(),
                activity: self.activity,
                elapsed: self.since.elapsed(),
            });
        }
    }
}

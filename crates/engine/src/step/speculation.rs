//! Work that is done ahead of need says nothing until it proves to be wanted.

use std::sync::{Arc, Mutex, MutexGuard};

use stack_hcl_parse::syntax::Diagnostic;
use tokio::sync::watch;

use super::Step;
use crate::system::sync::locked;

/// Log lines beyond this are left out.
const MOST_HELD_BYTES: usize = 8 << 20;

pub(super) struct Speculation {
    /// `None` once it is revealed.
    held: Mutex<Option<Held>>,
    cancelled: watch::Sender<bool>,
}

#[derive(Default)]
struct Held {
    log: String,
    notices: Vec<Diagnostic>,
}

impl Speculation {
    fn held(&self) -> MutexGuard<'_, Option<Held>> {
        locked(&self.held)
    }
}

impl Step {
    /// This step, holding back its log and its notices, and reporting no progress.
    #[must_use]
    pub(crate) fn speculative(&self) -> Self {
        let speculation = Speculation {
            held: Mutex::new(Some(Held::default())),
            cancelled: watch::Sender::new(false),
        };
        Self {
            speculation: Some(Arc::new(speculation)),
            ..self.clone()
        }
    }

    pub(crate) fn is_speculative(&self) -> bool {
        self.hold(|_| {})
    }

    /// Says what was held back. From now on this step and its clones speak as any other.
    pub(crate) fn reveal(&self) {
        let Some(held) = self.speculation.as_ref().and_then(|it| it.held().take()) else {
            return;
        };
        held.log.lines().for_each(|line| self.log(line));
        held.notices.into_iter().for_each(|it| self.notice(it));
    }

    /// Ends the work as a deadline would.
    pub(crate) fn cancel(&self) {
        if let Some(speculation) = &self.speculation {
            speculation.cancelled.send_replace(true);
        }
    }

    pub(super) fn is_cancelled(&self) -> bool {
        (self.speculation.as_ref()).is_some_and(|speculation| *speculation.cancelled.borrow())
    }

    pub(super) async fn cancelled(&self) {
        match &self.speculation {
            // The channel cannot close, as `self` holds its sender.
            Some(it) => drop(it.cancelled.subscribe().wait_for(|is| *is).await),
            None => std::future::pending().await,
        }
    }

    pub(super) fn holds_log(&self, text: &str) -> bool {
        self.hold(|held| {
            if held.log.len() + text.len() < MOST_HELD_BYTES {
                held.log.extend([text, "\n"]);
            }
        })
    }

    pub(super) fn holds_notice(&self, diagnostic: &Diagnostic) -> bool {
        self.hold(|held| held.notices.push(diagnostic.clone()))
    }

    fn hold(&self, keep: impl FnOnce(&mut Held)) -> bool {
        (self.speculation.as_ref()).is_some_and(|it| it.held().as_mut().map(keep).is_some())
    }
}

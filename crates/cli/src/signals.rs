//! Turns SIGINT and SIGTERM into the engine's interrupts, and keeps SIGHUP from ending the run.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};

use rustix::process::Signal;
use stack_engine::Interrupts;
use tokio::signal::unix::{SignalKind, signal};

use crate::sync::locked;
use crate::view::progress::Reporter;
use crate::view::screen::Screen;

#[derive(Clone, Default)]
pub(crate) struct Signals(Arc<Mutex<Received>>);

#[derive(Default)]
struct Received {
    first: Option<u8>,
    notices: Vec<JoinHandle<()>>,
}

impl Signals {
    /// Listens on a thread of its own, so that a signal is handled even while the run is busy or
    /// blocked.
    pub fn listen(
        &self,
        interrupts: Interrupts,
        reporter: Arc<Reporter>,
        screen: Arc<Screen>,
    ) -> io::Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_io()
            .build()?;
        let (mut interrupt, mut terminate) = {
            let _inside = runtime.enter();
            // Dropping the listener leaves its handler installed. Ignoring SIGHUP would not do,
            // because the tools would inherit that setting.
            drop(signal(SignalKind::hangup())?);
            (
                signal(SignalKind::interrupt())?,
                signal(SignalKind::terminate())?,
            )
        };
        let signals = self.clone();
        let listen = async move {
            loop {
                let signal = tokio::select! {
                    Some(()) = interrupt.recv() => Signal::INT,
                    Some(()) = terminate.recv() => Signal::TERM,
                    else => break,
                };
                let mut received = signals.received();
                received.first = received.first.or(u8::try_from(signal.as_raw()).ok());
                let notice = reporter.signal_notice(interrupts.count() + 1);
                interrupts.raise();
                // A write can block, and the next signal must not wait for it.
                let screen = Arc::clone(&screen);
                received
                    .notices
                    .extend(thread::Builder::new().spawn(move || screen.err(&notice)));
            }
        };
        thread::Builder::new()
            .spawn(move || runtime.block_on(listen))
            .map(drop)
    }

    /// The number of the first signal.
    pub fn first(&self) -> Option<u8> {
        self.received().first
    }

    /// Waits until every signal so far has been reported.
    pub fn wait_for_notices(&self) {
        let notices = std::mem::take(&mut self.received().notices);
        for notice in notices {
            let _ = notice.join();
        }
    }

    fn received(&self) -> MutexGuard<'_, Received> {
        locked(&self.0)
    }
}

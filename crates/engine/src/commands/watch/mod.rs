//! `stack watch`: plans, and perhaps applies, whenever the source changes or the time is up.

mod cycle;
mod edits;
mod follower;
mod mirror;
mod observer;
mod policy;
mod settings;
mod timer;

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::time::Instant;

use self::edits::Edits;
use self::follower::Follower;
pub use self::observer::{Cause, Cycle, Ending, Observer, Verdict};
pub use self::policy::{Approve, Hold};
pub use self::settings::Watch;
use self::timer::Timer;
use crate::failure::Failure;

/// How often the local files are looked at.
const POLL: Duration = Duration::from_millis(200);
/// How often a repository is fetched and planned, unless another interval is given.
const GIT_INTERVAL: Duration = Duration::from_secs(300);

impl Watch {
    /// Goes on until a signal. It fails only before the first cycle.
    pub async fn run(mut self, observer: &dyn Observer) -> Result<(), Failure> {
        let Some(url) = &self.git else {
            self.load()?;
            self.follow_edits(observer).await;
            return Ok(());
        };
        let follower = Follower::open(&self.dir, url, self.reference.clone(), &self.host)?;
        self.dir = follower.tree();
        for file in &mut self.assignments.var_files {
            *file = self.dir.join(&*file);
        }
        self.follow_commits(follower, observer).await;
        Ok(())
    }

    async fn follow_edits(&self, observer: &dyn Observer) {
        let mut edits = Edits::new(self);
        let mut timer = Timer::new(self.interval);
        let (mut cause, mut within) = (Cause::Start, None);
        for number in 1.. {
            let cycle = Cycle {
                number,
                cause,
                commit: None,
            };
            let (ending, retry_in) = self
                .run_cycle(&cycle, within.as_ref(), &mut timer, observer)
                .await;
            // This comes before the report, so that an edit made in answer to the report is not
            // mistaken for a file that the run wrote.
            let mut edit = edits.after_cycle(&ending, within.as_ref());
            observer.finished(&cycle, &ending, retry_in);
            while edit.is_none() && !timer.is_due() && self.sleep_until(Instant::now() + POLL).await
            {
                edit = edits.poll();
            }
            if self.is_stopped() {
                return;
            }
            (cause, within) = match edit {
                Some(edit) => (Cause::Edit(edit.files), edit.blocks),
                None => (timer.cause(), None),
            };
        }
    }

    /// While the remote is down, the cycles go on with the last commit that was fetched.
    async fn follow_commits(&self, mut follower: Follower, observer: &dyn Observer) {
        let interval = Some(self.interval.unwrap_or(GIT_INTERVAL));
        let (mut fetches, mut cycles) = (Timer::new(interval), Timer::new(interval));
        let (mut number, mut tried) = (0, None);
        loop {
            // A fetch comes before each cycle, unless fetches are failing.
            if fetches.is_due() || (cycles.is_due() && !fetches.is_backing_off()) {
                let fetched = follower.update().await;
                if self.is_stopped() {
                    return;
                }
                let retry_in = fetches.record(fetched.is_ok());
                if let Err(failure) = fetched {
                    observer.fetch_failed(&failure, retry_in.unwrap_or_default());
                }
            }
            let commit = follower.commit();
            if commit.is_some() && (commit != tried || cycles.is_due()) {
                let cause = match &tried {
                    None => Cause::Start,
                    tried if *tried != commit => Cause::Commit,
                    _ => cycles.cause(),
                };
                (number, tried) = (number + 1, commit.clone());
                let cycle = Cycle {
                    number,
                    cause,
                    commit: commit.clone(),
                };
                let (ending, retry_in) = self.run_cycle(&cycle, None, &mut cycles, observer).await;
                observer.finished(&cycle, &ending, retry_in);
            }
            let dues = [fetches.due(), commit.and(cycles.due())];
            let next = dues.into_iter().flatten().min();
            if !self.sleep_until(next.unwrap_or_else(Instant::now)).await {
                return;
            }
        }
    }

    /// How the cycle ended and, if it failed, when it is tried again.
    async fn run_cycle(
        &self,
        cycle: &Cycle,
        within: Option<&BTreeSet<String>>,
        timer: &mut Timer,
        observer: &dyn Observer,
    ) -> (Ending, Option<Duration>) {
        observer.started(cycle);
        let ending = cycle::run(self, &cycle.cause, within, observer).await;
        if matches!(cycle.cause, Cause::Edit(_) | Cause::Commit) {
            timer.reset_backoff();
        }
        let succeeded = ending.verdict != Verdict::Failed;
        // A successful cycle over some stages does not put off the next one over all of them.
        let retry_in = match within {
            Some(_) if succeeded => None,
            _ => timer.record(succeeded),
        };
        (ending, retry_in)
    }

    /// `false` after a signal.
    async fn sleep_until(&self, time: Instant) -> bool {
        tokio::select! {
            biased;
            () = self.host.interrupts.raised() => false,
            () = tokio::time::sleep_until(time) => true,
        }
    }
}

//! `stack watch`: plans, and perhaps applies, whenever the source changes or the time is up.

mod cycle;
mod edits;
mod pace;
mod policy;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use stack_hcl_parse::stack::Assignments;
use stack_hcl_parse::syntax::Diagnostic;
use tokio::time::Instant;

use super::project::Project;
use crate::event::Frontend;
use crate::failure::Failure;
use crate::run::options::Options;
use crate::secrets::Secrets;
use crate::system::git::Follower;
use crate::system::host::Host;
pub use cycle::{Ending, Verdict};
use edits::Edits;
use pace::Pace;
pub use policy::{Approve, Hold};

/// How often the local files are looked at.
const POLL: Duration = Duration::from_millis(200);
/// How often a repository is fetched and planned, unless another interval is given.
const GIT_INTERVAL: Duration = Duration::from_secs(300);

#[derive(Clone)]
#[non_exhaustive]
pub struct Watch {
    /// Where the stack is looked for or, with `git`, where its repository is kept.
    pub dir: PathBuf,
    pub file: Option<PathBuf>,
    pub assignments: Assignments,
    pub host: Host,
    pub options: Options,
    pub approve: Approve,
    pub interval: Option<Duration>,
    /// The repository to follow.
    pub git: Option<String>,
    pub reference: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    Start,
    /// The names of the files, from the stack's folder.
    Edit(Vec<String>),
    Commit,
    Interval,
    Retry,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Cycle {
    /// From 1.
    pub number: u64,
    pub cause: Cause,
    pub commit: Option<String>,
}

/// Whoever is told of the cycles. Each has its own secrets, so that old ones do not pile up.
pub trait Observer: Send + Sync {
    fn started(&self, cycle: &Cycle);
    /// For one plan or one apply. It is asked no question.
    fn frontend(&self, secrets: &Secrets, applies: bool) -> Arc<dyn Frontend>;
    fn finished(&self, cycle: &Cycle, ending: &Ending, retry_in: Option<Duration>);
    fn fetch_failed(&self, failure: &Failure, retry_in: Duration);
}

impl Watch {
    pub fn new(dir: PathBuf, file: Option<PathBuf>, assignments: Assignments, host: Host) -> Self {
        Self {
            dir,
            file,
            assignments,
            host,
            options: Options::default(),
            approve: Approve::Never,
            interval: None,
            git: None,
            reference: None,
        }
    }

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
        let mut pace = Pace::new(self.interval);
        let (mut cause, mut within) = (Cause::Start, None);
        for number in 1.. {
            let cycle = Cycle {
                number,
                cause,
                commit: None,
            };
            let (ending, retry_in) = self
                .go_round(&cycle, within.as_ref(), &mut pace, observer)
                .await;
            // First, so that an edit in answer to the result is not taken for the run's own writing.
            let mut edit = edits.after_cycle(&ending, within.as_ref());
            observer.finished(&cycle, &ending, retry_in);
            while edit.is_none() && !pace.is_due() && self.sleep_until(Instant::now() + POLL).await
            {
                edit = edits.poll();
            }
            if self.is_stopped() {
                return;
            }
            (cause, within) = match edit {
                Some(edit) => (Cause::Edit(edit.files), edit.blocks),
                None => (pace.cause(), None),
            };
        }
    }

    /// While the remote is down, the last commit that was fetched is still held to.
    async fn follow_commits(&self, mut follower: Follower, observer: &dyn Observer) {
        let interval = Some(self.interval.unwrap_or(GIT_INTERVAL));
        let (mut fetches, mut cycles) = (Pace::new(interval), Pace::new(interval));
        let (mut number, mut tried) = (0, None);
        loop {
            // No cycle goes by an older commit than it could.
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
                let (ending, retry_in) = self.go_round(&cycle, None, &mut cycles, observer).await;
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
    async fn go_round(
        &self,
        cycle: &Cycle,
        within: Option<&BTreeSet<String>>,
        pace: &mut Pace,
        observer: &dyn Observer,
    ) -> (Ending, Option<Duration>) {
        observer.started(cycle);
        let ending = cycle::run(self, &cycle.cause, within, observer).await;
        if matches!(cycle.cause, Cause::Edit(_) | Cause::Commit) {
            pace.forgive();
        }
        let succeeded = ending.verdict != Verdict::Failed;
        // A cycle of some stages does not stand for the one of all that is due.
        let retry_in = match within {
            Some(_) if succeeded => None,
            _ => pace.record(succeeded),
        };
        (ending, retry_in)
    }

    fn load(&self) -> Result<Project, Failure> {
        let (assignments, host) = (self.assignments.clone(), self.host.clone());
        let project = Project::load(&self.dir, self.file.as_deref(), assignments, host)?;
        // The search for a stack file goes upwards, out of the repository.
        if self.git.is_some() && !project.root().starts_with(&self.dir) {
            return Err(Diagnostic::error("this commit has no stack.hcl at its top")
                .with_help("name the stack file with `-f PATH`, from the top of the repository")
                .into());
        }
        if self.git.is_some() && project.root() == self.dir && project.uses_its_folders_name() {
            return Err(Diagnostic::error(
                "the stack uses `stack.name`, which here is not what it is in a clone",
            )
            .with_help("set `name` in the `stack` block")
            .into());
        }
        Ok(project)
    }

    fn is_stopped(&self) -> bool {
        self.host.interrupts.count() > 0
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

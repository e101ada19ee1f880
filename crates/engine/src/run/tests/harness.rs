//! A stack in a temporary folder, whose stages act on fake servers.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use stack_hcl_parse::stack::{Assignments, StageAddress};
use tempfile::TempDir;

use crate::event::{Answer, Event, Frontend, Outcome, Question, Status, StepReport};
use crate::kinds::fake::{self, Servers};
use crate::ledger::{Ledger, Records};
use crate::plan::{Goal, Plan, StageAction, StagePlan};
use crate::system::sync::locked;
use crate::{Approval, Failure, Host, Interrupts, Options, Project};

/// What a run showed or did that the servers do not see, with how many writes came before it.
pub(super) type Transcript = Vec<(usize, Said)>;

#[derive(Debug)]
pub(super) enum Said {
    Approved(Vec<StagePlan>),
    Forgot(StageAddress),
}

/// The person at the terminal.
#[derive(Clone, Default)]
pub(super) struct Person {
    /// One for each question. After these, nobody answers.
    pub answers: Vec<Answer>,
    /// While the first question waits, someone adds a resource to this place by hand.
    pub meddles_with: Option<String>,
}

#[derive(Debug)]
pub(super) struct Ended {
    /// `None` if the run was killed.
    pub status: Option<Status>,
    pub errors: Vec<String>,
    pub transcript: Transcript,
}

pub(super) struct Harness {
    dir: TempDir,
    servers: Arc<Mutex<Servers>>,
}

impl Harness {
    pub(super) fn new(seed: u64) -> Self {
        // The ledger syncs each write, which costs nothing in memory.
        let dir = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir());
        let harness = Self {
            dir: dir.unwrap(),
            servers: Arc::default(),
        };
        harness.servers().seed = seed;
        harness
    }

    pub(super) fn servers(&self) -> MutexGuard<'_, Servers> {
        locked(&self.servers)
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.root().join(name)
    }

    fn root(&self) -> &Path {
        self.dir.path()
    }

    pub(super) fn write_stack(&self, text: &str) {
        std::fs::write(self.path("stack.hcl"), text).unwrap();
    }

    pub(super) fn add_stray(&self, place: &str) {
        add_stray(&mut self.servers(), place);
    }

    pub(super) async fn records(&self, environment: &str) -> Arc<Records> {
        let host = Host::default();
        let ledger = Ledger::open(None, self.root(), "", environment, &host);
        ledger.await.unwrap().records()
    }

    /// The stack as a new process would load it.
    pub(super) fn project(&self, environment: &str) -> Project {
        let host = Host::new(Default::default(), Interrupts::default());
        self.servers().interrupts = host.interrupts.clone();
        let assignments = Assignments {
            environment: Some(environment.to_owned()),
            ..Assignments::default()
        };
        let mut project = Project::load(self.root(), None, assignments, host).unwrap();
        project.drivers = fake::drivers(Arc::clone(&self.servers));
        project
    }

    pub(super) fn terminal(&self, person: Person) -> Arc<Terminal> {
        Arc::new(Terminal {
            servers: Arc::clone(&self.servers),
            person: Mutex::new(person),
            transcript: Mutex::default(),
        })
    }

    /// The plan is `None` unless the run succeeded.
    pub(super) async fn plan(
        &self,
        environment: &str,
        goal: Goal,
        options: &Options,
    ) -> (Ended, Option<Plan>) {
        let (project, terminal) = (self.project(environment), self.terminal(Person::default()));
        let preview = self
            .unless_killed(project.plan(goal, options, terminal.clone()))
            .await;
        let plan = preview
            .iter()
            .flatten()
            .find(|it| it.status == Status::Succeeded);
        let plan = plan.map(|preview| preview.plan.clone());
        (
            terminal.ended(preview.map(|it| it.map(|it| (it.status, it.failures)))),
            plan,
        )
    }

    pub(super) async fn apply(
        &self,
        environment: &str,
        goal: Goal,
        approval: Approval,
        options: &Options,
        person: Person,
    ) -> Ended {
        let (project, terminal) = (self.project(environment), self.terminal(person));
        let summary = self
            .unless_killed(project.apply(goal, approval, options, terminal.clone()))
            .await;
        terminal.ended(summary.map(|it| it.map(|it| (it.status, it.steps))))
    }

    async fn unless_killed<T>(&self, run: impl Future<Output = T>) -> Option<T> {
        let killed = Arc::clone(&self.servers().killed);
        let ended = tokio::select! {
            biased;
            () = killed.notified() => None,
            ended = run => Some(ended),
        };
        // The clock is paused, so this only lets the dropped run's tasks end.
        tokio::time::sleep(Duration::from_millis(1)).await;
        self.servers().fault = None;
        ended
    }
}

fn add_stray(servers: &mut Servers, place: &str) {
    if let Some(thing) = servers.things.get_mut(place) {
        thing
            .resources
            .insert("stray".to_owned(), "by hand".to_owned());
        thing.serial += 1;
    }
}

pub(super) struct Terminal {
    servers: Arc<Mutex<Servers>>,
    person: Mutex<Person>,
    transcript: Mutex<Transcript>,
}

impl Terminal {
    fn say(&self, said: Said) {
        let writes = locked(&self.servers).writes.len();
        locked(&self.transcript).push((writes, said));
    }

    fn ended(&self, ended: Option<Result<(Status, Vec<StepReport>), Failure>>) -> Ended {
        let failure = |step: StepReport| match step.outcome {
            Outcome::Failed(failure) => Some(failure.text()),
            _ => None,
        };
        let (status, errors) = match ended {
            None => (None, Vec::new()),
            Some(Err(failure)) => (Some(Status::Failed), vec![failure.text()]),
            Some(Ok((status, steps))) => (
                Some(status),
                steps.into_iter().filter_map(failure).collect(),
            ),
        };
        Ended {
            status,
            errors,
            transcript: std::mem::take(&mut locked(&self.transcript)),
        }
    }
}

impl Frontend for Terminal {
    fn event(&self, event: Event) {
        if let Event::Applying { plan } = event
            && plan.action == StageAction::Forget
        {
            self.say(Said::Forgot(plan.address));
        }
    }

    fn ask(&self, question: &Question) -> Answer {
        let mut person = locked(&self.person);
        if let Some(place) = person.meddles_with.take() {
            add_stray(&mut locked(&self.servers), &place);
        }
        let answer = (!person.answers.is_empty()).then(|| person.answers.remove(0));
        if answer == Some(Answer::Yes) {
            self.say(Said::Approved(match question {
                Question::Plan(plan) => plan.stages.clone(),
                Question::Unapproved { plan, .. } => vec![plan.clone()],
            }));
        }
        answer.unwrap_or(Answer::Nobody)
    }
}

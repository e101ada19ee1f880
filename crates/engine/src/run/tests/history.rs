//! One random history: what a team does to one stack, in two environments.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::harness::{Ended, Harness, Person};
use super::invariants::{Invariants, Request, Verdict};
use super::model::{Id, Keys, Model, Presence, Slip};
use crate::event::{Answer, Status};
use crate::kinds::fake::{Fault, Write};
use crate::plan::Goal;
use crate::{Approval, Options, SavedPlan};

const ENVIRONMENTS: [&str; 2] = ["dev", "prod"];

/// What has happened, in order. It is printed if an invariant breaks.
pub(super) type Story = Vec<String>;

pub(super) struct History {
    rng: Rng,
    harness: Harness,
    model: Model,
    invariants: Invariants,
    saved: Option<(SavedPlan, Request)>,
    pub story: Story,
    /// The kinds of thing that have happened, to show that the histories reach them.
    pub reached: BTreeSet<&'static str>,
}

impl History {
    pub(super) fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        Self {
            model: Model::random(&mut rng),
            rng,
            harness: Harness::new(seed),
            invariants: Invariants::default(),
            saved: None,
            story: Story::new(),
            reached: BTreeSet::new(),
        }
    }

    pub(super) async fn play(&mut self) -> Verdict {
        self.save_the_file();
        let usual = ENVIRONMENTS[self.rng.usize(..2)];
        // Most are short, so that 10,000 of them take under a minute.
        let steps = match self.rng.u8(..64) {
            0 => 8,
            1..16 => 3,
            _ => 2,
        };
        for step in 0..steps {
            let environment = match self.rng.u8(..3) {
                0 => ENVIRONMENTS[self.rng.usize(..2)],
                _ => usual,
            };
            if step > 0 && self.rng.u8(..4) > 0 && (self.saved.is_none() || self.rng.u8(..4) == 0) {
                (0..self.rng.usize(1..=2)).for_each(|_| self.model.edit(&mut self.rng));
                self.save_the_file();
            }
            if let Some(place) = self.any_place().filter(|_| self.rng.u8(..8) == 0) {
                self.story
                    .push(format!("a resource is added to {place} by hand"));
                self.harness.add_stray(&place);
            }
            match self.rng.u8(..10) {
                0..6 if self.saved.is_some() => self.apply_saved().await?,
                0..2 => self.save_a_plan(environment).await?,
                2 | 3 if step > 0 => self.slip(environment).await?,
                4 | 5 if step > 0 => self.run(environment, Goal::Destroy).await?,
                _ => self.run(environment, Goal::Apply).await?,
            }
        }
        self.converge(usual).await
    }

    fn save_the_file(&mut self) {
        let text = self.model.text();
        self.harness.write_stack(&text);
        self.story.push(format!("stack.hcl is now:\n{text}"));
    }

    fn any_place(&mut self) -> Option<String> {
        self.rng
            .choice(self.harness.servers().things.keys())
            .cloned()
    }

    fn any_stage(&mut self, wanted: impl Fn(Presence) -> bool) -> Option<Id> {
        let ids = 0..self.model.stages.len();
        self.rng.choice(Vec::from_iter(
            ids.filter(|id| wanted(self.model.stages[*id].presence)),
        ))
    }

    fn whole(&self, environment: &'static str, goal: Goal) -> Request {
        Request {
            environment,
            goal,
            selected: (0..self.model.stages.len()).collect(),
            approved: None,
        }
    }

    /// Random flags, and what they ask for.
    fn flags(&mut self, environment: &'static str, goal: Goal) -> (Options, Request) {
        let mut request = self.whole(environment, goal);
        let mut options = Options {
            parallelism: self.rng.usize(1..=4),
            fail_fast: self.rng.u8(..6) == 0,
            ..Options::default()
        };
        let only = self.any_stage(|it| it != Presence::Orphan);
        let Some(id) = only.filter(|_| self.rng.u8(..3) == 0) else {
            return (options, request);
        };
        let model = &self.model;
        options.only = vec![model.name(id)];
        match self.rng.u8(..5) {
            0 => options.with_dependencies = true,
            1 => options.with_dependents = true,
            2 if model.stages[id].keys != Keys::None => options.only[0] += "[\"a\"]",
            3 if goal == Goal::Destroy => options.forget = options.only.clone(),
            _ => {}
        }
        request.selected.retain(|other| {
            *other == id
                || (options.with_dependencies && model.with_dependencies(id).contains(other))
                || (options.with_dependents && model.with_dependencies(*other).contains(&id))
        });
        (options, request)
    }

    fn maybe_set_a_fault(&mut self) {
        let faults = [
            Fault::Error,
            Fault::Unreachable,
            Fault::Interrupt,
            Fault::Kill,
            Fault::Kill,
        ];
        let fault = self.rng.choice(faults).filter(|_| self.rng.u8(..5) < 2);
        let fault = fault.map(|fault| (fault, self.rng.usize(..6)));
        self.story
            .extend(fault.map(|it| format!("the next run meets {it:?}")));
        self.harness.servers().fault = fault;
    }

    fn person(&mut self) -> Person {
        let answers = [Answer::Yes, Answer::Yes, Answer::Yes, Answer::No];
        Person {
            answers: (0..self.rng.usize(1..=2))
                .map(|_| answers[self.rng.usize(..4)])
                .collect(),
            meddles_with: self.any_place().filter(|_| self.rng.u8(..3) == 0),
        }
    }

    async fn run(&mut self, environment: &'static str, goal: Goal) -> Verdict {
        let (options, mut request) = self.flags(environment, goal);
        let mut approval = Approval::Auto;
        if self.rng.bool() {
            (approval, request.approved) = (Approval::Ask, Some(Vec::new()));
        }
        self.maybe_set_a_fault();
        let person = self.person();
        let is_undisturbed = person.meddles_with.is_none();
        let succeeded = self.apply(&request, approval, &options, person).await?;
        match succeeded && is_undisturbed && goal == Goal::Apply && options.only.is_empty() {
            true => self.check_converged(environment),
            false => Ok(()),
        }
    }

    async fn save_a_plan(&mut self, environment: &'static str) -> Verdict {
        let goal = if self.rng.u8(..5) == 0 {
            Goal::Destroy
        } else {
            Goal::Apply
        };
        let (mut options, mut request) = self.flags(environment, goal);
        let file = self.harness.path("saved.plan");
        options.out = Some(file.clone());
        self.story.push(format!(
            "plan {goal:?} in {environment}, only {:?}",
            options.only
        ));
        let (ended, plan) = self.harness.plan(environment, goal, &options).await;
        request.approved = Some(Vec::new());
        self.check(&request, ended).await?;
        self.saved = plan.map(|plan| {
            request.approved = Some(plan.stages);
            (SavedPlan::read(&file).unwrap(), request)
        });
        Ok(())
    }

    /// The plan is kept, so it may be run again after a failure, or when it is stale.
    async fn apply_saved(&mut self) -> Verdict {
        let Some((saved, request)) = self.saved.clone() else {
            return Ok(());
        };
        let mut parts = vec![None];
        if request.goal == Goal::Apply && self.rng.u8(..6) == 0 {
            let is_declared = |id: &Id| {
                matches!(
                    self.model.stages[*id].presence,
                    Presence::Live | Presence::Disabled
                )
            };
            let stages = (0..self.model.stages.len())
                .filter(is_declared)
                .map(|id| self.model.name(id));
            parts = ["begin".to_owned()]
                .into_iter()
                .chain(stages)
                .chain(["end".to_owned()])
                .map(Some)
                .collect();
        }
        self.maybe_set_a_fault();
        for part in parts {
            let label = if part.is_some() {
                "a part of a saved plan"
            } else {
                "a saved plan"
            };
            let (approval, options) = (
                Approval::Saved(Box::new(saved.clone())),
                Options {
                    part,
                    ..Options::default()
                },
            );
            if !self
                .apply(&request, approval, &options, Person::default())
                .await?
            {
                break;
            }
            self.reached.insert(label);
        }
        Ok(())
    }

    /// Applies a careless edit to a stage that is built, and then takes the edit back.
    async fn slip(&mut self, environment: &'static str) -> Verdict {
        let id = self.any_stage(|it| it == Presence::Live);
        let is_built = |id: &Id| {
            self.model.stages[*id].keys == Keys::None && self.invariants.is_built(*id, environment)
        };
        let Some(id) = id.filter(is_built) else {
            return self.run(environment, Goal::Apply).await;
        };
        self.model.stages[id].slip = self
            .rng
            .choice([Slip::OtherPlace, Slip::RenamedWithoutMoved]);
        self.model.stages[id].v += 1;
        self.save_the_file();
        let options = Options {
            only: vec![self.model.name(id)],
            ..Options::default()
        };
        self.apply(
            &self.whole(environment, Goal::Apply),
            Approval::Auto,
            &options,
            Person::default(),
        )
        .await?;
        self.model.stages[id].slip = None;
        self.save_the_file();
        Ok(())
    }

    /// With the guards lifted and no faults, one apply has to finish whatever was left.
    async fn converge(&mut self, environment: &'static str) -> Verdict {
        self.model.lift_every_guard();
        self.save_the_file();
        let (request, options) = (self.whole(environment, Goal::Apply), Options::default());
        if !self
            .apply(&request, Approval::Auto, &options, Person::default())
            .await?
        {
            return match self.invariants.is_contested(&self.model, environment) {
                true => Ok(()),
                false => Err("convergence: the last apply failed".to_owned()),
            };
        }
        self.check_converged(environment)?;
        self.reached.insert("convergence");
        if self.rng.u8(..16) == 0 {
            let (ended, plan) = self.harness.plan(environment, Goal::Apply, &options).await;
            if plan.as_ref().is_none_or(|plan| plan.has_changes()) {
                return Err(format!("convergence: the next plan is {plan:?}, {ended:?}"));
            }
        }
        Ok(())
    }

    fn check_converged(&self, environment: &str) -> Verdict {
        (self.invariants).check_converged(&self.model, environment, &self.harness.servers().things)
    }

    /// Says whether the run succeeded.
    async fn apply(
        &mut self,
        request: &Request,
        approval: Approval,
        options: &Options,
        person: Person,
    ) -> Result<bool, String> {
        let how = match approval {
            Approval::Ask => format!(
                "answering {:?}, meddling with {:?}",
                person.answers, person.meddles_with
            ),
            Approval::Auto => "--auto-approve".to_owned(),
            Approval::Saved(_) => format!("the saved plan, part {:?}", options.part),
        };
        let Request {
            goal,
            environment,
            selected,
            ..
        } = request;
        self.story.push(format!(
            "{goal:?} {selected:?} in {environment}: {how}, only {:?}, forget {:?}",
            options.only, options.forget
        ));
        let ended = self
            .harness
            .apply(environment, *goal, approval, options, person)
            .await;
        let succeeded = ended.status == Some(Status::Succeeded);
        self.check(request, ended).await.map(|()| succeeded)
    }

    async fn check(&mut self, request: &Request, ended: Ended) -> Verdict {
        let records = self.harness.records(request.environment).await;
        let mut servers = self.harness.servers();
        let writes = std::mem::take(&mut servers.writes);
        let line = |it: &Write| format!("  {} in {}: {:?}", it.stage, it.place, it.changes);
        self.story.extend(writes.iter().map(line));
        self.story
            .push(format!("  ended: {:?} {:?}", ended.status, ended.errors));

        let says = |text: &str| ended.errors.iter().any(|error| error.contains(text));
        let signs = [
            ("a kill", ended.status.is_none() && !writes.is_empty()),
            (
                "an interrupt",
                ended.status == Some(Status::Interrupted) && !writes.is_empty(),
            ),
            (
                "a stop for approval",
                ended.status == Some(Status::Unapproved) && !writes.is_empty(),
            ),
            (
                "a removal",
                request.goal == Goal::Apply && writes.iter().any(|it| it.empties),
            ),
            (
                "another environment's place",
                says("would take what belongs to"),
            ),
            ("another stage's place", says("would share")),
            ("a place that moved", says("would move away")),
            ("prevent_destroy", says("prevent_destroy")),
            ("a dependent in the way", says("which would be destroyed")),
        ];
        self.reached
            .extend(signs.iter().filter(|(_, is)| *is).map(|(sign, _)| sign));
        if says("a fault in stack itself") {
            return Err("a job panicked".to_owned());
        }
        (self.invariants).check_run(
            &self.model,
            request,
            &writes,
            ended.transcript,
            &servers.things,
        )?;
        (self.invariants).check_ledger(request.environment, records, &servers.things)
    }
}

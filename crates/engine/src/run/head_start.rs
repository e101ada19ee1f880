//! What was begun for a stage before its turn, and how the stage's own job takes it over.

use std::collections::BTreeSet;
use std::time::Instant;

use futures::future::BoxFuture;
use stack_hcl_parse::eval::Value;
use tokio::sync::oneshot;

use super::first_plan::Earlier;
use super::stage::StageWork;
use crate::event::Activity;
use crate::plan::Goal;
use crate::step::Step;
use crate::system::sync::locked;

#[derive(Default)]
pub(super) struct HeadStart {
    /// The step that prepared the tool, if that went well.
    prepared: Option<oneshot::Receiver<Step>>,
    guess: Option<Guess>,
}

/// A plan with the inputs that the earlier stages give if they do not change.
struct Guess {
    arguments: Value,
    step: Step,
    plan: oneshot::Receiver<Earlier>,
    /// Dropping it calls the plan off.
    wanted: oneshot::Sender<()>,
}

impl StageWork {
    pub(super) fn prepare_ahead(self) -> BoxFuture<'static, ()> {
        let (sender, receiver) = oneshot::channel();
        self.note_head_start(|start| start.prepared = Some(receiver));
        let step = self.step.speculative();
        let mut driver = self.driver(step.clone());
        Box::pin(async move {
            // The stage's own job tries again, and reports what is wrong.
            if driver.prepare().await.is_ok() {
                drop(sender.send(step));
            }
        })
    }

    /// `guessed` names the inputs that come from stages which have not finished.
    pub(super) fn plan_ahead(mut self, guessed: BTreeSet<String>) -> BoxFuture<'static, ()> {
        let ((sender, plan), (wanted, unwanted)) = (oneshot::channel(), oneshot::channel::<()>());
        let (step, arguments) = (self.step.speculative(), self.config.arguments.clone());
        let guess = Guess {
            arguments: arguments.clone(),
            step: step.clone(),
            plan,
            wanted,
        };
        self.note_head_start(|start| start.guess = Some(guess));
        self.scope.guessed_inputs = Some(guessed);
        let mut driver = self.driver(step.clone());
        Box::pin(async move {
            // Not called off: the stage needs it in any case.
            if driver.prepare().await.is_err() {
                return;
            }
            let inventory = self.inventory().await;
            let mut planning = driver.plan(Goal::Apply);
            let planned = tokio::select! {
                biased;
                _ = unwanted => {
                    step.cancel();
                    // The tool is waited for, so that it lets go of the state's lock.
                    drop((&mut planning).await);
                    None
                }
                planned = &mut planning => planned.ok(),
            };
            drop(planning);
            if let Some(planned) = planned.filter(|planned| planned.plan.deferred.is_empty()) {
                drop(sender.send(Earlier {
                    arguments,
                    goal: Goal::Apply,
                    driver,
                    planned,
                    at: Instant::now(),
                    inventory,
                }));
            }
        })
    }

    /// Waits for what was begun, and gives its plan if the inputs proved right.
    pub(super) async fn take_head_start(&self) -> Option<Earlier> {
        let HeadStart { prepared, guess } =
            locked(&self.run.head_starts).remove(&self.config.address)?;
        // A preview has changed nothing yet. In an apply, an earlier stage may have changed what this one sees.
        let is_same_world = self.scope.preview || self.wake.pending.is_empty();
        let guess = guess.map(|guess| {
            let is_right = is_same_world && guess.arguments == self.config.arguments;
            (guess.step, guess.plan, is_right.then_some(guess.wanted))
        });
        if let Some(prepared) = prepared {
            let _timed = self.step.stopwatch(Activity::Init);
            prepared.await.iter().for_each(Step::reveal);
        }
        let (step, plan, wanted) = guess?;
        self.step.status("planning");
        let _timed = self.step.stopwatch(Activity::Plan);
        let earlier = plan.await.ok()?;
        (wanted.is_some() && (self.scope.preview || earlier.is_fresh())).then(|| {
            step.reveal();
            earlier
        })
    }

    fn note_head_start(&self, note: impl FnOnce(&mut HeadStart)) {
        let mut head_starts = locked(&self.run.head_starts);
        note(head_starts.entry(self.config.address.clone()).or_default());
    }
}

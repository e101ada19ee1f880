//! Work that is begun for a stage before its turn, and how the stage's own job takes it over.

use std::time::Instant;

use futures::future::BoxFuture;
use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::Via;
use tokio::sync::oneshot;

use super::fingerprint;
use super::instance::StageRun;
use crate::event::Activity;
use crate::plan::Goal;
use crate::run::job::carryover::HeldPlan;
use crate::step::Step;

/// What has been begun for one instance. Dropping it cancels the plan.
#[derive(Default)]
pub(crate) struct Speculated {
    /// Gives the step that prepared the tool, if that went well.
    prepared: Option<oneshot::Receiver<Step>>,
    plan: Option<SpeculativePlan>,
}

/// A plan with the inputs that the earlier stages give if they do not change.
struct SpeculativePlan {
    arguments: Value,
    step: Step,
    outcome: oneshot::Receiver<HeldPlan>,
    /// Dropping it cancels the plan.
    wanted: oneshot::Sender<()>,
}

impl Speculated {
    /// The work of preparing the stage's tool.
    pub(crate) fn prepare(&mut self, stage: &StageRun) -> BoxFuture<'static, ()> {
        let (sender, receiver) = oneshot::channel();
        self.prepared = Some(receiver);
        let step = stage.step.speculative();
        let mut driver = stage.driver(step.clone());
        Box::pin(async move {
            // The stage's own job tries again, and reports what is wrong.
            if driver.prepare().await.is_ok() {
                drop(sender.send(step));
            }
        })
    }

    /// The work of planning the stage. `guesses` are its inputs from stages that have not finished.
    pub(crate) fn plan(
        &mut self,
        mut stage: StageRun,
        guesses: Vec<Via>,
    ) -> BoxFuture<'static, ()> {
        let ((sender, outcome), (wanted, unwanted)) =
            (oneshot::channel(), oneshot::channel::<()>());
        let (step, arguments) = (stage.step.speculative(), stage.config.arguments.clone());
        self.plan = Some(SpeculativePlan {
            arguments: arguments.clone(),
            step: step.clone(),
            outcome,
            wanted,
        });
        stage.situation.guesses = Some(guesses);
        let mut driver = stage.driver(step.clone());
        Box::pin(async move {
            // This is never cancelled, as the stage needs it in any case.
            if driver.prepare().await.is_err() {
                return;
            }
            let inventory = fingerprint::inventory(&stage).await;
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
                drop(sender.send(HeldPlan {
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

    /// Waits for what was begun, and gives its plan if the guesses proved right.
    pub(super) async fn finish(self, stage: &StageRun) -> Option<HeldPlan> {
        let is_preview = stage.situation.preview;
        // A preview has changed nothing yet. In an apply, an earlier stage may have changed what this one sees.
        let is_same_world =
            (is_preview && !stage.awaits_files()) || stage.upstream.pending.is_empty();
        let plan = self.plan.map(|plan| {
            let is_right = is_same_world && plan.arguments == stage.config.arguments;
            (plan.step, plan.outcome, is_right.then_some(plan.wanted))
        });
        if let Some(prepared) = self.prepared {
            let _timed = stage.step.stopwatch(Activity::Init);
            prepared.await.iter().for_each(|step| step.reveal());
        }
        let (step, outcome, wanted) = plan?;
        stage.step.status("planning");
        let _timed = stage.step.stopwatch(Activity::Plan);
        let held = outcome.await.ok()?;
        let is_outdated =
            held.planned.plan.facts.reads_for_itself && !stage.situation.pending.is_empty();
        (wanted.is_some() && !is_outdated && (is_preview || held.is_fresh())).then(|| {
            step.reveal();
            held
        })
    }
}

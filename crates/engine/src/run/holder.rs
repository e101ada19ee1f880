//! Any driver behind one type, holding the ticket of its latest plan.

use futures::future::BoxFuture;
use stack_hcl_parse::stack::{StageConfig, ToolConfig};
use stack_hcl_parse::syntax::Diagnostic;

use crate::event::Activity;
use crate::failure::Failure;
use crate::kinds::Occupant;
use crate::kinds::helm::Helm;
use crate::kinds::nomad::Nomad;
use crate::kinds::task::Task;
use crate::kinds::terraform::{Scope, Terraform};
use crate::kinds::{Applied, Basis, Driver, Observed, Planned, Situation};
use crate::ledger::Record;
use crate::plan::{Findings, Goal, StagePlan};
use crate::step::Step;

pub(super) trait AnyDriver: Send {
    fn prepare(&mut self) -> BoxFuture<'_, Result<(), Failure>>;
    fn basis(&mut self) -> BoxFuture<'_, Result<Option<Basis>, Failure>>;
    fn observe(&mut self) -> BoxFuture<'_, Result<Observed, Failure>>;
    fn plan(&mut self, goal: Goal) -> BoxFuture<'_, Result<Planned<()>, Failure>>;
    fn apply(&mut self) -> BoxFuture<'_, Result<Applied, Failure>>;
    fn drift<'a>(
        &'a mut self,
        plan: &'a StagePlan,
        applied: Option<&'a Record>,
    ) -> BoxFuture<'a, Result<Findings, Failure>>;
    fn occupant(&self) -> Option<Occupant>;
    fn memos(&self) -> Vec<(&'static str, Option<serde_json::Value>)>;
}

pub(super) fn driver(
    step: Step,
    config: &StageConfig,
    situation: Situation,
    scope: Scope,
) -> Box<dyn AnyDriver> {
    fn hold<D: Driver + 'static>(step: Step, driver: impl FnOnce(Step) -> D) -> Box<dyn AnyDriver> {
        Box::new(Holder {
            driver: driver(step.clone()),
            step,
            ticket: None,
        })
    }
    match &config.tool {
        ToolConfig::Terraform(tool) => hold(step, |step| {
            Terraform::new(step, config, tool, situation, scope)
        }),
        ToolConfig::Helm(tool) => hold(step, |step| Helm::new(step, config, tool, situation)),
        ToolConfig::Nomad(tool) => hold(step, |step| Nomad::new(step, config, tool, situation)),
        ToolConfig::Task(tool) => hold(step, |step| Task::new(step, config, tool, situation)),
    }
}

struct Holder<D: Driver> {
    step: Step,
    driver: D,
    ticket: Option<D::Ticket>,
}

impl<D: Driver> AnyDriver for Holder<D> {
    fn memos(&self) -> Vec<(&'static str, Option<serde_json::Value>)> {
        self.driver.memos()
    }

    fn occupant(&self) -> Option<Occupant> {
        self.driver.occupant()
    }

    fn prepare(&mut self) -> BoxFuture<'_, Result<(), Failure>> {
        Box::pin(self.driver.prepare())
    }

    fn basis(&mut self) -> BoxFuture<'_, Result<Option<Basis>, Failure>> {
        Box::pin(self.driver.basis())
    }

    fn drift<'a>(
        &'a mut self,
        plan: &'a StagePlan,
        applied: Option<&'a Record>,
    ) -> BoxFuture<'a, Result<Findings, Failure>> {
        Box::pin(self.driver.drift(plan, applied))
    }

    fn observe(&mut self) -> BoxFuture<'_, Result<Observed, Failure>> {
        Box::pin(self.driver.observe())
    }

    fn plan(&mut self, goal: Goal) -> BoxFuture<'_, Result<Planned<()>, Failure>> {
        Box::pin(async move {
            let _timed = self.step.stopwatch(Activity::Plan);
            self.ticket = None;
            let Planned {
                plan,
                value,
                place,
                ticket,
            } = self.driver.plan(goal).await?;
            self.ticket = ticket;
            Ok(Planned {
                plan,
                value,
                place,
                ticket: self.ticket.as_ref().map(|_| ()),
            })
        })
    }

    fn apply(&mut self) -> BoxFuture<'_, Result<Applied, Failure>> {
        Box::pin(async move {
            let ticket = self
                .ticket
                .take()
                .ok_or_else(|| Diagnostic::error("there is no plan to apply"))?;
            let _timed = self.step.stopwatch(Activity::Apply);
            self.driver.apply(ticket).await
        })
    }
}

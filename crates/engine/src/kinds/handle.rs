//! Any kind's driver behind one type, holding the ticket of its latest plan.

use std::panic::RefUnwindSafe;
use std::sync::Arc;

use futures::future::BoxFuture;
use stack_hcl_parse::stack::StageConfig;
use stack_hcl_parse::syntax::Diagnostic;

use super::driver::{Applied, Basis, Driver, Memos, Observed, Occupant, Planned, Shell};
use super::situation::Situation;
use crate::event::Activity;
use crate::failure::Failure;
use crate::ledger::Record;
use crate::plan::{DriftCheck, Goal, StagePlan};
use crate::step::Step;

pub(crate) type Handle = Box<dyn AnyDriver>;

/// Makes the driver of each stage instance. Tests pass their own.
pub(crate) type Drivers =
    Arc<dyn Fn(Step, &StageConfig, Situation) -> Handle + Send + Sync + RefUnwindSafe>;

type Answer<'a, T> = BoxFuture<'a, Result<T, Failure>>;

/// [`Driver`] without its ticket's type, so that it can be boxed.
pub(crate) trait AnyDriver: Send {
    fn observe(&mut self) -> Answer<'_, Observed>;
    fn plan(&mut self, goal: Goal) -> Answer<'_, Planned<()>>;
    fn apply(&mut self) -> Answer<'_, Applied>;
    fn prepare(&mut self) -> Answer<'_, ()>;
    fn basis(&mut self) -> Answer<'_, Option<Basis>>;
    fn drift<'a>(
        &'a mut self,
        plan: &'a StagePlan,
        applied: Option<&'a Record>,
    ) -> Answer<'a, DriftCheck>;
    fn shell(&mut self) -> Answer<'_, Option<Shell>>;
    fn pin(&mut self) -> Answer<'_, bool>;
    fn recover(&mut self) -> Answer<'_, Option<String>>;
    fn occupant(&self) -> Option<Occupant>;
    fn memos(&self) -> Memos;
}

pub(crate) fn boxed(step: Step, driver: impl Driver + 'static) -> Handle {
    Box::new(WithTicket {
        step,
        driver,
        ticket: None,
    })
}

struct WithTicket<D: Driver> {
    step: Step,
    driver: D,
    ticket: Option<D::Ticket>,
}

impl<D: Driver> AnyDriver for WithTicket<D> {
    fn observe(&mut self) -> Answer<'_, Observed> {
        Box::pin(self.driver.observe())
    }

    fn plan(&mut self, goal: Goal) -> Answer<'_, Planned<()>> {
        Box::pin(async move {
            let _timed = self.step.stopwatch(Activity::Plan);
            self.ticket = None;
            let planned = self.driver.plan(goal).await?;
            self.ticket = planned.ticket;
            Ok(Planned {
                plan: planned.plan,
                value: planned.value,
                place: planned.place,
                sends: planned.sends,
                ticket: self.ticket.as_ref().map(|_| ()),
            })
        })
    }

    fn apply(&mut self) -> Answer<'_, Applied> {
        Box::pin(async move {
            let ticket = self.ticket.take();
            let ticket = ticket.ok_or_else(|| Diagnostic::error("there is no plan to apply"))?;
            let _timed = self.step.stopwatch(Activity::Apply);
            self.driver.apply(ticket).await
        })
    }

    fn prepare(&mut self) -> Answer<'_, ()> {
        Box::pin(self.driver.prepare())
    }

    fn basis(&mut self) -> Answer<'_, Option<Basis>> {
        Box::pin(self.driver.basis())
    }

    fn drift<'a>(
        &'a mut self,
        plan: &'a StagePlan,
        applied: Option<&'a Record>,
    ) -> Answer<'a, DriftCheck> {
        Box::pin(self.driver.drift(plan, applied))
    }

    fn shell(&mut self) -> Answer<'_, Option<Shell>> {
        Box::pin(self.driver.shell())
    }

    fn pin(&mut self) -> Answer<'_, bool> {
        Box::pin(self.driver.pin())
    }

    fn recover(&mut self) -> Answer<'_, Option<String>> {
        Box::pin(self.driver.recover())
    }

    fn occupant(&self) -> Option<Occupant> {
        self.driver.occupant()
    }

    fn memos(&self) -> Memos {
        self.driver.memos()
    }
}

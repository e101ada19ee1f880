//! Tasks: commands that change things and return nothing.

mod apply;
mod drift;
mod effects;
mod fingerprint;
mod instance;
mod kind;
mod plan;
mod project;

use self::instance::Task;
pub(crate) use self::kind::TRAITS;
use self::plan::{Ticket, no_value};
use crate::failure::Failure;
use crate::kinds::driver::{Applied, Basis, Driver, Memos, Observed, Occupant, Planned, Shell};
use crate::ledger::Record;
use crate::plan::{DriftCheck, Goal, StagePlan};

impl Driver for Task {
    type Ticket = Ticket;

    async fn pin(&mut self) -> Result<bool, Failure> {
        Ok(true)
    }

    async fn prepare(&mut self) -> Result<(), Failure> {
        Ok(())
    }

    async fn basis(&mut self) -> Result<Option<Basis>, Failure> {
        Ok(None)
    }

    async fn shell(&mut self) -> Result<Option<Shell>, Failure> {
        let Some((env, dir)) = self.env.known().zip(self.config.dir.known()) else {
            return Ok(None);
        };
        let command = self.step.command("").envs(env).dir(dir);
        Shell::on_cluster(&self.step, command, &self.env, self.config.cluster.as_ref())
    }

    async fn recover(&mut self) -> Result<Option<String>, Failure> {
        Ok(None)
    }

    async fn observe(&mut self) -> Result<Observed, Failure> {
        Ok(match &self.config.unless {
            _ if self.memo().is_some() => Observed::Present(no_value()),
            Some(unless) if !self.can_ask(unless) => Observed::Unknown,
            Some(unless) if self.is_done(unless).await? => Observed::Present(no_value()),
            _ => Observed::Absent(no_value()),
        })
    }

    async fn plan(&mut self, goal: Goal) -> Result<Planned<Ticket>, Failure> {
        if goal == Goal::Destroy {
            return plan::for_destroy(self).await;
        }
        let mut planned = plan::for_apply(self).await?;
        if self.config.unless.is_some() && !self.config.triggers.is_null() {
            planned.plan.notes.push(
                "`triggers` has no effect, as `unless` decides whether the task runs".to_owned(),
            );
        }
        if self.situation.preview && planned.plan.action.is_pending() {
            let is_expected = self.config.unless.is_none() || planned.plan.deferred.is_empty();
            planned.plan.facts.effects = effects::of(self, is_expected).into();
        }
        Ok(planned)
    }

    async fn drift(
        &mut self,
        plan: &StagePlan,
        applied: Option<&Record>,
    ) -> Result<DriftCheck, Failure> {
        Ok(drift::find(self, plan, applied))
    }

    fn occupant(&self) -> Option<Occupant> {
        None
    }

    fn memos(&self) -> Memos {
        drift::memos(self)
    }

    async fn apply(&mut self, ticket: Ticket) -> Result<Applied, Failure> {
        match ticket {
            Ticket::Run => apply::run(self).await?,
            Ticket::Destroy => apply::destroy(self).await?,
        }
        Ok(Applied::Done(no_value()))
    }
}

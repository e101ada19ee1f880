//! One Helm release.
//!
//! Helm renders, installs and uninstalls. What is there already, the release's history and its live
//! objects, is read from the cluster, so an unchanged stage costs one dry run, and a listing of `crds/`.

mod apply;
mod chart;
mod cli;
mod drift;
mod forecast;
mod instance;
mod kind;
mod kubernetes;
mod plan;
mod prepare;
mod project;
mod release;
mod render;

use stack_hcl_parse::eval::Value;

use self::instance::Helm;
pub(crate) use self::kind::TRAITS;
pub(crate) use self::kubernetes::yaml;
use self::plan::ticket::Ticket;
use self::plan::{basis, uninstall};
pub(crate) use self::project::values::{ValuesCheck, declared_values};
use self::release::{APPLIED_REVISION, Condition};
use crate::failure::Failure;
use crate::kinds::driver::{Applied, Basis, Driver, Memos, Observed, Occupant, Planned, Shell};
use crate::ledger::Record;
use crate::plan::{DriftCheck, Goal, Sends, StagePlan};
use crate::system::sync::locked;

impl Driver for Helm {
    type Ticket = Ticket;

    async fn observe(&mut self) -> Result<Observed, Failure> {
        Ok(match self.find(Goal::Apply).await? {
            None => Observed::Unknown,
            Some((_, None)) => Observed::Absent(self.value(Value::null())),
            Some((_, Some(history))) => Observed::Present(self.value(history.latest.value())),
        })
    }

    async fn plan(&mut self, goal: Goal) -> Result<Planned<Ticket>, Failure> {
        match goal {
            Goal::Apply => plan::for_apply(self).await,
            Goal::Destroy => Ok(Planned {
                sends: Sends::Nothing,
                ..uninstall::plan(self).await?
            }),
        }
    }

    async fn pin(&mut self) -> Result<bool, Failure> {
        chart::pin::pin(&self.step, &self.common, &self.config).await
    }

    async fn prepare(&mut self) -> Result<(), Failure> {
        Ok(())
    }

    async fn shell(&mut self) -> Result<Option<Shell>, Failure> {
        let (env, Some(namespace)) = (&self.common.env, self.config.namespace.known()) else {
            return Ok(None);
        };
        let variables = env.known().into_iter().flatten();
        let command = self.step.command("").envs(variables);
        let command = command.env("HELM_NAMESPACE", namespace);
        Shell::on_cluster(&self.step, command, env, self.config.cluster.as_ref())
    }

    /// Frees a release that a dead Helm left pending, and says what it did.
    async fn recover(&mut self) -> Result<Option<String>, Failure> {
        let Some(connection) = self.connect(Goal::Destroy).await? else {
            return Ok(None);
        };
        let latest = connection.history().await?.map(|history| history.latest);
        let Some(pending) = latest.filter(|latest| latest.condition() == Condition::Pending) else {
            return Ok(None);
        };
        connection.store().mark_failed(&pending).await?;
        Ok(Some(format!(
            "revision {} of release {} was {}; it is now marked as failed, and the next apply tries again",
            pending.number,
            connection.release,
            pending.status()
        )))
    }

    async fn basis(&mut self) -> Result<Option<Basis>, Failure> {
        basis::of(self).await
    }

    async fn drift(
        &mut self,
        _: &StagePlan,
        applied: Option<&Record>,
    ) -> Result<DriftCheck, Failure> {
        drift::find(self, applied.is_some()).await
    }

    fn occupant(&self) -> Option<Occupant> {
        locked(&self.occupant).clone()
    }

    fn memos(&self) -> Memos {
        let memo = |revision| (APPLIED_REVISION, serde_json::to_value(revision).ok());
        self.in_sync.get().map(memo).into_iter().collect()
    }

    async fn apply(&mut self, ticket: Ticket) -> Result<Applied, Failure> {
        let revision = apply::run(self, ticket).await?;
        Ok(Applied::Done(self.value(revision)))
    }
}

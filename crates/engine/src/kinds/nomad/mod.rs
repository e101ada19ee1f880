//! Nomad jobs. The CLI only renders the jobspec; planning, registering, waiting and stopping go
//! over HTTP, with the job as JSON that we pass along.

mod api;
mod apply;
mod drift;
mod health;
mod instance;
mod jobspec;
mod kind;
mod memo;
mod plan;
mod project;
mod value;

use self::instance::Nomad;
use self::jobspec::ENV_PREFIX;
pub(crate) use self::kind::TRAITS;
use self::memo::APPLIED_INDICES;
use self::plan::ticket::Ticket;
use crate::failure::Failure;
use crate::kinds::driver::{Applied, Basis, Driver, Memos, Observed, Occupant, Planned, Shell};
use crate::ledger::Record;
use crate::plan::{DriftCheck, Goal, StagePlan};
use crate::system::sync::locked;

impl Driver for Nomad {
    type Ticket = Ticket;

    async fn prepare(&mut self) -> Result<(), Failure> {
        Ok(())
    }

    async fn shell(&mut self) -> Result<Option<Shell>, Failure> {
        let env = &self.common.env;
        let mut command = self.step.command("");
        command = command.envs(env.known().into_iter().flatten());
        for (name, setting) in [
            ("NOMAD_ADDR", &self.config.address),
            ("NOMAD_TOKEN", &self.config.token),
            ("NOMAD_NAMESPACE", &self.config.namespace),
            ("NOMAD_REGION", &self.config.region),
        ] {
            match setting.as_ref().map(|setting| setting.known()) {
                Some(Some(value)) => command = command.env(name, value),
                Some(None) => return Ok(None),
                None => {}
            }
        }
        Shell::on_cluster(&self.step, command, env, None)
    }

    /// Nomad finishes a registration by itself, so nothing is ever left pending.
    async fn recover(&mut self) -> Result<Option<String>, Failure> {
        Ok(None)
    }

    async fn basis(&mut self) -> Result<Option<Basis>, Failure> {
        let mut basis = Basis::default();
        let command = self.step.command("nomad").arg("version");
        let version = self.step.tool_version("nomad", command).await?;
        basis.facts.extend(version.lines().next().map(String::from));
        for name in ["NOMAD_ADDR", "NOMAD_NAMESPACE", "NOMAD_REGION"] {
            basis.add_variable(&self.step, name);
        }
        let names = self.step.host().env.keys().filter_map(|name| name.to_str());
        for name in names.filter(|name| name.starts_with(ENV_PREFIX)) {
            basis.may_hold_a_secret |= basis.add_variable(&self.step, name);
        }
        Ok(Some(basis))
    }

    async fn observe(&mut self) -> Result<Observed, Failure> {
        let Some(api) = self.api().await? else {
            return Ok(Observed::Unknown);
        };
        Ok(match self.read(&api).await? {
            Some(live) => Observed::Present(value::of_live(&api, &live.state).await?),
            None => Observed::Absent(value::without_services(Some(&api.job))),
        })
    }

    async fn plan(&mut self, goal: Goal) -> Result<Planned<Ticket>, Failure> {
        match goal {
            Goal::Apply => plan::for_apply(self).await,
            Goal::Destroy => plan::for_destroy(self).await,
        }
    }

    async fn drift(
        &mut self,
        plan: &StagePlan,
        applied: Option<&Record>,
    ) -> Result<DriftCheck, Failure> {
        if !plan.action.is_pending() {
            return Ok(DriftCheck::default());
        }
        drift::find(self, applied.is_some()).await
    }

    fn occupant(&self) -> Option<Occupant> {
        locked(&self.occupant).clone()
    }

    fn memos(&self) -> Memos {
        let index = self.in_sync.get().into_iter();
        index
            .map(|index| (APPLIED_INDICES, Some(vec![*index].into())))
            .collect()
    }

    async fn apply(&mut self, ticket: Ticket) -> Result<Applied, Failure> {
        apply::run(self, ticket).await.map(Applied::Done)
    }
}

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
mod pack;
mod place;
mod plan;
mod project;
mod value;

use stack_hcl_parse::eval::may_read_files;

use self::instance::Nomad;
use self::jobspec::{ENV_PREFIX, of_pack};
pub(crate) use self::kind::TRAITS;

use self::plan::ticket::Ticket;
use crate::failure::Failure;
use crate::kinds::driver::{Applied, Basis, Driver, Memos, Observed, Occupant, Planned, Shell};
use crate::ledger::Record;
use crate::plan::{DriftCheck, Goal, StagePlan};
use crate::system::git;

impl Driver for Nomad {
    type Ticket = Ticket;

    async fn pin(&mut self) -> Result<bool, Failure> {
        let Some(pack) = &self.config.pack else {
            return Ok(true);
        };
        let Some(source) = pack.known() else {
            return Ok(false);
        };
        git::checkout(&self.step, source, pack.span()).await?;
        Ok(true)
    }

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
        if let Some(source) = &self.config.pack {
            let stage = (&self.common, &self.config);
            let Some((pack, commit)) = of_pack::open(&self.step, stage, source).await? else {
                return Ok(None);
            };
            // The files that a pack from git reads are not all among the stage's sources.
            let expansion = pack.expand(false, false)?;
            let trace = &expansion.trace;
            let reads_files = trace.files.iter().any(|it| !it.starts_with(&pack.pack.dir))
                || expansion.jobspecs.values().any(|text| may_read_files(text));
            if trace.reads_env || trace.uuids > 0 || (commit.is_some() && reads_files) {
                return Ok(None);
            }
            basis.facts.extend(commit);
            for name in pack::env_names(&pack.pack) {
                basis.may_hold_a_secret |= basis.add_variable(&self.step, &name);
            }
        }
        Ok(Some(basis))
    }

    async fn observe(&mut self) -> Result<Observed, Failure> {
        match self.locate().await? {
            Some((connection, keys)) => self.observe_jobs(&connection, &keys).await,
            None => Ok(Observed::Unknown),
        }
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
        drift::find(self, plan, applied.is_some()).await
    }

    fn occupant(&self) -> Option<Occupant> {
        Nomad::occupant(self)
    }

    fn memos(&self) -> Memos {
        Nomad::memos(self)
    }

    async fn apply(&mut self, ticket: Ticket) -> Result<Applied, Failure> {
        apply::run(self, ticket).await.map(Applied::Done)
    }
}

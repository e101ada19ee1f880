//! Terraform and OpenTofu, applied in as many `-target` rounds as the module needs.

mod attempt;
mod basis;
mod changes;
mod contents;
mod destroy;
mod diagnosis;
mod drift;
mod early;
mod engine;
mod feeders;
mod files;
mod init;
mod initialised;
mod inputs;
mod leads;
mod location;
mod migrate;
mod moves;
mod overlay;
mod plan_file;
mod plugin_cache;
mod problem;
mod providers;
mod redact;
mod refresh;
mod remote;
mod report;
mod round;
pub(crate) mod rounds;
mod scratch;
mod sealed;
mod settings;
mod site;
mod stale;
mod stall;
mod state;
mod steering;
mod stream;
mod survey;
mod taint;
mod targets;
mod terms;
mod triggers;
mod unsaved;
mod value;
mod workspace;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::eval::View;
use stack_hcl_parse::stack::{StageConfig, TerraformConfig};

pub(crate) use drift::note_resources;
pub(crate) use engine::{base_command, choose_engine};
pub(crate) use initialised::stack_files_using;
pub(crate) use leads::Leads;
pub(crate) use location::backend_arguments;
use migrate::Origin;
pub(crate) use migrate::abandoned_places;
pub(crate) use remote::{Backend, Remote};
use round::{History, SavedRound};
use site::Site;
pub(crate) use steering::{
    backend_may_read_inputs, declared_workspace, may_use_workspace, usual_workspace,
};

use super::Occupant;
use super::terraform::rounds::shell_word;
use super::{Applied, Basis, Driver, Observed, Planned, Situation};
use crate::failure::Failure;
use crate::failure::FailureKind;
use crate::graph::{Export, LateLinks};
use crate::ledger::Identity;
use crate::ledger::Record;
use crate::plan::{Findings, Goal, StagePlan};
use crate::step::Step;
use crate::system::env_changes::EnvChanges;
use crate::system::process::Command;
pub(crate) use value::note_null_outputs;

/// The memo of the state's serial, as the last run left it.
pub(crate) const STATE_SERIAL: &str = "state_serial";

/// What the run asks of a Terraform stage beyond its arguments.
#[derive(Clone, Debug)]
pub(crate) struct Scope {
    pub preview: bool,
    /// There is no stack file.
    pub implicit: bool,
    /// Terraform's own environment counts as usual.
    pub passthrough: bool,
    pub stack_file: Option<PathBuf>,
    /// The plan is saved, or held against a saved one, so it has to say which versions it rests on.
    pub pins_versions: bool,
    pub lock_timeout: Duration,
    pub replace: Vec<String>,
    pub migrate_state: bool,
    pub leads: Leads,
    /// Only what needs no later stage is applied, and these are read from it.
    pub early: Option<Vec<Export>>,
    /// Only what depends on these is destroyed.
    pub destroy_only: Option<LateLinks>,
    /// The blocks that each input, and each `gate`, is still waiting for.
    pub input_waits: BTreeMap<String, BTreeSet<String>>,
    pub gate_waits: BTreeMap<usize, BTreeSet<String>>,
    /// Set if the stage is planned before its turn: the inputs that may yet prove wrong.
    pub guessed_inputs: Option<BTreeSet<String>>,
}

/// A stage instance, and what the run asks of it.
struct Request {
    step: Step,
    common: StageConfig,
    config: TerraformConfig,
    situation: Situation,
    scope: Scope,
}

impl Request {
    fn gate_arguments(&self) -> Vec<Value> {
        match self
            .common
            .arguments
            .get("gate")
            .as_ref()
            .map(Value::expose)
        {
            Some(View::Sequence(gates)) => gates.to_vec(),
            _ => Vec::new(),
        }
    }

    fn env_of_gate(&self, index: usize) -> EnvChanges {
        let is_known = self
            .config
            .gates
            .get(index)
            .is_some_and(|gate| gate.env.known().is_some());
        let arguments = self.gate_arguments();
        arguments
            .get(index)
            .filter(|_| is_known)
            .map(EnvChanges::of)
            .unwrap_or_default()
    }

    fn env_of_all_gates(&self) -> EnvChanges {
        let mut all = EnvChanges::default();
        (0..self.config.gates.len()).for_each(|index| all.extend(self.env_of_gate(index)));
        all
    }
}

pub(crate) enum Ticket {
    Round(Box<SavedRound>),
    Migration(Origin),
    /// For a preview that could only list what the state holds.
    PlanAgain,
}

pub(crate) struct Terraform {
    request: Request,
    site: Option<Site>,
    history: History,
}

impl Terraform {
    pub(crate) fn new(
        step: Step,
        common: &StageConfig,
        config: &TerraformConfig,
        situation: Situation,
        scope: Scope,
    ) -> Self {
        let request = Request {
            step,
            common: common.clone(),
            config: config.clone(),
            situation,
            scope,
        };
        Self {
            request,
            site: None,
            history: History::default(),
        }
    }

    /// Leaves `site` empty if an argument that says where the state is, or how to reach it, is unknown.
    async fn open(&mut self) -> Result<(), Failure> {
        if self.site.is_none() {
            self.site = self.locate().await?;
        }
        let Some(site) = &self.site else {
            return Ok(());
        };
        match Origin::of(&self.request, site) {
            Some(origin @ Origin::File(_)) if !self.request.scope.migrate_state => {
                Err(origin.left_behind(&self.request, site).into())
            }
            _ => Ok(()),
        }
    }

    async fn locate(&self) -> Result<Option<Site>, Failure> {
        let request = &self.request;
        let Some(mut site) = Site::open(request).await? else {
            return Ok(None);
        };
        if site.location.is_steered {
            // No backend is set up from a guess.
            if !site.can_run() || request.scope.guessed_inputs.is_some() {
                return Ok(None);
            }
            init::ensure(request, &mut site).await?;
        }
        workspace::check_is_meant(request, &mut site).await?;
        Ok(Some(site))
    }

    /// A command that sees what this stage's own do, and the hold on the folder that it needs.
    pub(crate) async fn by_hand(
        &mut self,
    ) -> Result<Option<(Command, impl Send + use<>)>, Failure> {
        self.open().await?;
        let Some(site) = self.site.as_mut().filter(|site| site.can_run()) else {
            return Ok(None);
        };
        init::ensure(&self.request, site).await?;
        let flags: Vec<String> = site
            .inputs
            .flags()
            .iter()
            .map(|flag| shell_word(&flag.to_string_lossy()))
            .collect();
        let takers = ["apply", "console", "destroy", "import", "plan", "refresh"];
        let command = (site
            .command()
            .env_remove("TF_IN_AUTOMATION")
            .env_remove("TF_INPUT"))
        .envs(takers.map(|taker| (format!("TF_CLI_ARGS_{taker}"), flags.join(" "))))
        .env_changes(&self.request.env_of_all_gates());
        Ok(Some((command, site.overlay("").await?)))
    }
}

impl Driver for Terraform {
    type Ticket = Ticket;

    async fn observe(&mut self) -> Result<Observed, Failure> {
        self.open().await?;
        let Some(site) = self.site.as_mut().filter(|site| site.can_read_state()) else {
            return Ok(Observed::Unknown);
        };
        let state = site.read_state(&self.request).await?;
        let value = value::as_it_stands(&self.request, site, &state);
        Ok(if state.is_empty() {
            Observed::Absent(value)
        } else {
            Observed::Present(value)
        })
    }

    async fn plan(&mut self, goal: Goal) -> Result<Planned<Ticket>, Failure> {
        self.open().await?;
        if let Some(error) =
            (self.site.as_ref()).and_then(|site| unsaved::left(&self.request, site))
        {
            return Err(error.into());
        }
        let mut planned = match (self.site.as_mut(), goal) {
            (Some(site), Goal::Destroy) if site.can_read_state() => {
                destroy::plan(&self.request, site, &self.history).await?
            }
            (Some(site), Goal::Apply) if site.can_run() => {
                match Origin::of(&self.request, site).filter(|_| self.request.scope.migrate_state) {
                    Some(origin) => return Ok(origin.plan(&self.request, site)),
                    None => round::plan(&self.request, site, &mut self.history).await?,
                }
            }
            (site, _) => report::all_deferred(&self.request, site.map(|site| &*site)),
        };
        if let Some(site) = self
            .site
            .as_mut()
            .filter(|_| self.request.scope.pins_versions)
        {
            terms::pin_versions(&self.request, site, &mut planned.plan).await?;
        }
        Ok(planned)
    }

    async fn drift(
        &mut self,
        plan: &StagePlan,
        applied: Option<&Record>,
    ) -> Result<Findings, Failure> {
        drift::find(&self.request, self.site.as_mut(), plan, applied).await
    }

    async fn apply(&mut self, ticket: Ticket) -> Result<Applied, Failure> {
        match (self.site.as_mut(), ticket) {
            (Some(site), Ticket::Round(round)) => {
                let is_first = site.last_state().is_none_or(|state| state.is_empty())
                    && self.request.situation.recorded_identity.is_none();
                let applied = round::apply(&self.request, site, &mut self.history, *round).await;
                if is_first
                    && applied
                        .as_ref()
                        .is_err_and(|it| it.kind != FailureKind::Interrupted)
                {
                    // What it has built so far has an owner, who is known by the state's lineage.
                    drop(site.read_state(&self.request).await);
                }
                applied
            }
            (Some(site), Ticket::Migration(origin)) => {
                origin.migrate(&self.request, site).await?;
                self.request.situation.recorded = Some(site.location.place.clone());
                Ok(Applied::More)
            }
            (_, Ticket::PlanAgain) => Ok(Applied::More),
            (None, _) => Ok(Applied::Done(Value::unknown())),
        }
    }

    async fn prepare(&mut self) -> Result<(), Failure> {
        match Site::open(&self.request).await?.filter(Site::can_run) {
            Some(mut site) => init::ahead(&self.request, &mut site).await,
            None => Ok(()),
        }
    }

    fn occupant(&self) -> Option<Occupant> {
        let site = self.site.as_ref()?;
        let state = site.last_state().filter(|state| !state.is_empty())?;
        Some(Occupant {
            identity: Identity {
                marks: vec![state.lineage().to_owned()],
                ..Identity::default()
            },
            is_where_recorded: site.is_where_recorded,
            ..Occupant::default()
        })
    }

    async fn basis(&mut self) -> Result<Option<Basis>, Failure> {
        self.open().await?;
        match &self.site {
            Some(site) => basis::of(site).await.map(Some),
            None => Ok(None),
        }
    }

    fn memos(&self) -> Vec<(&'static str, Option<serde_json::Value>)> {
        let settings = |site: &Site| serde_json::to_value(site.location.settings.as_ref()?).ok();
        let Some(site) = &self.site else {
            return Vec::new();
        };
        let mut all = vec![(migrate::BACKEND, settings(site))];
        all.extend(settings::memo(&self.request, site));
        all.extend(taint::memo(site));
        all.extend(
            site.last_state()
                .map(|state| (STATE_SERIAL, Some(state.serial().into()))),
        );
        all
    }
}

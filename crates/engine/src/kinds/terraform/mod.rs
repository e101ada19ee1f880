//! Terraform and OpenTofu, applied in as many `-target` rounds as the module needs.

pub(crate) mod cli;
pub(crate) mod formats;
pub(crate) mod instance;
mod kind;
mod links;
pub(crate) mod operations;
mod replace;
pub(crate) mod report;
pub(crate) mod rounds;
pub(crate) mod secrets;
pub(crate) mod state;

use std::collections::BTreeSet;
use std::path::PathBuf;

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::eval::View;
use stack_hcl_parse::stack::{StageConfig, TerraformConfig, Via};

pub(crate) use instance::engine::{base_command, choose_engine};
use operations::migrate::Origin;
pub(crate) use replace::parse_replacements;
pub(crate) use state::initialised::stack_files_using;
use state::origin::Leads;
pub(crate) use state::storage::backend_arguments;

pub(crate) use cli::remote::{Backend, Remote};
use cli::workdir::Site;
use operations::apply::{History, SavedRound};

pub(crate) use self::kind::TRAITS;
use super::driver::STATE_SERIAL;
use super::driver::{Applied, Basis, Driver, Memos, Observed, Occupant, Planned, Shell};
use super::situation::Situation;
use crate::failure::Failure;
use crate::failure::FailureKind;
use crate::system::shell::shell_word;

use crate::ledger::Identity;
use crate::ledger::Record;
use crate::plan::{Findings, Goal, StagePlan};
use crate::step::Step;
use crate::system::env_changes::EnvChanges;

/// A stage instance, and what the run asks of it.
struct Request {
    step: Step,
    common: StageConfig,
    config: TerraformConfig,
    situation: Situation,
    /// There is no stack file.
    implicit: bool,
    /// Terraform's own environment variables count as usual.
    passthrough: bool,
    stack_file: Option<PathBuf>,
    leads: Leads,
    /// Set for a speculative plan: the inputs that may yet prove wrong.
    guessed_inputs: Option<BTreeSet<String>>,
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
    ) -> Self {
        let stack = situation.analysis.context.stack();
        let names = |via: &Via| match (via, config.inputs.value.expose()) {
            (Via::Input(name), _) => vec![name.clone()],
            (_, View::Mapping(inputs)) => inputs.keys().cloned().collect(),
            _ => Vec::new(),
        };
        let request = Request {
            step,
            common: common.clone(),
            config: config.clone(),
            implicit: stack.is_implicit(),
            passthrough: stack.passes_through_to(&common.address.block()),
            stack_file: stack.files().first().map(|file| file.path().to_owned()),
            leads: match situation.recorded {
                Some(_) => Leads::default(),
                None => Leads::of(common, config, &situation.analysis),
            },
            guessed_inputs: (situation.guesses.as_ref())
                .map(|guesses| guesses.iter().flat_map(names).collect()),
            situation,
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
            Some(origin @ Origin::File(_)) if !self.request.situation.migrate_state => {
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
            if !site.can_run() || request.guessed_inputs.is_some() {
                return Ok(None);
            }
            cli::init::ensure(request, &mut site).await?;
        }
        state::workspace::check_is_meant(request, &mut site).await?;
        Ok(Some(site))
    }
}

impl Driver for Terraform {
    type Ticket = Ticket;

    async fn shell(&mut self) -> Result<Option<Shell>, Failure> {
        self.open().await?;
        let Some(site) = self.site.as_mut().filter(|site| site.can_run()) else {
            return Ok(None);
        };
        cli::init::ensure(&self.request, site).await?;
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
        let guard = Box::new(site.overlay("").await?);
        Ok(Some(Shell { command, guard }))
    }

    /// A state's lock is the backend's own, and only `force-unlock` may break it.
    async fn recover(&mut self) -> Result<Option<String>, Failure> {
        Ok(None)
    }

    async fn observe(&mut self) -> Result<Observed, Failure> {
        self.open().await?;
        let Some(site) = self.site.as_mut().filter(|site| site.can_read_state()) else {
            return Ok(Observed::Unknown);
        };
        let state = site.read_state(&self.request).await?;
        let value = report::value::as_it_stands(&self.request, site, &state);
        Ok(if state.is_empty() {
            Observed::Absent(value)
        } else {
            Observed::Present(value)
        })
    }

    async fn plan(&mut self, goal: Goal) -> Result<Planned<Ticket>, Failure> {
        self.open().await?;
        if let Some(error) =
            (self.site.as_ref()).and_then(|site| cli::unsaved::left(&self.request, site))
        {
            return Err(error.into());
        }
        let mut planned = match (self.site.as_mut(), goal) {
            (Some(site), Goal::Destroy) if site.can_read_state() => {
                operations::destroy::plan(&self.request, site, &self.history).await?
            }
            (Some(site), Goal::Apply) if site.can_run() => {
                match Origin::of(&self.request, site)
                    .filter(|_| self.request.situation.migrate_state)
                {
                    Some(origin) => return Ok(origin.plan(&self.request, site)),
                    None => operations::apply::plan(&self.request, site, &mut self.history).await?,
                }
            }
            (site, _) => report::stage_plan::all_deferred(&self.request, site.map(|site| &*site)),
        };
        if let Some(site) = self
            .site
            .as_mut()
            .filter(|_| self.request.situation.pins_versions)
        {
            operations::pins::pin_versions(&self.request, site, &mut planned.plan).await?;
        }
        Ok(planned)
    }

    async fn drift(
        &mut self,
        plan: &StagePlan,
        applied: Option<&Record>,
    ) -> Result<Findings, Failure> {
        operations::drift::find(&self.request, self.site.as_mut(), plan, applied).await
    }

    async fn apply(&mut self, ticket: Ticket) -> Result<Applied, Failure> {
        match (self.site.as_mut(), ticket) {
            (Some(site), Ticket::Round(round)) => {
                let is_first = site.last_state().is_none_or(|state| state.is_empty())
                    && self.request.situation.recorded_identity.is_none();
                let applied =
                    operations::apply::apply(&self.request, site, &mut self.history, *round).await;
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
            Some(mut site) => cli::init::ahead(&self.request, &mut site).await,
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
            Some(site) => operations::basis::of(site).await.map(Some),
            None => Ok(None),
        }
    }

    fn memos(&self) -> Memos {
        let settings = |site: &Site| serde_json::to_value(site.location.settings.as_ref()?).ok();
        let Some(site) = &self.site else {
            return Vec::new();
        };
        let mut all = vec![(operations::migrate::BACKEND, settings(site))];
        all.extend(operations::settings::memo(&self.request, site));
        all.extend(secrets::sensitivity::memo(site));
        all.extend(
            site.last_state()
                .map(|state| (STATE_SERIAL, Some(state.serial().into()))),
        );
        all
    }
}

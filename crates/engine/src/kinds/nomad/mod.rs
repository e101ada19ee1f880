//! Nomad jobs. The CLI only renders the jobspec; planning, registering, waiting and stopping go
//! over HTTP, with the job as JSON that we pass along.

mod api;
mod changes;
mod connection;
mod drift;
mod evidence;
mod fields;
mod health;
mod kind;
mod masks;
mod placement;
mod planning;
mod project;
mod render;
mod replies;
mod services;
mod trace;
mod wait;

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::OnceLock;

use serde_json::Value as Json;
use sha2::{Digest, Sha256};
use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::{NomadConfig, StageConfig};
use stack_hcl_parse::syntax::Diagnostic;

pub(crate) use self::kind::TRAITS;
use super::driver::{Applied, Basis, Driver, Memos, Observed, Occupant, Planned, Shell};
use super::situation::Situation;
use crate::event::ResourceState;
use crate::failure::Failure;
use crate::kinds::place::A_TUNNEL;
use crate::ledger::Identity;
use crate::ledger::{Place, Record};
use crate::plan::{ChangeAction, Findings, Goal, StagePlan};
use crate::step::Step;
use crate::system::sync::locked;
use api::LiveJob;
use api::{Api, JobKey};
use connection::Connection;
use fields::FieldPath;
use render::Rendered;
use replies::{JobState, Versions};
use wait::Waiter;

/// The memo of which fields of the registered job hold secrets, to mask their old values.
const SENSITIVE_FIELDS: &str = "sensitive_fields";

pub(crate) struct Nomad {
    step: Step,
    common: StageConfig,
    config: NomadConfig,
    situation: Situation,
    /// The modify index of the job that the plan found to be as it should be.
    in_sync: OnceLock<u64>,
    occupant: Mutex<Option<Occupant>>,
}

pub(crate) struct Ticket {
    key: JobKey,
    /// The job's modify index when it was planned; 0 if it was absent.
    index: u64,
    action: Action,
    /// What the plan showed, for progress.
    changes: Vec<(String, ChangeAction)>,
}

enum Action {
    Register {
        job: Json,
        sensitive: Vec<FieldPath>,
    },
    /// The job is as it should be, but not yet healthy.
    Await,
    Purge,
}

impl Nomad {
    pub(crate) fn new(
        step: Step,
        common: &StageConfig,
        config: &NomadConfig,
        situation: Situation,
    ) -> Self {
        Self {
            step,
            common: common.clone(),
            config: config.clone(),
            situation,
            in_sync: OnceLock::new(),
            occupant: Mutex::default(),
        }
    }

    fn connection(&self) -> Result<Option<Connection>, Failure> {
        Connection::resolve(&self.step, &self.common, &self.config)
    }

    async fn render(&self) -> Result<Option<Rendered>, Failure> {
        let rendered = render::render(&self.step, &self.common, &self.config).await?;
        if let Some(Rendered { job, sensitive, .. }) = &rendered {
            for secret in masks::derived_secrets(job, sensitive) {
                self.step.secrets().add(secret);
            }
        }
        Ok(rendered)
    }

    /// The job that this stage has, without rendering if the ledger knows.
    async fn find_job(&self, connection: &Connection) -> Result<Option<JobKey>, Failure> {
        if let Some(place) = &self.situation.recorded
            && let Some((id, namespace)) = place.get("job").zip(place.get("namespace"))
        {
            let region = place.get("region").cloned();
            return Ok(Some(JobKey {
                id: id.clone(),
                namespace: namespace.clone(),
                region,
            }));
        }
        Ok(self
            .render()
            .await?
            .and_then(|rendered| key_of(connection, &rendered)))
    }

    fn place(&self, connection: &Connection, key: &JobKey) -> Place {
        let is_tunnel = connection.is_one_of(&self.situation.tunnels);
        let address = if is_tunnel {
            A_TUNNEL
        } else {
            connection.address()
        };
        let mut place = Place::from([
            ("address".to_owned(), address.to_owned()),
            ("namespace".to_owned(), key.namespace.clone()),
            ("job".to_owned(), key.id.clone()),
        ]);
        place.extend(
            key.region
                .clone()
                .map(|region| ("region".to_owned(), region)),
        );
        place
    }

    /// Reads the job, and notes which one it is. Nomad has no id for a job or a cluster, but no two
    /// jobs were submitted in the same nanosecond.
    async fn read(&self, api: &Api) -> Result<Option<LiveJob>, Failure> {
        let live = api.read().await?;
        let mut identity = Identity::default();
        if let Some(live) = &live {
            let Versions { versions } = api.get(&["job", &api.job.id, "versions"]).await?;
            identity
                .marks
                .extend(versions.iter().map(|it| it.submit_time.to_string()));
            // Only the last few versions are kept.
            let server = self
                .connection()?
                .filter(|it| !it.is_one_of(&self.situation.tunnels));
            let created = server.map(|it| format!("{} {}", it.address(), live.state.create_index));
            identity
                .marks
                .extend(created.map(|text| hex::encode(Sha256::digest(text).split_at(8).0)));
        }
        *locked(&self.occupant) = live.as_ref().map(|_| Occupant {
            identity,
            ..Occupant::default()
        });
        Ok(live)
    }

    fn waiter<'a>(&'a self, api: &'a Api) -> Waiter<'a> {
        Waiter::new(
            &self.step,
            api,
            &self.common.span,
            self.common.timeout.is_some(),
        )
    }

    async fn carry_out(&self, api: &Api, ticket: &Ticket) -> Result<Value, Failure> {
        let ours = match &ticket.action {
            Action::Purge => {
                self.purge(api).await?;
                return Ok(absent_value(&api.job));
            }
            Action::Await => {
                let live = api
                    .read()
                    .await?
                    .filter(|live| live.state.job_modify_index == ticket.index);
                live.ok_or_else(|| api.changed_since_plan())?.state
            }
            Action::Register { job, sensitive } => {
                // Until ours is healthy, a revert may bring back the secrets of the version before.
                let mut both: Vec<FieldPath> = self.step.memo(SENSITIVE_FIELDS).unwrap_or_default();
                both.extend(sensitive.iter().cloned());
                self.remember_sensitive(both).await?;
                let registered = self.register(api, job, ticket.index).await?;
                self.read(api).await?;
                registered
            }
        };
        let index = ours.job_modify_index;
        self.remember_applied(index, !self.config.wait).await?;
        if self.config.wait {
            self.waiter(api)
                .until_healthy(&ours, self.config.promote)
                .await?;
            self.remember_applied(index, true).await?;
            if let Action::Register { sensitive, .. } = &ticket.action {
                self.remember_sensitive(sensitive.clone()).await?;
            }
        }
        Ok(value(Some(&api.job), services::read(api, &ours).await?))
    }

    async fn remember_sensitive(&self, mut paths: Vec<FieldPath>) -> Result<(), Failure> {
        paths.sort();
        paths.dedup();
        self.step.set_memo(SENSITIVE_FIELDS, Some(&paths)).await
    }

    /// Returns the version that we registered, even if another has followed it.
    async fn register(&self, api: &Api, job: &Json, index: u64) -> Result<JobState, Failure> {
        self.step.status("registering");
        // For an unchanged job, the reply's index is later than the job's own.
        let registered = api.register(job, index).await?.job_modify_index;
        let Versions { versions } = api.get(&["job", &api.job.id, "versions"]).await?;
        let ours = versions
            .into_iter()
            .filter(|version| version.job_modify_index <= registered);
        ours.max_by_key(|version| version.version)
            .ok_or_else(|| api.changed_since_plan())
    }

    /// Purges last, so that a run that is cut short leaves a job for the next one to find.
    async fn purge(&self, api: &Api) -> Result<(), Failure> {
        let Some(live) = api.read().await? else {
            return Ok(());
        };
        self.step.status("stopping");
        api.stop().await?;
        let mut jobs = if live.state.is_template() {
            api.children().await?
        } else {
            Vec::new()
        };
        for child in &jobs {
            child.stop().await?;
        }
        jobs.push(api.clone());
        self.waiter(api).until_ended(&jobs).await?;
        for job in &jobs {
            job.purge().await?;
        }
        Ok(())
    }
}

impl Driver for Nomad {
    type Ticket = Ticket;

    async fn prepare(&mut self) -> Result<(), Failure> {
        Ok(())
    }

    async fn shell(&mut self) -> Result<Option<Shell>, Failure> {
        let env = &self.common.env;
        let mut command = self
            .step
            .command("")
            .envs(env.known().into_iter().flatten());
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
        for name in names.filter(|name| name.starts_with("NOMAD_VAR_")) {
            basis.may_hold_a_secret |= basis.add_variable(&self.step, name);
        }
        Ok(Some(basis))
    }

    async fn observe(&mut self) -> Result<Observed, Failure> {
        let Some(connection) = self.connection()? else {
            return Ok(Observed::Unknown);
        };
        let Some(key) = self.find_job(&connection).await? else {
            return Ok(Observed::Unknown);
        };
        let api = Api::new(&self.step, &connection, key)?;
        Ok(match self.read(&api).await? {
            Some(live) => Observed::Present(value(
                Some(&api.job),
                services::read(&api, &live.state).await?,
            )),
            None => Observed::Absent(absent_value(&api.job)),
        })
    }

    async fn plan(&mut self, goal: Goal) -> Result<Planned<Ticket>, Failure> {
        match goal {
            Goal::Apply => self.plan_apply().await,
            Goal::Destroy => self.plan_destroy().await,
        }
    }

    async fn drift(
        &mut self,
        plan: &StagePlan,
        applied: Option<&Record>,
    ) -> Result<Findings, Failure> {
        if !plan.action.is_pending() {
            return Ok(Findings::default());
        }
        self.find_drift(applied.is_some()).await
    }

    fn occupant(&self) -> Option<Occupant> {
        locked(&self.occupant).clone()
    }

    fn memos(&self) -> Memos {
        let index = self.in_sync.get().into_iter();
        index
            .map(|index| (drift::APPLIED, Some(vec![*index].into())))
            .collect()
    }

    async fn apply(&mut self, ticket: Ticket) -> Result<Applied, Failure> {
        let connection = self.connection()?.ok_or_else(|| {
            Diagnostic::error("Nomad's address is not known").at(&self.common.span, "")
        })?;
        let api = Api::new(&self.step, &connection, ticket.key.clone())?;
        let report = |state| {
            for (address, action) in &ticket.changes {
                self.step.resource(address, *action, state);
            }
        };
        report(ResourceState::Started);
        let result = self.carry_out(&api, &ticket).await;
        report(if result.is_ok() {
            ResourceState::Finished
        } else {
            ResourceState::Failed
        });
        result.map(Applied::Done)
    }
}

/// `None` if the part of the jobspec that says which job it is, is unknown.
fn key_of(connection: &Connection, rendered: &Rendered) -> Option<JobKey> {
    let namespace = connection.namespace.pick(rendered.text("Namespace")?);
    let region = connection.region.pick(rendered.text("Region")?);
    Some(JobKey {
        id: rendered.text("ID")??.to_owned(),
        namespace: namespace.unwrap_or_else(|| "default".to_owned()),
        // To Nomad, `global` in a job means the agent's own region.
        region: region.filter(|region| region != "global"),
    })
}

/// What other stages read.
fn value(key: Option<&JobKey>, services: Value) -> Value {
    let known = |text: Option<&String>| text.map_or_else(Value::unknown, Value::string);
    Value::object(BTreeMap::from([
        ("id".to_owned(), known(key.map(|key| &key.id))),
        ("namespace".to_owned(), known(key.map(|key| &key.namespace))),
        ("services".to_owned(), services),
    ]))
}

fn absent_value(key: &JobKey) -> Value {
    value(Some(key), Value::unknown())
}

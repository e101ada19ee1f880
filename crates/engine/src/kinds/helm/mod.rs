//! One Helm release.
//!
//! Helm renders, installs and uninstalls. What is there already, the release's history and its live
//! objects, is read from the cluster, so an unchanged stage costs one dry run.

mod apply;
mod basis;
mod changes;
mod chart;
mod cli;
mod drift;
mod history;
mod integers;
mod kind;
mod live;
mod manifest;
mod ownership;
mod partial;
mod plan;
mod project;
mod render;
mod shown;
mod site;
mod troubles;
mod uninstall;
mod values;
mod variation;
mod yaml;

use std::sync::Mutex;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::{HelmConfig, Setting, StageConfig};
use stack_hcl_parse::syntax::Diagnostic;

pub(crate) use self::kind::TRAITS;
use super::driver::{Applied, Basis, Driver, Memos, Observed, Occupant, Planned, Shell};
use super::situation::Situation;
use crate::failure::{Failure, FailureKind};
use crate::ledger::Record;
use crate::plan::{Change, Findings, Goal, StageAction, StagePlan};
use crate::step::Step;
use crate::system::sync::locked;
use history::{Condition, History};
use site::{NAMESPACE, RELEASE, Site};

const MEMO: &str = "helm";

pub(crate) struct Helm {
    step: Step,
    common: StageConfig,
    config: HelmConfig,
    situation: Situation,
    /// The revision that the plan found to be as it should be.
    in_sync: OnceLock<drift::Mark>,
    occupant: Mutex<Option<Occupant>>,
}

pub(crate) struct Ticket {
    site: Site,
    /// The release as the plan saw it.
    history: Option<History>,
    changes: Vec<Change>,
    /// Objects that are to go, and that Helm may overlook.
    stale: Vec<manifest::Object>,
    /// `None` to uninstall.
    upgrade: Option<apply::Upgrade>,
}

/// What the ledger keeps about the last apply.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Memo {
    /// The revision that it set out to write.
    revision: Option<u64>,
    /// JSON pointers to the values that were sensitive, which stay hidden once they are dropped.
    sensitive: Vec<String>,
    /// The fields that were made of those values.
    secret_fields: changes::FieldsByObject,
    /// The addresses of tunnels that were among the values.
    tunnels: Vec<String>,
}

impl Helm {
    pub(crate) fn new(
        step: Step,
        common: &StageConfig,
        config: &HelmConfig,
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

    /// Frees a release that a dead Helm left pending, and says what it did.
    async fn unlock(&mut self) -> Result<Option<String>, Failure> {
        let Some(site) = self.connect(Goal::Destroy).await? else {
            return Ok(None);
        };
        let latest = site.store().read().await?.map(|history| history.latest);
        let Some(pending) = latest.filter(|latest| latest.condition() == Condition::Pending) else {
            return Ok(None);
        };
        site.store().mark_failed(&pending).await?;
        Ok(Some(format!(
            "revision {} of release {} was {}; it is now marked as failed, and the next apply tries again",
            pending.number,
            site.release,
            pending.status()
        )))
    }

    /// The release and its namespace. What is to be destroyed is where the ledger says.
    fn names(&self, goal: Goal) -> [Option<&str>; 2] {
        let recorded = self
            .situation
            .recorded
            .as_ref()
            .filter(|_| goal == Goal::Destroy);
        [
            (RELEASE, &self.config.release),
            (NAMESPACE, &self.config.namespace),
        ]
        .map(|(key, setting)| {
            recorded
                .and_then(|place| place.get(key))
                .or(setting.known())
                .map(String::as_str)
        })
    }

    /// `None` while it is unknown where the release is.
    async fn connect(&self, goal: Goal) -> Result<Option<Site>, Failure> {
        for (name, setting) in [
            (RELEASE, &self.config.release),
            (NAMESPACE, &self.config.namespace),
        ] {
            if setting.is_sensitive() {
                return Err(Diagnostic::error(format!("`{name}` cannot be sensitive"))
                    .at(setting.span(), "")
                    .with_help(
                        "it appears in commands, plans and the ledger: wrap it in nonsensitive()",
                    )
                    .into());
            }
        }
        let cluster = self
            .config
            .cluster
            .as_ref()
            .map_or(Some(None), |cluster| cluster.known().map(Some));
        let (Some(cluster), Some(env), [Some(release), Some(namespace)]) =
            (cluster, self.common.env.known(), self.names(goal))
        else {
            return Ok(None);
        };
        let mut site = Site::connect(&self.step, cluster, env, (release, namespace)).await?;
        let host = self
            .common
            .arguments
            .get("cluster")
            .and_then(|it| it.get("host"));
        site.has_secret_address = host.is_some_and(|host| host.is_sensitive());
        Ok(Some(site))
    }

    fn value(&self) -> Value {
        let text =
            |setting: &Setting<String>| setting.known().map_or_else(Value::unknown, Value::string);
        let entries = [
            (RELEASE, &self.config.release),
            (NAMESPACE, &self.config.namespace),
        ];
        Value::object(
            entries
                .map(|(key, setting)| (key.to_owned(), text(setting)))
                .into(),
        )
    }

    fn memo(&self) -> Memo {
        self.step.memo(MEMO).unwrap_or_default()
    }

    /// A plan with nothing in it yet.
    fn planned(
        &self,
        action: StageAction,
        site: Option<&Site>,
        chart: Option<&chart::Chart>,
    ) -> Planned<Ticket> {
        let mut plan = StagePlan::new(self.common.address.clone(), action);
        let tool = site.map_or_else(
            || "helm".to_owned(),
            |site| format!("helm {}", site.cli.version),
        );
        let release = site.map(|site| {
            format!(
                "release {} in {} on {}",
                site.release,
                site.namespace,
                site.cluster()
            )
        });
        let parts = [Some(tool), chart.map(chart::Chart::description), release];
        plan.target = Some(parts.into_iter().flatten().collect::<Vec<_>>().join(", "));
        plan.resolved
            .extend(chart.into_iter().flat_map(chart::Chart::resolved));
        plan.notes = site.map(Site::notes).unwrap_or_default();
        let place = site.map(|site| site.place(&self.situation.tunnels));
        Planned {
            plan,
            value: self.value(),
            place,
            ticket: None,
        }
    }

    async fn find(&self, goal: Goal) -> Result<Option<(Site, Option<History>)>, Failure> {
        let Some(site) = self.connect(goal).await? else {
            return Ok(None);
        };
        let history = site.store().read().await?;
        ownership::note(self, &site, history.as_ref()).await;
        Ok(Some((site, history)))
    }

    async fn plan_apply(&self) -> Result<Planned<Ticket>, Failure> {
        let (values, secrets) = (&self.config.values.value, self.step.secrets());
        secrets.add_value(values);
        values::secret_keys(values, false)
            .into_iter()
            .for_each(|key| secrets.add(key));
        match self.find(Goal::Apply).await {
            Ok(Some((site, history))) if partial::unknown_arguments(self).is_empty() => {
                let mark = history.as_ref().map(|it| drift::Mark::of(&it.latest));
                let planned = plan::whole(self, site, history).await?;
                if let Some(mark) = mark.filter(|_| planned.ticket.is_none()) {
                    let _ = self.in_sync.set(mark);
                }
                Ok(planned)
            }
            Ok(found) => partial::plan(self, found).await,
            Err(failure)
                if failure.kind == FailureKind::Unreachable
                    && !self.situation.waits_for.is_empty() =>
            {
                let mut planned = partial::plan(self, None).await?;
                planned.plan.notes.extend(
                    failure
                        .diagnostics
                        .first()
                        .map(|why| format!("for now, {why}")),
                );
                Ok(planned)
            }
            Err(failure) => Err(failure),
        }
    }
}

impl Driver for Helm {
    type Ticket = Ticket;

    async fn observe(&mut self) -> Result<Observed, Failure> {
        Ok(match self.find(Goal::Apply).await? {
            None => Observed::Unknown,
            Some((_, None)) => Observed::Absent(self.value()),
            Some((_, Some(_))) => Observed::Present(self.value()),
        })
    }

    async fn plan(&mut self, goal: Goal) -> Result<Planned<Ticket>, Failure> {
        match goal {
            Goal::Apply => self.plan_apply().await,
            Goal::Destroy => uninstall::plan(self).await,
        }
    }

    async fn prepare(&mut self) -> Result<(), Failure> {
        Ok(())
    }

    async fn shell(&mut self) -> Result<Option<Shell>, Failure> {
        let (env, Some(namespace)) = (&self.common.env, self.config.namespace.known()) else {
            return Ok(None);
        };
        let command = self
            .step
            .command("")
            .envs(env.known().into_iter().flatten());
        let command = command.env("HELM_NAMESPACE", namespace);
        Shell::on_cluster(&self.step, command, env, self.config.cluster.as_ref())
    }

    async fn recover(&mut self) -> Result<Option<String>, Failure> {
        self.unlock().await
    }

    async fn basis(&mut self) -> Result<Option<Basis>, Failure> {
        basis::of(self).await
    }

    async fn drift(
        &mut self,
        _: &StagePlan,
        applied: Option<&Record>,
    ) -> Result<Findings, Failure> {
        drift::find(self, applied.is_some()).await
    }

    fn occupant(&self) -> Option<Occupant> {
        locked(&self.occupant).clone()
    }

    fn memos(&self) -> Memos {
        let mark = self.in_sync.get().into_iter();
        mark.map(|mark| (drift::APPLIED, serde_json::to_value(mark).ok()))
            .collect()
    }

    async fn apply(&mut self, ticket: Ticket) -> Result<Applied, Failure> {
        apply::run(self, ticket).await?;
        Ok(Applied::Done(self.value()))
    }
}

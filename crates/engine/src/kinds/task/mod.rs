//! Tasks: commands that change things and return nothing.

mod drift;
mod identity;
mod kind;
mod project;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::{CommandSetting, EnvSetting, StageAddress, StageConfig, TaskConfig};
use stack_hcl_parse::syntax::Diagnostic;

pub(crate) use self::kind::TRAITS;
use super::driver::{Applied, Basis, Driver, Memos, Observed, Occupant, Planned, Shell};
use super::situation::Situation;
use crate::failure::Failure;
use crate::ledger::Record;
use crate::plan::PlannedValue;
use crate::plan::{
    Change, ChangeAction, Deferred, FieldChange, FieldValue, Findings, Goal, StageAction, StagePlan,
};
use crate::step::Step;
use crate::system::kube;
use crate::system::process::{Command, Output};

const MEMO: &str = "task";

pub(crate) struct Task {
    step: Step,
    address: StageAddress,
    env: EnvSetting,
    config: TaskConfig,
    situation: Situation,
}

/// In the ledger from a task's first success until it is destroyed.
#[derive(Default, Serialize, Deserialize)]
struct Succeeded {
    /// Of the arguments of its last run; none if that run did not finish, or `unless` decides.
    fingerprints: Vec<String>,
}

pub(crate) struct Ticket(Work);

enum Work {
    Run,
    Destroy,
}

impl Task {
    pub(crate) fn new(
        step: Step,
        common: &StageConfig,
        config: &TaskConfig,
        situation: Situation,
    ) -> Self {
        Self {
            step,
            address: common.address.clone(),
            env: common.env.clone(),
            config: config.clone(),
            situation,
        }
    }

    fn memo(&self) -> Option<Succeeded> {
        self.step.memo(MEMO)
    }

    fn can_run(&self, command: &CommandSetting) -> bool {
        command.known().is_some()
            && self.env.known().is_some()
            && self.config.dir.known().is_some()
            && self
                .config
                .cluster
                .as_ref()
                .is_none_or(|cluster| cluster.known().is_some())
    }

    /// Behind pending changes, what `unless` sees now is not what it will see then.
    fn can_ask(&self, unless: &CommandSetting) -> bool {
        self.can_run(unless) && self.situation.waits_for.is_empty()
    }

    async fn execute(&self, setting: &CommandSetting, read_only: bool) -> Result<Output, Failure> {
        let (true, Some(list), Some(env), Some(dir)) = (
            self.can_run(setting),
            setting.known(),
            self.env.known(),
            self.config.dir.known(),
        ) else {
            let message = format!("{} has an argument that is still unknown", self.address);
            return Err(Diagnostic::error(message).at(setting.span(), "").into());
        };
        let cluster = self
            .config
            .cluster
            .as_ref()
            .and_then(|cluster| cluster.known());
        // It owns the kubeconfig, so it must outlive the command.
        let access = cluster
            .map(|cluster| kube::Access::new(&self.step, Some(cluster), env))
            .transpose()?;
        let mut command = Command::from_list(&self.step, list).dir(dir).envs(env);
        if let Some(access) = &access {
            command = access.apply_to(command);
        }
        if read_only {
            command = command.read_only();
        }
        command
            .run_logged()
            .await
            .map_err(|failure| failure.or_at(setting.span()))
    }

    async fn is_done(&self, unless: &CommandSetting) -> Result<bool, Failure> {
        self.step.status("checking whether it is done");
        let output = self.execute(unless, true).await?;
        match output.code {
            _ if output.interrupted => Err(Failure::interrupted()),
            Some(0) => Ok(true),
            Some(code) if self.config.run_on.contains(&code) => Ok(false),
            _ => Err(output.failure_from(
                Diagnostic::error(format!(
                    "cannot tell whether {} is done: `unless` ended with {}",
                    self.address,
                    output.ending()
                ))
                .at(unless.span(), "")
                .with_help(format!(
                    "0 means done, and a code in `run_on` ({:?}) means that the task must run",
                    self.config.run_on
                )),
            )),
        }
    }

    /// The texts that stand for the arguments; `None` while one is unknown.
    fn identity(&self) -> Option<Vec<String>> {
        let arguments = identity::arguments(&self.config, self.env.known()?)?;
        Some(crate::plan::portable::texts(
            &arguments,
            &self.step.shared().root,
            &self.situation.tunnels,
        ))
    }

    async fn fingerprints(&self, texts: Vec<String>) -> Result<Vec<String>, Failure> {
        let config = &self.config;
        let holds_secret = config.command.is_sensitive()
            || config.dir.is_sensitive()
            || self.env.is_sensitive()
            || config.triggers.has_sensitive();
        let shared = self.step.shared();
        let mut fingerprints = Vec::new();
        for text in texts {
            let question = vec![
                "fingerprint".to_owned(),
                shared.ledger.salt(),
                text.clone(),
                holds_secret.to_string(),
            ];
            fingerprints.push(
                shared
                    .once(question, shared.ledger.fingerprint(text, holds_secret))
                    .await?,
            );
        }
        Ok(fingerprints)
    }

    async fn plan_run(&self) -> Result<Planned<Ticket>, Failure> {
        let memo = self.memo();
        let reason = match (&self.config.unless, self.identity(), &memo) {
            (Some(unless), ..) if !self.can_ask(unless) => {
                return Ok(self.may_run("may run: `unless` will decide"));
            }
            (Some(unless), ..) if self.is_done(unless).await? => return Ok(self.nothing()),
            (Some(_), ..) => "`unless` says that it is not done",
            (None, _, None) => "it has not run yet",
            (None, _, Some(memo)) if memo.fingerprints.is_empty() => {
                "its last run is not known to have finished"
            }
            (None, None, Some(_)) => {
                return Ok(self.may_run("may run: its arguments are not known yet"));
            }
            (None, Some(texts), Some(memo)) => {
                if self
                    .fingerprints(texts)
                    .await?
                    .iter()
                    .any(|new| memo.fingerprints.contains(new))
                {
                    return Ok(self.nothing());
                }
                "its arguments or triggers changed"
            }
        };
        if self.identity().is_none() {
            return Ok(self.may_run(reason));
        }
        Ok(self.planned(self.run_plan(reason), Some(Work::Run)))
    }

    async fn plan_destroy(&self) -> Result<Planned<Ticket>, Failure> {
        let is_recorded = self.memo().is_some();
        let mut plan = StagePlan::new(self.address.clone(), StageAction::Delete);
        let Some(destroy) = &self.config.destroy else {
            if !is_recorded {
                return Ok(self.nothing());
            }
            let mut change = Change::new("command", ChangeAction::Forget);
            change.note = Some("it has no `destroy`, so nothing is run".to_owned());
            plan.changes.push(change);
            return Ok(self.planned(plan, Some(Work::Destroy)));
        };
        let is_certain = match &self.config.unless {
            _ if is_recorded => true,
            Some(unless) if !self.can_ask(unless) => false,
            Some(unless) if self.is_done(unless).await? => true,
            Some(_) => return Ok(self.nothing()),
            None => {
                let mut planned = self.nothing();
                planned.plan.notes.push(
                    "its `destroy` is not run: the ledger has no record that the task succeeded"
                        .to_owned(),
                );
                return Ok(planned);
            }
        };
        let mut change = Change::new("command", ChangeAction::Delete);
        change.note = Some(format!("by running its `destroy`{}", program_note(destroy)));
        change.fields.push(command_field("destroy", destroy));
        plan.changes.push(change);
        if !is_certain || !self.can_run(destroy) {
            plan.deferred.push(self.deferred());
            return Ok(self.planned(plan, None));
        }
        Ok(self.planned(plan, Some(Work::Destroy)))
    }

    fn run_plan(&self, reason: &str) -> StagePlan {
        let action = if self.memo().is_some() {
            ChangeAction::Update
        } else {
            ChangeAction::Create
        };
        let mut change = Change::new("command", action);
        change.note = Some(reason.to_owned());
        change
            .fields
            .push(command_field("command", &self.config.command));
        let mut plan = StagePlan::new(self.address.clone(), StageAction::Run);
        plan.changes.push(change);
        if self.situation.interrupted_before {
            plan.notes.push(
                "the last run stopped during this task, which may have done part of its work"
                    .to_owned(),
            );
        }
        plan
    }

    fn may_run(&self, reason: &str) -> Planned<Ticket> {
        let mut plan = self.run_plan(reason);
        plan.deferred.push(self.deferred());
        self.planned(plan, None)
    }

    fn deferred(&self) -> Deferred {
        Deferred {
            address: self.address.to_string(),
            waits_for: self.situation.waits_for.clone(),
        }
    }

    fn nothing(&self) -> Planned<Ticket> {
        self.planned(
            StagePlan::new(self.address.clone(), StageAction::None),
            None,
        )
    }

    fn planned(&self, mut plan: StagePlan, work: Option<Work>) -> Planned<Ticket> {
        for field in plan.changes.iter().flat_map(|change| &change.fields) {
            if let Some(FieldValue::Known(words)) = &field.after {
                plan.terms.values.insert(
                    field.path.clone(),
                    PlannedValue::new(None, Value::from_json(words)),
                );
            }
        }
        Planned {
            plan,
            value: no_value(),
            place: None,
            ticket: work.map(Ticket),
        }
    }

    async fn run(&self) -> Result<(), Failure> {
        let fingerprints = match &self.config.unless {
            // The plan may be minutes old, and a task such as an initialisation must not run twice.
            Some(unless) if self.is_done(unless).await? => return Ok(()),
            Some(_) => Vec::new(),
            None => {
                self.fingerprints(self.identity().unwrap_or_default())
                    .await?
            }
        };
        self.forget_arguments().await?;
        self.change(&self.config.command, "failed").await?;
        let recorded = self
            .step
            .set_memo(MEMO, Some(&Succeeded { fingerprints }))
            .await;
        recorded.map_err(|mut failure| {
            let message = format!(
                "{} succeeded, but that may not be recorded, so it may run again",
                self.address
            );
            failure.diagnostics.push(Diagnostic::warning(message));
            failure
        })
    }

    async fn destroy(&self) -> Result<(), Failure> {
        if let Some(destroy) = &self.config.destroy {
            self.forget_arguments().await?;
            self.change(destroy, "could not be destroyed").await?;
        }
        self.step.set_memo::<Succeeded>(MEMO, None).await
    }

    /// If what follows stops half way, going back to the old arguments must run the task too.
    async fn forget_arguments(&self) -> Result<(), Failure> {
        self.step.may_start()?;
        self.step
            .set_memo(MEMO, self.memo().map(|_| Succeeded::default()).as_ref())
            .await
    }

    async fn change(&self, command: &CommandSetting, failed: &str) -> Result<(), Failure> {
        let program = command
            .known()
            .and_then(|list| list.first())
            .map_or("", String::as_str);
        self.step.status(format!("running {program}"));
        let output = self.execute(command, false).await?;
        // After an interrupt, a script's trap may exit 0 with the work undone.
        if output.success() && !output.interrupted {
            return Ok(());
        }
        let outcome = if output.interrupted {
            "was interrupted"
        } else {
            failed
        };
        let message = format!(
            "{} {outcome}: `{program}` ended with {}",
            self.address,
            output.ending()
        );
        Err(output.failure_from(Diagnostic::error(message).at(command.span(), "")))
    }
}

impl Driver for Task {
    type Ticket = Ticket;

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
            return self.plan_destroy().await;
        }
        let mut planned = self.plan_run().await?;
        if self.config.unless.is_some() && !self.config.triggers.is_null() {
            planned.plan.notes.push(
                "`triggers` has no effect, as `unless` decides whether the task runs".to_owned(),
            );
        }
        Ok(planned)
    }

    async fn drift(
        &mut self,
        plan: &StagePlan,
        applied: Option<&Record>,
    ) -> Result<Findings, Failure> {
        Ok(self.find_drift(plan, applied))
    }

    fn occupant(&self) -> Option<Occupant> {
        None
    }

    fn memos(&self) -> Memos {
        vec![(drift::ASKED, self.question().map(Into::into))]
    }

    async fn apply(&mut self, Ticket(work): Ticket) -> Result<Applied, Failure> {
        match work {
            Work::Run => self.run().await?,
            Work::Destroy => self.destroy().await?,
        }
        Ok(Applied::Done(no_value()))
    }
}

fn no_value() -> Value {
    Value::object(BTreeMap::new())
}

fn program_note(command: &CommandSetting) -> String {
    let program = command
        .known()
        .and_then(|list| list.first())
        .filter(|_| !command.is_sensitive());
    program
        .map(|program| format!(": {program}"))
        .unwrap_or_default()
}

fn command_field(name: &str, command: &CommandSetting) -> FieldChange {
    let value = match command.known() {
        None => FieldValue::Unknown,
        Some(_) if command.is_sensitive() => FieldValue::Sensitive,
        Some(list) => FieldValue::Known(list.clone().into()),
    };
    FieldChange {
        path: name.to_owned(),
        before: None,
        after: Some(value),
        forces_replacement: false,
    }
}

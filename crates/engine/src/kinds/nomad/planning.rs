//! Classifies the job that is there, and chooses what to do about it.

use serde_json::Value as Json;
use stack_hcl_parse::eval::Value;

use super::api::{Api, JobKey, LiveJob};
use super::changes::{self, Update};
use super::connection::{self, Connection};
use super::fields::{self, FieldPath, Key};
use super::health::{Health, Snapshot};
use super::masks::Values;
use super::placement;
use super::render::{self, Rendered};
use super::replies::JobPlan;
use super::{Action, Nomad, SENSITIVE_FIELDS, Ticket, absent_value, key_of, services, value};
use crate::failure::{Failure, FailureKind};
use crate::kinds::driver::Planned;
use crate::plan::{Change, ChangeAction, Deferred, StageAction, StagePlan};

/// Nomad ignores a job that it already has, even one that failed. This key in the job's `meta`
/// makes a new version of it, and is carried along afterwards so that it is no change itself.
const RETRY_KEY: &str = "stack_retry";

impl Nomad {
    pub(super) async fn plan_apply(&self) -> Result<Planned<Ticket>, Failure> {
        self.step.status("rendering");
        let connection = self.connection()?;
        let rendered = self.render().await?;
        let mut planned = self.blank_plan(connection.as_ref(), None);
        let mut unknown = render::unknown_arguments(&self.config);
        unknown.extend(connection::unknown_arguments(&self.common, &self.config));

        let Some(mut rendered) = rendered else {
            return Ok(self.defer(planned, unknown));
        };
        let key = connection
            .as_ref()
            .and_then(|connection| key_of(connection, &rendered));
        let Some((connection, key)) = connection.zip(key) else {
            self.assume_new(&mut planned.plan, &rendered);
            return Ok(self.defer(planned, unknown));
        };
        planned = self.blank_plan(Some(&connection), Some(&key));
        planned.plan.notes.extend(move_job(&mut rendered, &key));
        if rendered.sensitive.iter().any(Vec::is_empty) && !self.config.jobspec.is_sensitive() {
            let note = "every value is hidden: the jobspec does not render with stand-ins for its sensitive variables, so any field may hold one";
            planned.plan.notes.push(note.to_owned());
        }

        self.step.status("planning");
        let api = Api::new(&self.step, &connection, key)?;
        match self
            .compare(&api, &mut rendered, &mut planned, unknown.is_empty())
            .await
        {
            Ok(()) if unknown.is_empty() => Ok(planned),
            Ok(()) => Ok(self.defer(planned, unknown)),
            Err(failure)
                if failure.kind == FailureKind::Unreachable
                    && !self.situation.waits_for.is_empty() =>
            {
                let causes = failure.diagnostics.iter().map(|cause| {
                    let detail = cause
                        .detail()
                        .and_then(|detail| detail.lines().last())
                        .unwrap_or_default();
                    format!(
                        "{}: {}",
                        cause.message(),
                        detail.trim_start_matches([' ', '*'])
                    )
                });
                planned.plan.notes.extend(causes);
                self.assume_new(&mut planned.plan, &rendered);
                Ok(self.defer(planned, unknown))
            }
            Err(failure) => Err(failure),
        }
    }

    pub(super) async fn plan_destroy(&self) -> Result<Planned<Ticket>, Failure> {
        let Some(connection) = self.connection()? else {
            let unknown = connection::unknown_arguments(&self.common, &self.config);
            return Ok(self.defer(self.blank_plan(None, None), unknown));
        };
        let Some(key) = self.find_job(&connection).await? else {
            let unknown = render::unknown_arguments(&self.config);
            return Ok(self.defer(self.blank_plan(Some(&connection), None), unknown));
        };
        let mut planned = self.blank_plan(Some(&connection), Some(&key));
        let api = Api::new(&self.step, &connection, key)?;
        let Some(live) = self.read(&api).await? else {
            return Ok(planned);
        };

        let id = &api.job.id;
        let mut job = Change::new(changes::job_address(id), ChangeAction::Delete);
        job.note = live
            .state
            .is_template()
            .then(|| "with the jobs that it has launched".to_owned());
        let groups = live.state.task_groups.iter();
        let groups = groups.map(|group| {
            Change::new(
                changes::group_address(id, &group.name),
                ChangeAction::Delete,
            )
        });
        planned.plan.action = StageAction::Delete;
        planned.plan.changes = [job].into_iter().chain(groups).collect();
        planned.value = value(Some(&api.job), services::read(&api, &live.state).await?);
        planned.ticket = Some(ticket(
            &api,
            &planned.plan,
            live.state.job_modify_index,
            Action::Purge,
        ));
        Ok(planned)
    }

    fn blank_plan(&self, connection: Option<&Connection>, key: Option<&JobKey>) -> Planned<Ticket> {
        let mut plan = StagePlan::new(self.common.address.clone(), StageAction::None);
        plan.target = connection.map(|connection| match key {
            Some(JobKey {
                id,
                namespace,
                region,
            }) => {
                let region = region
                    .as_ref()
                    .map(|region| format!(", region {region}"))
                    .unwrap_or_default();
                format!(
                    "nomad job {id} in namespace {namespace}{region} on {}",
                    connection.address()
                )
            }
            None => format!("nomad on {}", connection.address()),
        });
        Planned {
            plan,
            value: key.map_or_else(|| value(None, Value::unknown()), absent_value),
            place: connection
                .zip(key)
                .map(|(connection, key)| self.place(connection, key)),
            ticket: None,
        }
    }

    /// With no server to ask, a stage that was never applied can still show its job.
    fn assume_new(&self, plan: &mut StagePlan, rendered: &Rendered) {
        if let Some(Some(id)) = rendered
            .text("ID")
            .filter(|_| self.situation.recorded.is_none())
        {
            plan.action = StageAction::Create;
            plan.changes = changes::creation(id, rendered);
            plan.terms
                .values
                .insert(changes::job_address(id), changes::planned_value(rendered));
            plan.notes.push(
                "shown as new because it was never applied; Nomad has not been asked yet"
                    .to_owned(),
            );
        }
    }

    fn defer(&self, mut planned: Planned<Ticket>, mut unknown: Vec<String>) -> Planned<Ticket> {
        if unknown.is_empty() {
            unknown.push(self.common.address.to_string());
        }
        let waits_for = &self.situation.waits_for;
        let deferred = unknown.into_iter().map(|address| Deferred {
            address,
            waits_for: waits_for.clone(),
        });
        planned.plan.deferred = deferred.collect();
        if planned.plan.changes.is_empty() {
            planned.plan.action = StageAction::Deferred;
        }
        planned.ticket = None;
        planned
    }

    async fn compare(
        &self,
        api: &Api,
        rendered: &mut Rendered,
        planned: &mut Planned<Ticket>,
        is_known: bool,
    ) -> Result<(), Failure> {
        let live = self.read(api).await?;
        let mut job = rendered.job.clone();
        let plan = &mut planned.plan;
        plan.terms.values.insert(
            changes::job_address(&api.job.id),
            changes::planned_value(rendered),
        );
        let Some(live) = live else {
            if rendered.unknown.is_empty() {
                plan.notes.extend(advice(&api.plan(&job).await?, rendered));
            }
            plan.action = StageAction::Create;
            plan.changes = changes::creation(&api.job.id, rendered);
            if self.situation.recorded.is_some()
                && let Some(change) = plan.changes.first_mut()
            {
                change.note = Some(
                    "Nomad does not have it: purged, or garbage-collected after it ended"
                        .to_owned(),
                );
            }
            let action = Action::Register {
                job,
                sensitive: rendered.sensitive.clone(),
            };
            planned.ticket = Some(ticket(api, plan, 0, action));
            return Ok(());
        };

        fields::borrow_unknown(&mut job, &rendered.unknown, &live.json);
        carry_over(
            &mut job,
            &live,
            self.config.preserve_counts,
            &mut rendered.unknown,
        );
        let answer = match api.plan(&job).await {
            // Without its unknown parts the job may not be valid, which says nothing of the real one.
            Err(failure) if failure.kind == FailureKind::Error && !rendered.unknown.is_empty() => {
                return Ok(());
            }
            answer => answer?,
        };
        let index = live.state.job_modify_index;
        if answer.job_modify_index != index {
            return Err(api.changed_since_plan());
        }
        plan.changes = self.update(api, rendered, &live).changes(&answer.diff);

        let mut register = true;
        if plan.changes.is_empty() && is_known {
            let Some((note, again)) = self.unfinished_business(api, &live).await? else {
                let _ = self.in_sync.set(index);
                planned.value = value(Some(&api.job), services::read(api, &live.state).await?);
                return Ok(());
            };
            let mut change = Change::new(changes::job_address(&api.job.id), ChangeAction::Update);
            change.note = Some(note);
            plan.changes.push(change);
            register = again;
            set_retry(&mut job, (live.state.version + 1).to_string().into());
        } else if let Some(change) = plan.changes.first_mut().filter(|_| live.state.stop) {
            change.note = Some("stopped outside".to_owned());
            change.drift = true;
        } else if is_known && plan.changes.len() == 1 && leaves_allocations_alone(&answer) {
            planned.value = value(Some(&api.job), services::read(api, &live.state).await?);
        }
        if rendered.unknown.is_empty() {
            plan.notes.extend(advice(&answer, rendered));
        }
        plan.action = StageAction::Update;
        let action = match register {
            true => Action::Register {
                job,
                sensitive: rendered.sensitive.clone(),
            },
            false => Action::Await,
        };
        planned.ticket = Some(ticket(api, plan, index, action));
        Ok(())
    }

    pub(super) fn update<'a>(
        &'a self,
        api: &'a Api,
        rendered: &'a Rendered,
        live: &'a LiveJob,
    ) -> Update<'a> {
        let old_secrets = match self.step.memo::<Vec<FieldPath>>(SENSITIVE_FIELDS) {
            Some(earlier) => {
                Values::around(&live.json, &[earlier, rendered.sensitive.clone()].concat())
            }
            // Adopted, or the ledger is lost: the secrets may have been in any field.
            None if !rendered.sensitive.is_empty() => Values::everything(),
            // An unknown value may turn out to be a secret.
            None => Values::around(&live.json, &rendered.unknown),
        };
        Update {
            id: &api.job.id,
            rendered,
            live: &live.json,
            old_secrets,
            new_secrets: Values::at(&rendered.job, &rendered.sensitive),
            borrowed: Values::at(&live.json, &rendered.unknown),
            tunnels: &self.situation.tunnels,
        }
    }

    /// What is left to do for a job that is registered as it should be, and whether that takes a
    /// new version.
    async fn unfinished_business(
        &self,
        api: &Api,
        live: &LiveJob,
    ) -> Result<Option<(String, bool)>, Failure> {
        let wait = |why: String| {
            self.config
                .wait
                .then(|| (format!("to be waited for: {why}"), false))
        };
        Ok(match Snapshot::take(api).await?.health_of(&live.state) {
            Health::Healthy | Health::Running => None,
            Health::Failed(what) => Some((format!("to be run again, as it {what}"), true)),
            Health::Pending { status, .. } => wait(status),
            Health::Unplaced(_) => wait("it has not been placed".to_owned()),
            Health::AwaitsPromotion(_) if self.config.promote => {
                Some(("its canaries are to be promoted".to_owned(), false))
            }
            Health::AwaitsPromotion(_) => wait("its canaries have not been promoted".to_owned()),
        })
    }
}

fn ticket(api: &Api, plan: &StagePlan, index: u64, action: Action) -> Ticket {
    let changes = plan
        .changes
        .iter()
        .map(|change| (change.address.clone(), change.action));
    Ticket {
        key: api.job.clone(),
        index,
        action,
        changes: changes.collect(),
    }
}

/// Makes the jobspec agree with the stage on where the job lives, with a note if it did not.
fn move_job(rendered: &mut Rendered, key: &JobKey) -> Vec<String> {
    let mut notes = Vec::new();
    let region = key.region.as_deref().unwrap_or("global");
    for (field, wanted) in [("Namespace", &*key.namespace), ("Region", region)] {
        if let Some(Json::String(written)) = rendered.job.get_mut(field)
            && !written.is_empty()
            && written != wanted
        {
            notes.push(format!(
                "the stage's {} `{wanted}` overrides the jobspec's `{written}`",
                field.to_lowercase()
            ));
            wanted.clone_into(written);
        }
    }
    notes
}

/// Gives `job` what the live one has and keeps, so that it is no change.
pub(super) fn carry_over(
    job: &mut Json,
    live: &LiveJob,
    counts: bool,
    unknown: &mut Vec<FieldPath>,
) {
    if counts {
        preserve_counts(job, live, unknown);
    }
    if let Some(retry) = live.json.get("Meta").and_then(|meta| meta.get(RETRY_KEY)) {
        set_retry(job, retry.clone());
    } else if let Some(meta) = job.get_mut("Meta").and_then(Json::as_object_mut) {
        meta.remove(RETRY_KEY);
    }
}

/// Nomad's plan ignores `PreserveCounts`. With the index enforced, copying them is the same.
fn preserve_counts(job: &mut Json, live: &LiveJob, unknown: &mut Vec<FieldPath>) {
    for group in &live.state.task_groups {
        let path = vec![
            Key::field("TaskGroups"),
            Key::Named(group.name.clone()),
            Key::field("Count"),
        ];
        if let Some(count) = fields::find_mut(job, &path) {
            *count = group.count.into();
            unknown.retain(|other| *other != path);
        }
    }
}

fn set_retry(job: &mut Json, mark: Json) {
    let Some(job) = job.as_object_mut() else {
        return;
    };
    let mut meta = job
        .get("Meta")
        .and_then(Json::as_object)
        .cloned()
        .unwrap_or_default();
    meta.insert(RETRY_KEY.to_owned(), mark);
    job.insert("Meta".to_owned(), meta.into());
}

fn leaves_allocations_alone(answer: &JobPlan) -> bool {
    let mut updates = answer
        .diff
        .task_groups
        .iter()
        .flat_map(|group| &group.updates);
    updates.all(|(what, count)| *count == 0 || matches!(&**what, "ignore" | "in-place update"))
}

/// What Nomad's dry run has to say beside the diff.
fn advice(answer: &JobPlan, rendered: &Rendered) -> Vec<String> {
    let secrets = Values::at(&rendered.job, &rendered.sensitive);
    let unplaced = placement::reasons(&answer.unplaced)
        .into_iter()
        .map(|reason| match secrets.has(&reason) {
            true => "cannot be placed as things stand".to_owned(),
            false => format!("cannot be placed as things stand: {reason}"),
        });
    let warnings = answer
        .warnings
        .lines()
        .filter_map(|line| line.trim().strip_prefix("* "));
    unplaced
        .chain(warnings.map(|warning| format!("Nomad warns: {warning}")))
        .collect()
}

//! Classifies one job that is there, or is not, and chooses what to do about it.

use serde_json::Value as Json;

use super::ticket::{Rollout, Version};
use super::update::Update;
use super::{carry_over, changes, notes};
use crate::failure::{Failure, FailureKind};
use crate::kinds::nomad::api::{Api, Connection, JobKey, LiveJob};
use crate::kinds::nomad::health::{Health, Snapshot};
use crate::kinds::nomad::instance::{Nomad, Standing};
use crate::kinds::nomad::jobspec::{Rendered, fields};
use crate::kinds::nomad::place::OWN_REGION;
use crate::kinds::nomad::value::{self, Services};
use crate::plan::{Change, ChangeAction, StageAction, StagePlan};

pub(super) struct PlannedJob<'a> {
    nomad: &'a Nomad,
    pub rendered: Rendered,
    /// As if the stage had only this job.
    pub plan: StagePlan,
    /// `None` if they are about to change.
    pub services: Option<Services>,
    /// What would be sent, if that has more than the jobspec says.
    pub sent: Option<Json>,
    pub rollout: Option<Rollout>,
    pub standing: Standing,
    /// For a batch job, what the ledger keeps once it has completed.
    digest: Option<String>,
}

impl<'a> PlannedJob<'a> {
    pub(super) fn new(nomad: &'a Nomad, rendered: Rendered) -> Self {
        let mut plan = StagePlan::new(nomad.common.address.clone(), StageAction::None);
        if rendered.sensitive.iter().any(Vec::is_empty) && !nomad.config.jobspec.is_sensitive() {
            let note = "every value is hidden: the jobspec does not render with stand-ins for its sensitive variables, so any field may hold one";
            plan.notes.push(note.to_owned());
        }
        Self {
            nomad,
            rendered,
            plan,
            services: None,
            sent: None,
            rollout: None,
            standing: Standing::Other,
            digest: None,
        }
    }

    /// With no server to ask, a stage that was never applied can still show its job.
    pub(super) fn assume_new(&mut self) {
        let id = self.rendered.text("ID").flatten().map(str::to_owned);
        if let (Some(id), None) = (id, &self.nomad.situation.recorded) {
            self.plan.action = StageAction::Create;
            self.plan.changes = changes::creation(&id, &self.rendered);
            self.add_value(&id);
            self.plan.notes.push(
                "shown as new because it was never applied; Nomad has not been asked yet"
                    .to_owned(),
            );
        }
    }

    /// `is_known` if all of the stage's arguments are.
    pub(super) async fn compare(
        &mut self,
        connection: &Connection,
        key: JobKey,
        is_known: bool,
    ) -> Result<(), Failure> {
        self.move_to(&key);
        self.digest = digest_of(self.nomad, &self.rendered).await?;
        let api = Api::new(&self.nomad.step, connection, key)?;
        let live = self.nomad.read(&api).await?;
        self.add_value(&api.job.id);
        if let Some(live) = live {
            return self.update(&api, &live, is_known).await;
        }
        match self.nomad.has_run_as(connection, &api.job.id) {
            // Whether it is still the same job shows only later.
            Some(_) if !self.rendered.unknown.is_empty() => Ok(()),
            digest @ Some(_) if digest == self.digest => {
                self.services = Some(Services::new());
                Ok(())
            }
            Some(earlier) => {
                let note = match earlier
                    .starts_with(&self.rendered.digest(&self.nomad.situation.tunnels))
                {
                    true => {
                        "it has completed before, and runs again: a field that holds a secret may have changed since"
                    }
                    false => "it has completed before, and runs again: it has changed since",
                };
                self.plan.notes.push(note.to_owned());
                self.create(&api).await
            }
            None => self.create(&api).await,
        }
    }

    async fn create(&mut self, api: &Api) -> Result<(), Failure> {
        let (plan, rendered) = (&mut self.plan, &self.rendered);
        if rendered.unknown.is_empty() {
            let answer = api.plan(&rendered.job).await?;
            notes::add_placement(plan, &answer, rendered);
            notes::add_warnings(plan, &answer);
        }
        plan.action = StageAction::Create;
        plan.changes = changes::creation(&api.job.id, rendered);
        if (self.nomad.recorded_jobs().iter()).any(|job| job.id == api.job.id)
            && let Some(change) = plan.changes.first_mut()
        {
            change.note = Some(
                "Nomad does not have it: purged, or garbage-collected after it ended".to_owned(),
            );
        }
        self.roll_out(api, 0, Some(self.rendered.job.clone()));
        Ok(())
    }

    async fn update(&mut self, api: &Api, live: &LiveJob, is_known: bool) -> Result<(), Failure> {
        let (nomad, index) = (self.nomad, live.state.job_modify_index);
        let mut job = self.rendered.job.clone();
        fields::replace_unknown(&mut job, &self.rendered.unknown, &live.json);
        carry_over::from_live(&mut job, live, &nomad.config, &mut self.rendered.unknown);
        let is_whole = self.rendered.unknown.is_empty();
        if !is_whole {
            self.plan.notes.push(notes::MAY_REPLACE.to_owned());
        }
        let mut answer = match api.plan(&job).await {
            // Without its unknown parts the job may not be valid, which says nothing of the real one.
            Err(failure) if failure.kind == FailureKind::Error && !is_whole => return Ok(()),
            answer => answer?,
        };
        if answer.job_modify_index != index {
            return Err(api.changed_since_plan());
        }
        self.plan.changes = Update::new(nomad, api, &self.rendered, live).changes(&answer.diff);
        notes::add_warnings(&mut self.plan, &answer);

        let mut registers = true;
        if self.plan.changes.is_empty() {
            if !is_known {
                return Ok(());
            }
            let health = Snapshot::take(api).await?.health_of(&live.state);
            let Some((note, again)) = remaining_work(nomad, &health) else {
                let completed = self.digest.clone().filter(|_| health == Health::Healthy);
                self.standing = Standing::InSync { index, completed };
                self.services = Some(value::services(api, &live.state).await?);
                self.sent = nomad.config.pack.is_some().then_some(job);
                return Ok(());
            };
            let mut change = Change::new(changes::job_address(&api.job.id), ChangeAction::Update);
            change.note = Some(note);
            self.plan.changes.push(change);
            registers = again;
            if again {
                carry_over::set_retry(&mut job, (live.state.version + 1).to_string().into());
                answer = api.plan(&job).await?;
            }
        } else if let Some(change) = self.plan.changes.first_mut().filter(|_| live.state.stop) {
            change.note = Some("stopped outside".to_owned());
            change.drift = true;
        } else if is_known
            && self.plan.changes.len() == 1
            && notes::leaves_allocations_alone(&answer, &live.state)
        {
            self.services = Some(value::services(api, &live.state).await?);
        }
        if registers {
            notes::add_allocations(&mut self.plan, &answer, &live.state);
        }
        if is_whole {
            notes::add_placement(&mut self.plan, &answer, &self.rendered);
        }
        self.plan.action = StageAction::Update;
        self.sent = is_known.then(|| job.clone());

        self.roll_out(api, index, registers.then_some(job));
        Ok(())
    }

    fn roll_out(&mut self, api: &Api, index: u64, job: Option<Json>) {
        self.rollout = Some(Rollout {
            key: api.job.clone(),
            index,
            version: job.map(|job| Version {
                job,
                sensitive: self.rendered.sensitive.clone(),
                submission: self.rendered.submission.clone(),
            }),
            digest: self.digest.clone(),
        });
    }

    /// Puts the job as a whole among the values that an approval covers.
    fn add_value(&mut self, id: &str) {
        let value = changes::planned_value(&self.rendered);
        (self.plan.facts.values).insert(changes::job_address(id), value);
    }

    /// Makes the jobspec agree with the stage on where the job lives, with a note if it did not.
    fn move_to(&mut self, key: &JobKey) {
        let region = key.region.as_deref().unwrap_or(OWN_REGION);
        for (field, wanted) in [("Namespace", &*key.namespace), ("Region", region)] {
            if let Some(Json::String(written)) = self.rendered.job.get_mut(field)
                && !written.is_empty()
                && written != wanted
            {
                self.plan.notes.push(format!(
                    "the stage's {} `{wanted}` overrides the jobspec's `{written}`",
                    field.to_lowercase()
                ));
                wanted.clone_into(written);
            }
        }
    }
}

/// A sensitive field may hold more than its secret, so for `run_once` the ledger's slow fingerprint
/// of the whole job follows the digest of the other fields.
async fn digest_of(nomad: &Nomad, rendered: &Rendered) -> Result<Option<String>, Failure> {
    if !rendered.ends_by_itself() {
        return Ok(None);
    }
    let (shared, tunnels) = (nomad.step.shared(), &nomad.situation.tunnels);
    let plain = rendered.digest(tunnels);
    if !nomad.config.run_once || rendered.sensitive.is_empty() {
        return Ok(Some(plain));
    }
    let text = rendered.fields_without(&[], tunnels);
    let question = vec!["job".to_owned(), shared.ledger.salt(), text.clone()];
    let answer = shared.ledger.fingerprint(text, true);
    let whole = shared.once(question, answer).await?;
    Ok(Some(format!("{plain} {whole}")))
}

/// What is left to do for a job that is registered as it should be, and whether that takes a
/// new version.
fn remaining_work(nomad: &Nomad, health: &Health) -> Option<(String, bool)> {
    let waits = nomad.config.wait;
    let wait = |why: &str| waits.then(|| (format!("to be waited for: {why}"), false));
    match health {
        Health::Healthy | Health::Running => None,
        Health::Failed(what) => Some((format!("to be run again, as it {what}"), true)),
        Health::Pending { status, .. } => wait(status),
        Health::Unplaced(_) => wait("it has not been placed"),
        Health::AwaitsPromotion(_) if nomad.config.promote => {
            Some(("its canaries are to be promoted".to_owned(), false))
        }
        Health::AwaitsPromotion(_) => wait("its canaries have not been promoted"),
    }
}

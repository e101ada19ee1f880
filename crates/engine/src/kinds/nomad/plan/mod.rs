//! Classifies the job that is there, and chooses what to do about it.

pub(super) mod carry_over;
pub(super) mod changes;
mod notes;
pub(super) mod ticket;
pub(super) mod update;

use serde_json::Value as Json;

use self::ticket::{Action, Ticket};
use self::update::Update;
use super::api::{Api, Connection, JobKey, LiveJob, connection};
use super::health::{Health, Snapshot};
use super::instance::{Nomad, key_of};
use super::jobspec::{Rendered, document, fields, render};
use super::value;
use crate::failure::{Failure, FailureKind};
use crate::kinds::driver::Planned;
use crate::plan::{Change, ChangeAction, Deferred, Sends, StageAction, StagePlan};

pub(super) async fn for_apply(nomad: &Nomad) -> Result<Planned<Ticket>, Failure> {
    nomad.step.status("rendering");
    let connection = nomad.connection()?;
    let rendered = nomad.render().await?;
    let mut planned = blank_plan(nomad, connection.as_ref(), None);
    let mut unknown = render::unknown_arguments(&nomad.config);
    unknown.extend(connection::unknown_arguments(&nomad.common, &nomad.config));

    let Some(mut rendered) = rendered else {
        return Ok(defer(nomad, planned, unknown));
    };
    let key = connection
        .as_ref()
        .and_then(|connection| key_of(connection, &rendered));
    let Some((connection, key)) = connection.zip(key) else {
        assume_new(nomad, &mut planned.plan, &rendered);
        planned.sends = sends(nomad, &rendered.job, &rendered);
        return Ok(defer(nomad, planned, unknown));
    };
    planned = blank_plan(nomad, Some(&connection), Some(&key));
    planned.plan.notes.extend(move_job(&mut rendered, &key));
    if rendered.sensitive.iter().any(Vec::is_empty) && !nomad.config.jobspec.is_sensitive() {
        let note = "every value is hidden: the jobspec does not render with stand-ins for its sensitive variables, so any field may hold one";
        planned.plan.notes.push(note.to_owned());
    }

    planned.sends = sends(nomad, &rendered.job, &rendered);

    nomad.step.status("planning");
    let api = Api::new(&nomad.step, &connection, key)?;
    match compare(nomad, &api, &mut rendered, &mut planned, unknown.is_empty()).await {
        Ok(()) if unknown.is_empty() => Ok(planned),
        Ok(()) => Ok(defer(nomad, planned, unknown)),
        Err(failure)
            if failure.kind == FailureKind::Unreachable
                && !nomad.situation.waits_for.is_empty() =>
        {
            let causes = failure.diagnostics.iter().map(|cause| {
                let detail = cause.detail().and_then(|it| it.lines().last());
                let detail = detail.unwrap_or_default().trim_start_matches([' ', '*']);
                format!("{}: {detail}", cause.message())
            });
            planned.plan.notes.extend(causes);
            assume_new(nomad, &mut planned.plan, &rendered);
            Ok(defer(nomad, planned, unknown))
        }
        Err(failure) => Err(failure),
    }
}

pub(super) async fn for_destroy(nomad: &Nomad) -> Result<Planned<Ticket>, Failure> {
    let Some(connection) = nomad.connection()? else {
        let unknown = connection::unknown_arguments(&nomad.common, &nomad.config);
        return Ok(defer(nomad, blank_plan(nomad, None, None), unknown));
    };
    let Some(key) = nomad.find_job(&connection).await? else {
        let unknown = render::unknown_arguments(&nomad.config);
        let planned = blank_plan(nomad, Some(&connection), None);
        return Ok(defer(nomad, planned, unknown));
    };
    let mut planned = blank_plan(nomad, Some(&connection), Some(&key));
    let api = Api::new(&nomad.step, &connection, key)?;
    let Some(live) = nomad.read(&api).await? else {
        return Ok(planned);
    };

    let id = &api.job.id;
    let mut job = Change::new(changes::job_address(id), ChangeAction::Delete);
    if live.state.is_template() {
        job.note = Some("with the jobs that it has launched".to_owned());
    }
    let groups = live.state.task_groups.iter();
    let groups = groups.map(|it| changes::group_address(id, &it.name));
    let groups = groups.map(|address| Change::new(address, ChangeAction::Delete));
    planned.plan.action = StageAction::Delete;
    planned.plan.changes = [job].into_iter().chain(groups).collect();
    planned.value = value::of_live(&api, &live.state).await?;
    let index = live.state.job_modify_index;
    planned.ticket = Some(Ticket::new(&api, &planned.plan, index, Action::Purge));
    planned.sends = Sends::Nothing;
    Ok(planned)
}

fn sends(nomad: &Nomad, job: &Json, rendered: &Rendered) -> Sends {
    if !nomad.situation.wants_document || !render::unknown_arguments(&nomad.config).is_empty() {
        return Sends::Unknown;
    }
    document::of(job, &rendered.sensitive, nomad.step.secrets()).into()
}

fn blank_plan(
    nomad: &Nomad,
    connection: Option<&Connection>,
    key: Option<&JobKey>,
) -> Planned<Ticket> {
    let mut plan = StagePlan::new(nomad.common.address.clone(), StageAction::None);
    plan.target = connection.map(|connection| match key {
        Some(key) => {
            let (id, namespace, address) = (&key.id, &key.namespace, connection.address());
            let region = key.region.as_ref().map(|it| format!(", region {it}"));
            let region = region.unwrap_or_default();
            format!("nomad job {id} in namespace {namespace}{region} on {address}")
        }
        None => format!("nomad on {}", connection.address()),
    });
    Planned {
        plan,
        value: value::without_services(key),
        place: connection
            .zip(key)
            .map(|(connection, key)| nomad.place(connection, key)),
        ticket: None,
        sends: Default::default(),
    }
}

/// With no server to ask, a stage that was never applied can still show its job.
fn assume_new(nomad: &Nomad, plan: &mut StagePlan, rendered: &Rendered) {
    if let (Some(Some(id)), None) = (rendered.text("ID"), &nomad.situation.recorded) {
        plan.action = StageAction::Create;
        plan.changes = changes::creation(id, rendered);
        add_value(plan, id, rendered);
        plan.notes.push(
            "shown as new because it was never applied; Nomad has not been asked yet".to_owned(),
        );
    }
}

fn defer(nomad: &Nomad, mut planned: Planned<Ticket>, mut unknown: Vec<String>) -> Planned<Ticket> {
    if unknown.is_empty() {
        unknown.push(nomad.common.address.to_string());
    }
    let waits_for = &nomad.situation.waits_for;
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
    nomad: &Nomad,
    api: &Api,
    rendered: &mut Rendered,
    planned: &mut Planned<Ticket>,
    is_known: bool,
) -> Result<(), Failure> {
    let live = nomad.read(api).await?;
    let mut job = rendered.job.clone();
    let plan = &mut planned.plan;
    add_value(plan, &api.job.id, rendered);
    let Some(live) = live else {
        if rendered.unknown.is_empty() {
            let answer = api.plan(&job).await?;
            plan.notes.extend(notes::of_placement(&answer, rendered));
            plan.notes.extend(notes::of_warnings(&answer));
        }
        plan.action = StageAction::Create;
        plan.changes = changes::creation(&api.job.id, rendered);
        if nomad.situation.recorded.is_some()
            && let Some(change) = plan.changes.first_mut()
        {
            change.note = Some(
                "Nomad does not have it: purged, or garbage-collected after it ended".to_owned(),
            );
        }
        let action = Action::Register {
            job,
            sensitive: rendered.sensitive.clone(),
        };
        planned.ticket = Some(Ticket::new(api, plan, 0, action));
        return Ok(());
    };

    fields::replace_unknown(&mut job, &rendered.unknown, &live.json);
    let keeps_counts = nomad.config.preserve_counts;
    carry_over::from_live(&mut job, &live, keeps_counts, &mut rendered.unknown);
    let mut answer = match api.plan(&job).await {
        // Without its unknown parts the job may not be valid, which says nothing of the real one.
        Err(failure) if failure.kind == FailureKind::Error && !rendered.unknown.is_empty() => {
            plan.notes.push(notes::MAY_REPLACE.to_owned());
            return Ok(());
        }
        answer => answer?,
    };
    let index = live.state.job_modify_index;
    if answer.job_modify_index != index {
        return Err(api.changed_since_plan());
    }
    plan.changes = Update::new(nomad, api, rendered, &live).changes(&answer.diff);

    plan.notes.extend(notes::of_warnings(&answer));

    let mut register = true;
    if plan.changes.is_empty() && is_known {
        let Some((note, again)) = remaining_work(nomad, api, &live).await? else {
            let _ = nomad.in_sync.set(index);
            planned.value = value::of_live(api, &live.state).await?;
            return Ok(());
        };
        let mut change = Change::new(changes::job_address(&api.job.id), ChangeAction::Update);
        change.note = Some(note);
        plan.changes.push(change);
        register = again;
        carry_over::set_retry(&mut job, (live.state.version + 1).to_string().into());
        if again {
            answer = api.plan(&job).await?;
        }
    } else if let Some(change) = plan.changes.first_mut().filter(|_| live.state.stop) {
        change.note = Some("stopped outside".to_owned());
        change.drift = true;
    } else if is_known
        && plan.changes.len() == 1
        && notes::leaves_allocations_alone(&answer, &live.state)
    {
        planned.value = value::of_live(api, &live.state).await?;
    }
    if register {
        plan.notes
            .extend(notes::of_allocations(&answer, &live.state));
    }
    if rendered.unknown.is_empty() {
        plan.notes.extend(notes::of_placement(&answer, rendered));
    } else {
        plan.notes.push(notes::MAY_REPLACE.to_owned());
    }
    plan.action = StageAction::Update;
    if is_known {
        // The job now has what it keeps of the live one.
        planned.sends = sends(nomad, &job, rendered);
    }
    let action = match register {
        true => Action::Register {
            job,
            sensitive: rendered.sensitive.clone(),
        },
        false => Action::Await,
    };
    planned.ticket = Some(Ticket::new(api, plan, index, action));
    Ok(())
}

/// What is left to do for a job that is registered as it should be, and whether that takes a
/// new version.
async fn remaining_work(
    nomad: &Nomad,
    api: &Api,
    live: &LiveJob,
) -> Result<Option<(String, bool)>, Failure> {
    let waits = nomad.config.wait;
    let wait = |why: String| waits.then(|| (format!("to be waited for: {why}"), false));
    Ok(match Snapshot::take(api).await?.health_of(&live.state) {
        Health::Healthy | Health::Running => None,
        Health::Failed(what) => Some((format!("to be run again, as it {what}"), true)),
        Health::Pending { status, .. } => wait(status),
        Health::Unplaced(_) => wait("it has not been placed".to_owned()),
        Health::AwaitsPromotion(_) if nomad.config.promote => {
            Some(("its canaries are to be promoted".to_owned(), false))
        }
        Health::AwaitsPromotion(_) => wait("its canaries have not been promoted".to_owned()),
    })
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

/// Puts the job as a whole among the values that an approval covers.
fn add_value(plan: &mut StagePlan, id: &str, rendered: &Rendered) {
    let value = changes::planned_value(rendered);
    plan.facts.values.insert(changes::job_address(id), value);
}

//! Plans a stage: each of its jobs, and the purge of those that it no longer has.

pub(super) mod carry_over;
pub(super) mod changes;
mod job;
mod notes;
pub(super) mod ticket;
pub(super) mod update;

use std::collections::{BTreeMap, BTreeSet};

use stack_hcl_parse::syntax::Diagnostic;

use self::job::PlannedJob;
use self::ticket::Ticket;
use super::api::{Api, Connection, JobKey, JobState, connection};
use super::instance::{Nomad, Seen, Standing, key_of, keys_of};
use super::jobspec::{Rendering, document, render};
use super::value::{self, Services};
use crate::failure::{Failure, FailureKind};
use crate::kinds::driver::Planned;
use crate::plan::{Change, ChangeAction, Deferred, Sends, StageAction, StagePlan};
use crate::system::sync::locked;

pub(super) async fn for_apply(nomad: &Nomad) -> Result<Planned<Ticket>, Failure> {
    nomad.step.status("rendering");
    *locked(&nomad.seen) = Seen::default();
    let connection = nomad.connection()?;
    let rendering = nomad.render().await?;
    check_run_once(nomad, &rendering)?;
    let keys = connection.as_ref().and_then(|it| keys_of(it, &rendering));
    let mut planned = blank_plan(nomad, connection.as_ref(), keys.as_deref());
    planned.plan.notes.extend(rendering.notes);
    let commit = rendering.commit.map(|it| ("commit".to_owned(), it));
    planned.plan.resolved.extend(commit);

    let mut unknown = render::unknown_arguments(&nomad.config);
    let can_be_sent = unknown.is_empty() && rendering.is_whole;
    unknown.extend(connection::unknown_arguments(&nomad.common, &nomad.config));
    let is_known = unknown.is_empty() && keys.is_some();

    nomad.step.status("planning");
    let (mut jobs, mut has_answered) = (Vec::new(), true);
    for rendered in rendering.jobs {
        let key = connection.as_ref().and_then(|it| key_of(it, &rendered));
        let mut job = PlannedJob::new(nomad, rendered);
        match connection.as_ref().zip(key) {
            Some((connection, key)) => {
                if let Err(failure) = job.compare(connection, key, is_known).await {
                    job.plan.notes.extend(causes_if_deferred(nomad, failure)?);
                    job.assume_new();
                    has_answered = false;
                }
            }
            None => job.assume_new(),
        }
        jobs.push(job);
    }
    if can_be_sent && nomad.situation.wants_document {
        let sent = (jobs.iter()).map(|it| {
            (
                it.sent.as_ref().unwrap_or(&it.rendered.job),
                &*it.rendered.sensitive,
            )
        });
        planned.sends = document::of(sent, nomad.step.secrets()).into();
    }

    let mut ticket = Ticket::default();
    let (mut services, mut standings) = (Some(Services::new()), BTreeMap::new());
    let is_new = !jobs.is_empty() && jobs.iter().all(|it| it.plan.action == StageAction::Create);
    let has_several = jobs.len() > 1;
    for job in jobs {
        let id = job.rendered.text("ID").flatten();
        merge(&mut planned.plan, job.plan, id.filter(|_| has_several));
        standings.extend(id.map(|id| (id.to_owned(), job.standing)));
        ticket.rollouts.extend(job.rollout);
        services = services.zip(job.services).map(|(mut all, more)| {
            value::add(&mut all, more);
            all
        });
    }
    if let Some((connection, keys)) = connection.as_ref().zip(keys) {
        let dropped = dropped_jobs(nomad, connection, &keys);
        for key in dropped {
            let api = Api::new(&nomad.step, connection, key.clone())?;
            if has_answered && let Some(live) = nomad.read(&api).await? {
                add_deletion(&mut planned.plan, &key.id, &live.state);
                ticket.purges.push(key.clone());
                standings.insert(key.id.clone(), Standing::Dropped(key));
            }
        }
        locked(&nomad.seen).jobs = Some(standings).filter(|_| has_answered);
        planned.value = nomad.value(Some(&keys), services);
        ticket.jobs = keys;
    }

    if is_new && ticket.purges.is_empty() {
        planned.plan.action = StageAction::Create;
    } else if !planned.plan.changes.is_empty() {
        planned.plan.action = StageAction::Update;
    }
    if !(is_known && has_answered) {
        return Ok(defer(nomad, planned, unknown));
    }
    planned.ticket = ticket.for_plan(&planned.plan);
    Ok(planned)
}

pub(super) async fn for_destroy(nomad: &Nomad) -> Result<Planned<Ticket>, Failure> {
    *locked(&nomad.seen) = Seen::default();
    let Some(connection) = nomad.connection()? else {
        let unknown = connection::unknown_arguments(&nomad.common, &nomad.config);
        return Ok(defer(nomad, blank_plan(nomad, None, None), unknown));
    };
    let Some(keys) = nomad.find_jobs(&connection).await? else {
        let unknown = render::unknown_arguments(&nomad.config);
        let planned = blank_plan(nomad, Some(&connection), None);
        return Ok(defer(nomad, planned, unknown));
    };
    let mut planned = blank_plan(nomad, Some(&connection), Some(&keys));
    let (mut ticket, mut services) = (Ticket::default(), Services::new());
    for key in keys.iter().cloned().chain(nomad.leftover_jobs()) {
        let api = Api::new(&nomad.step, &connection, key)?;
        if let Some(live) = nomad.read(&api).await? {
            add_deletion(&mut planned.plan, &api.job.id, &live.state);
            value::add(&mut services, value::services(&api, &live.state).await?);
            ticket.purges.push(api.job);
        }
    }
    if !ticket.purges.is_empty() {
        planned.plan.action = StageAction::Delete;
        planned.value = nomad.value(Some(&keys), Some(services));
        planned.sends = Sends::Nothing;
    }
    ticket.jobs = keys;
    planned.ticket = ticket.for_plan(&planned.plan);
    Ok(planned)
}

/// A pack may well have other jobs beside its batch jobs, or none of those for some inputs.
fn check_run_once(nomad: &Nomad, rendering: &Rendering) -> Result<(), Diagnostic> {
    let mut known = rendering.jobs.iter().filter(|it| it.unknown.is_empty());
    if nomad.config.run_once && nomad.config.pack.is_none() && known.any(|it| !it.ends_by_itself())
    {
        return Err(Diagnostic::error("`run_once` is for a job that ends")
            .at(&nomad.common.span, "")
            .with_help(
                "remove it, or make this a batch job that is neither periodic nor parameterized",
            ));
    }
    Ok(())
}

/// The jobs that the stage had and no longer has. A job in another namespace, region or server
/// has moved instead, which the run refuses.
fn dropped_jobs(nomad: &Nomad, connection: &Connection, keys: &[JobKey]) -> Vec<JobKey> {
    if !nomad.may_drop_jobs() {
        return Vec::new();
    }
    let recorded = nomad.recorded_jobs();
    let is_same = BTreeSet::from_iter(&recorded) == BTreeSet::from_iter(keys);
    let (kept, dropped): (Vec<_>, Vec<_>) = (recorded.into_iter().chain(nomad.leftover_jobs()))
        .partition(|old| keys.iter().any(|new| new.id == old.id));
    locked(&nomad.seen).has_other_jobs = !is_same
        && nomad.is_at_recorded_address(connection)
        && kept.iter().all(|old| keys.contains(old));
    Vec::from_iter(BTreeSet::from_iter(dropped))
}

fn add_deletion(plan: &mut StagePlan, id: &str, live: &JobState) {
    let mut job = Change::new(changes::job_address(id), ChangeAction::Delete);
    if live.is_template() {
        job.note = Some("with the jobs that it has launched".to_owned());
    }
    let groups = live.task_groups.iter();
    let groups = groups.map(|it| changes::group_address(id, &it.name));
    plan.changes.push(job);
    (plan.changes).extend(groups.map(|address| Change::new(address, ChangeAction::Delete)));
}

/// Adds the plan of one job, whose notes start with its `id` if that is given.
fn merge(plan: &mut StagePlan, job: StagePlan, id: Option<&str>) {
    let prefix = id.map(|id| format!("job {id}: ")).unwrap_or_default();
    plan.changes.extend(job.changes);
    plan.facts.values.extend(job.facts.values);
    (plan.notes).extend(job.notes.iter().map(|note| format!("{prefix}{note}")));
    for mut warning in job.warnings {
        warning.message.insert_str(0, &prefix);
        plan.warnings.push(warning);
    }
}

/// Nomad may be out of reach only because an earlier stage has yet to be applied.
fn causes_if_deferred(nomad: &Nomad, failure: Failure) -> Result<Vec<String>, Failure> {
    if failure.kind != FailureKind::Unreachable || nomad.situation.waits_for.is_empty() {
        return Err(failure);
    }
    let causes = failure.diagnostics.iter().map(|cause| {
        let detail = cause.detail().and_then(|it| it.lines().last());
        let detail = detail.unwrap_or_default().trim_start_matches([' ', '*']);
        format!("{}: {detail}", cause.message())
    });
    Ok(causes.collect())
}

fn blank_plan(
    nomad: &Nomad,
    connection: Option<&Connection>,
    keys: Option<&[JobKey]>,
) -> Planned<Ticket> {
    let place = (connection.zip(keys)).map(|(connection, keys)| nomad.place(connection, keys));
    let mut plan = StagePlan::new(nomad.common.address.clone(), StageAction::None);
    plan.target = connection.map(Connection::address).map(|address| {
        let part = |key: &str| place.as_ref()?.get(key);
        let Some((ids, namespace)) = part("job").zip(part("namespace")) else {
            return format!("nomad on {address}");
        };
        let noun = if keys.is_some_and(|keys| keys.len() > 1) {
            "jobs"
        } else {
            "job"
        };
        let region = part("region").map(|it| format!(", region {it}"));
        let region = region.unwrap_or_default();
        format!("nomad {noun} {ids} in namespace {namespace}{region} on {address}")
    });
    Planned {
        plan,
        value: nomad.value(keys, None),
        place,
        ticket: None,
        sends: Default::default(),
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
    planned
}

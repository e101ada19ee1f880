//! Carries out a plan: registers jobs and waits for them, or stops and purges them.

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::syntax::Diagnostic;

use super::api::{Api, Connection, JobState, Versions};
use super::health::Waiter;
use super::instance::Nomad;
use super::memo;
use super::plan::ticket::{Rollout, Ticket};
use crate::failure::Failure;
use crate::kinds::driver::Observed;
use crate::system::sync::locked;

pub(super) async fn run(nomad: &Nomad, ticket: Ticket) -> Result<Value, Failure> {
    let connection = nomad.connection()?.ok_or_else(|| {
        Diagnostic::error("Nomad's address is not known").at(&nomad.common.span, "")
    })?;
    let work = perform(nomad, &connection, &ticket);
    nomad.step.changing(|| ticket.changes.clone(), work).await
}

fn waiter<'a>(nomad: &'a Nomad, api: &'a Api) -> Waiter<'a> {
    let has_timeout = nomad.common.timeout.is_some();
    Waiter::new(&nomad.step, api, &nomad.common.span, has_timeout)
}

/// It waits last, as a job may need another to run, or the port of one that goes.
async fn perform(
    nomad: &Nomad,
    connection: &Connection,
    ticket: &Ticket,
) -> Result<Value, Failure> {
    let mut started = Vec::new();
    for rollout in &ticket.rollouts {
        let api = Api::new(&nomad.step, connection, rollout.key.clone())?;
        let ours = start(nomad, &api, rollout).await?;
        started.push((rollout, api, ours));
    }
    for key in &ticket.purges {
        purge(nomad, &Api::new(&nomad.step, connection, key.clone())?).await?;
        let mut seen = locked(&nomad.seen);
        seen.marks.remove(&key.id);
        seen.jobs.as_mut().map(|jobs| jobs.remove(&key.id));
    }
    for (rollout, api, ours) in started.iter().filter(|_| nomad.config.wait) {
        let promotes = nomad.config.promote;
        waiter(nomad, api).until_healthy(ours, promotes).await?;
        memo::update(&nomad.step, &api.job.id, |memo| {
            memo.add_applied(ours.job_modify_index, true);
            memo.completed.clone_from(&rollout.digest);
            if let Some(version) = &rollout.version {
                memo.set_sensitive(version.sensitive.clone());
            }
        })
        .await?;
    }
    Ok(match nomad.observe_jobs(connection, &ticket.jobs).await? {
        Observed::Present(value) | Observed::Absent(value) => value,
        Observed::Unknown => Value::unknown(),
    })
}

/// Returns the version that is to be waited for, even if another has followed it.
async fn start(nomad: &Nomad, api: &Api, rollout: &Rollout) -> Result<JobState, Failure> {
    let (step, id) = (&nomad.step, &api.job.id);
    let ours = match &rollout.version {
        None => {
            let live = api.read().await?.map(|live| live.state);
            live.filter(|live| live.job_modify_index == rollout.index)
        }
        Some(version) => {
            // Until ours is healthy, a revert may bring back the secrets of the version before.
            memo::update(step, id, |memo| {
                let earlier = memo.sensitive_fields.take().unwrap_or_default();
                memo.set_sensitive([earlier, version.sensitive.clone()].concat());
                memo.completed = None;
            })
            .await?;
            step.status("registering");
            // For an unchanged job, the reply's index is later than the job's own.
            let reply = api.register(&version.job, &version.submission, rollout.index);
            let registered = reply.await?.job_modify_index;
            let Versions { versions } = api.get(&["job", id, "versions"]).await?;
            nomad.read(api).await?;
            let ours = (versions.into_iter()).filter(|it| it.job_modify_index <= registered);
            ours.max_by_key(|it| it.version)
        }
    };
    let ours = ours.ok_or_else(|| api.changed_since_plan())?;
    let (index, is_done) = (ours.job_modify_index, !nomad.config.wait);
    memo::update(step, id, |memo| memo.add_applied(index, is_done)).await?;
    Ok(ours)
}

/// Purges last, so that a run that is cut short leaves a job for the next one to find.
async fn purge(nomad: &Nomad, api: &Api) -> Result<(), Failure> {
    let Some(live) = api.read().await? else {
        return Ok(());
    };
    nomad.step.status("stopping");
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
    waiter(nomad, api).until_ended(&jobs).await?;
    for job in &jobs {
        job.purge().await?;
    }
    Ok(())
}

//! Carries out a plan: registers a job and waits for it, or stops and purges it.

use serde_json::Value as Json;
use stack_hcl_parse::eval::Value;
use stack_hcl_parse::syntax::Diagnostic;

use super::api::{Api, JobState, Versions};
use super::health::Waiter;
use super::instance::Nomad;
use super::jobspec::FieldPath;
use super::memo::{self, SENSITIVE_FIELDS};
use super::plan::ticket::{Action, Ticket};
use super::value;
use crate::failure::Failure;

pub(super) async fn run(nomad: &Nomad, ticket: Ticket) -> Result<Value, Failure> {
    let connection = nomad.connection()?.ok_or_else(|| {
        Diagnostic::error("Nomad's address is not known").at(&nomad.common.span, "")
    })?;
    let api = Api::new(&nomad.step, &connection, ticket.key.clone())?;
    let work = perform(nomad, &api, &ticket);
    nomad.step.changing(|| ticket.changes.clone(), work).await
}

fn waiter<'a>(nomad: &'a Nomad, api: &'a Api) -> Waiter<'a> {
    let has_timeout = nomad.common.timeout.is_some();
    Waiter::new(&nomad.step, api, &nomad.common.span, has_timeout)
}

async fn perform(nomad: &Nomad, api: &Api, ticket: &Ticket) -> Result<Value, Failure> {
    let ours = match &ticket.action {
        Action::Purge => {
            purge(nomad, api).await?;
            return Ok(value::without_services(Some(&api.job)));
        }
        Action::Await => {
            let live = api.read().await?;
            let live = live.filter(|live| live.state.job_modify_index == ticket.index);
            live.ok_or_else(|| api.changed_since_plan())?.state
        }
        Action::Register { job, sensitive } => {
            // Until ours is healthy, a revert may bring back the secrets of the version before.
            let mut both: Vec<FieldPath> = nomad.step.memo(SENSITIVE_FIELDS).unwrap_or_default();
            both.extend(sensitive.iter().cloned());
            memo::save_sensitive(&nomad.step, both).await?;
            let registered = register(nomad, api, job, ticket.index).await?;
            nomad.read(api).await?;
            registered
        }
    };
    let index = ours.job_modify_index;
    memo::save_applied(&nomad.step, index, !nomad.config.wait).await?;
    if nomad.config.wait {
        waiter(nomad, api)
            .until_healthy(&ours, nomad.config.promote)
            .await?;
        memo::save_applied(&nomad.step, index, true).await?;
        if let Action::Register { sensitive, .. } = &ticket.action {
            memo::save_sensitive(&nomad.step, sensitive.clone()).await?;
        }
    }
    value::of_live(api, &ours).await
}

/// Returns the version that we registered, even if another has followed it.
async fn register(nomad: &Nomad, api: &Api, job: &Json, index: u64) -> Result<JobState, Failure> {
    nomad.step.status("registering");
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

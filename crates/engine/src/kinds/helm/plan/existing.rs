//! Whether what exists already is this stage's to change or remove.

use std::time::{Duration, Instant};

use stack_hcl_parse::syntax::Diagnostic;

use crate::failure::{Failure, FailureKind};
use crate::kinds::helm::chart::Chart;
use crate::kinds::helm::instance::Helm;
use crate::kinds::helm::release::{Condition, Connection, DIGEST_LABEL, History};
use crate::kinds::helm::render::Renderer;
use crate::system::json::text;
use crate::system::sync::locked;

const POLL: Duration = Duration::from_millis(500);

/// Refuses a release that is not ours to change, and says what is unusual about one that is.
pub(super) fn check_upgrade(
    helm: &Helm,
    connection: &Connection,
    chart: &Chart,
    history: &History,
) -> Result<Vec<String>, Diagnostic> {
    let (latest, release) = (&history.latest, &connection.release);
    let (number, status) = (latest.number, latest.status());
    let mut notes = Vec::new();
    if !is_recorded(helm) {
        objection(helm, connection, chart, history).map_or(Ok(()), Err)?;
        notes.push(format!(
            "adopts the existing release {release} at revision {number}"
        ));
    }
    let ours =
        helm.situation.interrupted_before && helm.memo().revision.is_none_or(|ours| ours == number);
    match latest.condition() {
        Condition::Deployed => {}
        Condition::Failed => notes.push(format!(
            "revision {number} failed, so the release is applied again"
        )),
        Condition::Pending if ours => {
            notes.push(format!("an interrupted run left revision {number} {status}; it is recovered and applied again"));
        }
        Condition::Pending => {
            let since = text(&latest.release["info"]["last_deployed"]);
            return Err(helm.error(format!("release {release} in {} is {status}", connection.namespace))
                .with_detail(format!("revision {number} was begun at {since}: a Helm is still at work on it, or was killed"))
                .with_help("wait for it to finish; if you are sure that none is running, run `stack unlock`"));
        }
    }
    Ok(notes)
}

/// Whether the ledger has the very release that was found.
fn is_recorded(helm: &Helm) -> bool {
    let found = locked(&helm.occupant);
    let recorded = helm.situation.recorded_identity.as_ref();
    let identities = recorded.zip(found.as_ref());
    helm.situation.recorded.is_some() && identities.is_none_or(|(then, now)| then.is(&now.identity))
}

/// Why a release that the ledger does not have cannot be adopted.
fn objection(
    helm: &Helm,
    connection: &Connection,
    chart: &Chart,
    history: &History,
) -> Option<Diagnostic> {
    let installed = history.baseline().chart("name");
    (installed != chart.name && !helm.config.take_ownership).then(|| {
        Diagnostic::error(format!(
            "release {} in {} exists, and is of another chart: {installed}",
            connection.release, connection.namespace
        ))
        .at(helm.config.release.span(), "")
        .with_help("choose another `release`, or set `take_ownership = true` to replace it")
    })
}

/// Keeps a destroy from removing a release that an apply would not adopt.
pub(super) async fn check_removal(
    helm: &Helm,
    connection: &Connection,
    history: &History,
) -> Result<(), Failure> {
    if is_recorded(helm) || helm.config.take_ownership {
        return Ok(());
    }
    let objection = match Chart::fetch(&connection.cli, &helm.config).await {
        Ok(Some(chart)) => objection(helm, connection, &chart, history),
        Err(failure) if failure.kind == FailureKind::Interrupted => return Err(failure),
        _ if history.latest.label(DIGEST_LABEL).is_some() => None,
        _ => {
            let message = format!(
                "cannot tell whether release {} in {} is this stage's",
                connection.release, connection.namespace
            );
            return Err(helm.error(message)
                .with_detail("the ledger has no record of it, `stack` has never deployed it, and there is no chart to compare it with")
                .with_help("give the block a `chart` that can be read, or set `take_ownership = true` to uninstall it all the same")
                .into());
        }
    };
    if let Some(found) = locked(&helm.occupant).as_mut() {
        found.objection = objection;
    }
    Ok(())
}

/// Waits for the chart's objects that are being deleted: Helm does not wait for the finalizers of
/// what an upgrade drops, so an object that moves here may still be the other release's.
pub(super) async fn outwait_deletions(
    renderer: &Renderer<'_>,
    connection: &Connection,
) -> Result<(), Failure> {
    let (helm, api, began) = (renderer.helm, &connection.api, Instant::now());
    let mut manifest = renderer.render_as_owner(&helm.config.values.value).await?;
    manifest.locate(api, &[]).await?;
    for object in &manifest.objects {
        let mut status = Some(format!("waiting until {} is deleted", object.address()));
        while let Some(collection) = &object.collection
            && let Some(found) = api.get(collection, object.name()).await?
            && found["metadata"]["deletionTimestamp"].is_string()
        {
            if began.elapsed() > helm.timeout() {
                let message = format!("{} is still being deleted", object.address());
                let help = "see what its finalizers wait for, and apply again once it is gone";
                return Err(helm.error(message).with_help(help).into());
            }
            if let Some(status) = status.take() {
                helm.step.status(status);
            }
            helm.step.sleep(POLL).await?;
        }
    }
    Ok(())
}

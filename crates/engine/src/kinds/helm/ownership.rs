//! Whose a release is.

use stack_hcl_parse::syntax::Diagnostic;

use super::Helm;
use super::apply::DIGEST_LABEL;
use super::chart::Chart;
use super::history::History;
use super::site::Site;
use super::yaml::text;
use crate::failure::{Failure, FailureKind};
use crate::kinds::driver::{Occupant, Owner};
use crate::ledger::Identity;
use crate::system::kube::Collection;
use crate::system::sync::locked;

/// On the release, for a run that has no ledger of its owner.
const ENVIRONMENT_LABEL: &str = "stack-environment";
const STACK_LABEL: &str = "stack-name";

/// `NAME=VALUE` for each label that marks a release as this run's.
pub(super) fn labels(helm: &Helm) -> [String; 2] {
    let is_label = |name: &&str| {
        let is_plain = |c: char| c.is_ascii_alphanumeric();
        name.len() <= 63
            && name.starts_with(is_plain)
            && name.ends_with(is_plain)
            && name.chars().all(|c| is_plain(c) || "-_.".contains(c))
    };
    let stack = helm
        .situation
        .analysis
        .stack()
        .declared_name()
        .filter(is_label);
    [
        format!("{ENVIRONMENT_LABEL}={}", helm.step.shared().environment),
        format!("{STACK_LABEL}={}", stack.unwrap_or_default()),
    ]
}

/// Notes what is in the stage's place.
pub(super) async fn note(helm: &Helm, site: &Site, history: Option<&History>) {
    let Some(History { latest, .. }) = history else {
        *locked(&helm.occupant) = None;
        return;
    };
    // Each Helm writes the time in its own zone.
    let installed = text(&latest.release["info"]["first_deployed"]);
    let installed = installed
        .parse::<jiff::Timestamp>()
        .map_or(installed.to_owned(), |it| it.to_string());
    // A cluster has no id but that of its first namespace, which not everyone may read.
    let system = site.api.get(&Collection::namespaces(), "kube-system").await;
    let label = |name| {
        latest
            .label(name)
            .filter(|it| !it.is_empty())
            .map(str::to_owned)
    };
    let owner = label(ENVIRONMENT_LABEL).map(|environment| Owner {
        stack: label(STACK_LABEL).filter(|_| !helm.config.take_ownership),
        environment,
        release_command: format!(
            "kubectl label {} --namespace {} --selector owner=helm,name={} {ENVIRONMENT_LABEL}-",
            site.store().storage.resource(),
            site.namespace,
            site.release
        ),
    });
    let identity = Identity {
        marks: vec![installed],
        server: system
            .ok()
            .flatten()
            .map(|it| text(&it["metadata"]["uid"]).to_owned()),
        ..Identity::default()
    };
    let recorded = helm.situation.recorded.as_ref();
    let is_where_recorded =
        recorded.is_some_and(|place| site.is_at(place, &helm.situation.tunnels));
    *locked(&helm.occupant) = Some(Occupant {
        identity,
        owner,
        objection: None,
        is_where_recorded,
    });
}

/// Whether the ledger has the very release that was found.
pub(super) fn is_recorded(helm: &Helm) -> bool {
    let found = locked(&helm.occupant);
    let identities = helm
        .situation
        .recorded_identity
        .as_ref()
        .zip(found.as_ref());
    helm.situation.recorded.is_some() && identities.is_none_or(|(then, now)| then.is(&now.identity))
}

/// Why a release that the ledger does not have cannot be adopted.
pub(super) fn objection(
    helm: &Helm,
    site: &Site,
    chart: &Chart,
    history: &History,
) -> Option<Diagnostic> {
    let installed = history.baseline().chart("name");
    (installed != chart.name && !helm.config.take_ownership).then(|| {
        Diagnostic::error(format!(
            "release {} in {} exists, and is of another chart: {installed}",
            site.release, site.namespace
        ))
        .at(helm.config.release.span(), "")
        .with_help("choose another `release`, or set `take_ownership = true` to replace it")
    })
}

/// Keeps a destroy from a release that an apply would not adopt.
pub(super) async fn check_removal(
    helm: &Helm,
    site: &Site,
    history: &History,
) -> Result<(), Failure> {
    if is_recorded(helm) || helm.config.take_ownership {
        return Ok(());
    }
    let objection = match Chart::fetch(&site.cli, &helm.config).await {
        Ok(Some(chart)) => objection(helm, site, &chart, history),
        Err(failure) if failure.kind == FailureKind::Interrupted => return Err(failure),
        _ if history.latest.label(DIGEST_LABEL).is_some() => None,
        _ => {
            let message = format!(
                "cannot tell whether release {} in {} is this stage's",
                site.release, site.namespace
            );
            return Err(Diagnostic::error(message)
                .at(&helm.common.span, "")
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

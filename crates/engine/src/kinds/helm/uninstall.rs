//! Plans the removal of a release, which needs neither its chart nor its values.

use super::manifest::{Manifest, Object};
use super::{Helm, Ticket, changes, partial};
use crate::failure::Failure;
use crate::kinds::driver::Planned;
use crate::plan::{Goal, StageAction};

pub(super) async fn plan(helm: &Helm) -> Result<Planned<Ticket>, Failure> {
    let Some((site, history)) = helm.find(Goal::Destroy).await? else {
        let mut unknown = partial::unknown_arguments(helm);
        unknown.retain(|name| matches!(name.as_str(), "cluster" | "env" | "release" | "namespace"));
        return Ok(partial::deferred(helm, None, None, &unknown));
    };
    let mut planned = helm.planned(StageAction::None, Some(&site), None);
    let Some(history) = history else {
        return Ok(planned);
    };

    super::ownership::check_removal(helm, &site, &history).await?;
    let mut latest = Manifest::of_release(&history.latest.release, &site.namespace);
    let mut deployed = Manifest::of_release(&history.baseline().release, &site.namespace);
    latest.locate(&site.api, &[]).await?;
    deployed.locate(&site.api, &[]).await?;
    // Helm removes only what the last revision names, even if that one failed.
    deployed
        .objects
        .retain(|object| object.among(&latest.objects).is_none());
    let plan = &mut planned.plan;
    plan.action = StageAction::Delete;
    plan.changes = latest
        .objects
        .iter()
        .chain(&deployed.objects)
        .map(changes::removal)
        .collect();
    let hooks: Vec<_> = latest
        .hooks
        .iter()
        .filter(|hook| hook.runs_on("delete"))
        .map(Object::address)
        .collect();
    if !hooks.is_empty() {
        plan.notes
            .push(format!("runs the hooks {}", hooks.join(", ")));
    }
    if helm.situation.recorded.is_none() {
        plan.notes.push(format!(
            "the ledger has no record of installing release {}",
            site.release
        ));
    }
    let changes = plan.changes.clone();
    planned.ticket = Some(Ticket {
        site,
        history: Some(history),
        changes,
        stale: deployed.objects,
        upgrade: None,
    });
    Ok(planned)
}

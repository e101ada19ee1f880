//! Plans the removal of a release, which needs neither its chart nor its values.

use super::ticket::{Ticket, blank_plan};
use super::{existing, partial};
use crate::failure::Failure;
use crate::kinds::driver::Planned;
use crate::kinds::helm::instance::Helm;
use crate::kinds::helm::kubernetes::{Object, changes, definitions};
use crate::plan::{Goal, StageAction};

pub(crate) async fn plan(helm: &Helm) -> Result<Planned<Ticket>, Failure> {
    let Some((connection, history)) = helm.find(Goal::Destroy).await? else {
        let mut unknown = partial::unknown_arguments(helm);
        unknown.retain(|name| matches!(name.as_str(), "cluster" | "env" | "release" | "namespace"));
        return Ok(partial::deferred(helm, None, None, &unknown));
    };
    let mut planned = blank_plan(helm, StageAction::None, Some(&connection), None);
    let Some(history) = history else {
        return Ok(planned);
    };

    existing::check_removal(helm, &connection, &history).await?;
    let latest = connection.manifest_of(&history.latest).await?;
    let mut stale = connection.manifest_of(history.baseline()).await?.objects;
    // Helm removes only what the last revision names, even if that one failed.
    stale.retain(|object| object.find_in(&latest.objects).is_none());
    let plan = &mut planned.plan;
    plan.action = StageAction::Delete;
    let objects = latest.objects.iter().chain(&stale);
    plan.changes = objects.clone().map(changes::removal).collect();
    for warning in objects.clone().filter_map(changes::namespace_loss) {
        plan.warn(warning);
    }
    definitions::count_losses(&connection.api, objects.collect(), plan).await;
    let hooks: Vec<_> = latest.hooks_of("delete").map(Object::address).collect();
    if !hooks.is_empty() {
        plan.notes
            .push(format!("runs the hooks {}", hooks.join(", ")));
    }
    if helm.situation.recorded.is_none() {
        plan.notes.push(format!(
            "the ledger has no record of installing release {}",
            connection.release
        ));
    }
    let changes = plan.changes.clone();
    planned.ticket = Some(Ticket {
        connection,
        history: Some(history),
        changes,
        stale,
        upgrade: None,
    });
    Ok(planned)
}

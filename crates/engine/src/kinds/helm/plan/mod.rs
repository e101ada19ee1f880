//! Plans a release: in full, as far as its arguments are known, or for its removal.

pub(super) mod basis;
mod crds;
mod doubts;
mod existing;
mod full;
mod notes;
mod partial;
mod planner;
mod randomness;
mod stand_ins;
pub(super) mod ticket;
pub(super) mod tunnels;
pub(super) mod uninstall;

use self::ticket::Ticket;
use super::instance::Helm;
use super::release::AppliedRevision;
use super::render::secret_keys;
use crate::failure::{Failure, FailureKind};
use crate::kinds::driver::Planned;
use crate::plan::Goal;

pub(super) async fn for_apply(helm: &Helm) -> Result<Planned<Ticket>, Failure> {
    let (values, secrets) = (&helm.config.values.value, helm.step.secrets());
    secrets.add_value(values);
    // Each layer, since a merged map no longer tells which keys were those of a sensitive one.
    let layers = helm.common.arguments.get("values");
    for key in (layers.iter().chain([values])).flat_map(|it| secret_keys(it, false)) {
        secrets.add(key);
    }
    match helm.find(Goal::Apply).await {
        Ok(Some((connection, history))) if partial::unknown_arguments(helm).is_empty() => {
            let latest = history.as_ref().map(|it| &it.latest);
            let revision = latest.map(|it| (AppliedRevision::of(it), it.value()));
            let mut planned = full::plan(helm, connection, history).await?;
            if let Some((revision, number)) = revision.filter(|_| !planned.plan.action.is_pending())
            {
                let _ = helm.in_sync.set(revision);
                planned.value = helm.value(number);
            }
            Ok(planned)
        }
        Ok(found) => partial::plan(helm, found).await,
        Err(failure)
            if failure.kind == FailureKind::Unreachable && !helm.situation.waits_for.is_empty() =>
        {
            let mut planned = partial::plan(helm, None).await?;
            if let Some(why) = failure.diagnostics.first() {
                planned.plan.notes.push(format!("for now, {why}"));
            }
            Ok(planned)
        }
        Err(failure) => Err(failure),
    }
}

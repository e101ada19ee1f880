//! Plans a release whose arguments are all known.

use std::sync::Arc;

use stack_hcl_parse::stack::Crds;
use stack_hcl_parse::syntax::Diagnostic;

use super::doubts::Doubts;
use super::existing;
use super::planner::Planner;
use super::ticket::{Ticket, Upgrade, blank_plan};
use crate::failure::Failure;
use crate::kinds::driver::Planned;
use crate::kinds::helm::chart::Chart;
use crate::kinds::helm::forecast::{Forecast, FutureCluster, footprint};
use crate::kinds::helm::instance::Helm;
use crate::kinds::helm::kubernetes::definitions;
use crate::kinds::helm::project::values::warn_of_unread;
use crate::kinds::helm::release::{Connection, History};
use crate::kinds::helm::render::{NOT_OURS, Renderer, ValuesFiles, hide_old_secrets};
use crate::plan::{Effects, StageAction};

pub(super) async fn plan(
    helm: &Helm,
    connection: Connection,
    history: Option<History>,
) -> Result<Planned<Ticket>, Failure> {
    let chart = Chart::fetch(&connection.cli, &helm.config).await?;
    let chart = chart.ok_or_else(|| {
        Diagnostic::error("the chart is not known").at(helm.config.chart.span(), "")
    })?;
    warn_of_unread(helm, &chart).await?;
    let files = ValuesFiles::read(&connection.cli, &helm.config).await?;
    let files = files.with_deployed(history.as_ref());
    let mut planned = blank_plan(helm, StageAction::None, Some(&connection), Some(&chart));
    if let Some(history) = &history {
        let notes = existing::check_upgrade(helm, &connection, &chart, history)?;
        planned.plan.notes.extend(notes);
        hide_old_secrets(helm, history);
    }
    helm.step.status("rendering the chart");
    let forecast = Forecast::of(&helm.situation, &connection).await?;
    let cluster = FutureCluster::new(&connection.api, &forecast);
    let renderer = Renderer {
        cluster: Some(&cluster),
        ..Renderer::connected(helm, &connection, history.as_ref(), &chart, &files)
    };
    let doubts = Doubts {
        renderer: &renderer,
        cluster: &cluster,
    };
    let mut planner = Planner::new(&renderer, &connection, &cluster).await;
    if !helm.situation.preview && (planner.as_ref()).is_err_and(|it| it.text().contains(NOT_OURS)) {
        existing::outwait_deletions(&renderer, &connection).await?;
        planner = Planner::new(&renderer, &connection, &cluster).await;
    }
    let mut planner = match planner {
        Ok(planner) => planner,
        Err(failure) => {
            doubts.excuse(failure, &mut planned.plan).await?;
            return Ok(planned);
        }
    };
    let plan = &mut planned.plan;
    if let Some(changes) = planner.changes().await? {
        planner.show(changes, plan);
        definitions::count_losses(&connection.api, planner.stale.iter().collect(), plan).await;
        for objection in &planner.objections {
            plan.warn(objection.clone());
        }
    }
    plan.notes.append(&mut planner.notes);
    let (rendering, old) = (&planner.rendering, &planner.old);
    doubts.add_to(plan, rendering, old, &planner.kinds).await?;
    planner.crds.add_to(plan);
    if helm.situation.wants_document {
        planned.sends = planner.document(plan).await?;
    }
    if !plan.action.is_pending() {
        return Ok(planned);
    }
    if helm.situation.preview {
        let footprint = footprint::placed(planner.footprint(plan), &connection).await;
        plan.facts.effects = Arc::new(Effects {
            footprint: Some(footprint),
            ..Effects::default()
        });
    }
    // What rests on a forecast is planned again when its turn comes.
    if !forecast.stages.is_empty() {
        return Ok(planned);
    }
    let (changes, stale) = (plan.changes.clone(), planner.stale);
    let upgrade = Upgrade {
        manifest: planner.whole,
        // A chart that is rendered beforehand, for its ignored fields, has no `crds/` any more.
        definitions: match helm.config.crds == Crds::Upgrade
            || !helm.config.ignore_changes.is_empty()
        {
            true => planner.crds.written,
            false => Vec::new(),
        },
        unchecked: planner.unchecked,
        objections: planner.objections,
        as_new: planner.as_new,
        secret_fields: planner.secret_fields,
        has_secret_names: planner.has_secret_names,
        chart,
        files,
    };
    planned.ticket = Some(Ticket {
        connection,
        history,
        changes,
        stale,
        upgrade: Some(upgrade),
    });
    Ok(planned)
}

//! Shows what can be said of a release while some of its arguments are unknown.
//!
//! Helm has no unknown values. So the chart is rendered with several sets of stand-ins, and only
//! what comes out the same each time is shown. Such a plan has no ticket, and names no delete.

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::{Crds, Setting};

use super::crds::ComparedCrds;
use super::stand_ins::{self, Renderings};
use super::ticket::{Ticket, blank_plan};
use crate::failure::{Failure, FailureKind};
use crate::kinds::driver::Planned;
use crate::kinds::helm::chart::Chart;
use crate::kinds::helm::cli::Cli;
use crate::kinds::helm::forecast::{Forecast, FutureCluster, footprint};
use crate::kinds::helm::instance::Helm;
use crate::kinds::helm::kubernetes::{
    Comparison, Ignored, Live, Manifest, Object, document, map_leaves, masking,
};
use crate::kinds::helm::project::values::warn_of_unread;
use crate::kinds::helm::release::{Connection, History};
use crate::kinds::helm::render::{Renderer, ValuesFiles, hide_old_secrets};
use crate::plan::{Deferred, Goal, StageAction};

/// The names of the arguments that are unknown, such as `cluster` and `values.image.tag`.
pub(super) fn unknown_arguments(helm: &Helm) -> Vec<String> {
    let config = &helm.config;
    let is_known = |it: &Option<Setting<String>>| it.as_ref().is_none_or(|it| it.known().is_some());
    let has_cluster = (config.cluster.as_ref()).is_none_or(|it| it.known().is_some());
    let arguments = [
        ("cluster", has_cluster),
        ("release", config.release.known().is_some()),
        ("namespace", config.namespace.known().is_some()),
        ("env", helm.common.env.known().is_some()),
        (
            "chart",
            config.chart.known().is_some() || config.manifests.is_some(),
        ),
        ("values_files", config.values_files.known().is_some()),
        ("version", is_known(&config.version)),
        ("username", is_known(&config.username)),
        ("password", is_known(&config.password)),
    ];
    let unknown = arguments.into_iter().filter(|(_, known)| !known);
    let (name, values) = match &config.manifests {
        Some(manifests) => ("manifests", manifests),
        None => ("values", &config.values.value),
    };
    let values = values.unknown_paths().into_iter();
    let values = values.map(|path| match path.chars().next() {
        None | Some('[') => format!("{name}{path}"),
        Some(_) => format!("{name}.{path}"),
    });
    let names = unknown.map(|(name, _)| name.to_owned());
    names.chain(values).collect()
}

/// A plan that says only what it waits for.
pub(super) fn deferred(
    helm: &Helm,
    connection: Option<&Connection>,
    chart: Option<&Chart>,
    unknown: &[String],
) -> Planned<Ticket> {
    let mut planned = blank_plan(helm, StageAction::Deferred, connection, chart);
    let stages = &helm.situation.waits_for;
    let waits_for = if stages.is_empty() { unknown } else { stages };
    planned.plan.deferred.push(Deferred {
        address: helm.common.address.to_string(),
        waits_for: waits_for.to_vec(),
    });
    let named = unknown.iter().filter(|_| !stages.is_empty());
    planned.plan.deferred.extend(named.map(|name| Deferred {
        address: name.clone(),
        waits_for: stages.clone(),
    }));
    planned
}

/// `found` is `None` if the cluster cannot be asked yet.
pub(super) async fn plan(
    helm: &Helm,
    found: Option<(Connection, Option<History>)>,
) -> Result<Planned<Ticket>, Failure> {
    let connection = found.as_ref().map(|(connection, _)| connection);
    let history = found.as_ref().and_then(|(_, history)| history.as_ref());
    let env = helm.common.env.known().cloned().unwrap_or_default();
    let cli = Cli::find(&helm.step, &env).await?;
    let chart = Chart::fetch(&cli, &helm.config).await?;
    if let Some(chart) = &chart {
        warn_of_unread(helm, chart).await?;
    }
    let mut planned = deferred(helm, connection, chart.as_ref(), &unknown_arguments(helm));
    let plan = &mut planned.plan;
    let is_new = history.is_none() && (connection.is_some() || helm.situation.recorded.is_none());
    if is_new {
        plan.action = StageAction::Create;
    }
    let values = &helm.config.values.value;
    let (Some(chart), [Some(release), Some(namespace)], true) = (
        &chart,
        helm.names(Goal::Apply),
        values.is_known() && helm.config.values_files.known().is_some(),
    ) else {
        return Ok(planned);
    };

    helm.step.status("rendering the chart");
    let files = ValuesFiles::read(&cli, &helm.config).await?;
    let forecast = match connection {
        Some(connection) => Forecast::of(&helm.situation, connection).await?,
        None => Forecast::default(),
    };
    let cluster = connection.map(|it| FutureCluster::new(&it.api, &forecast));
    let renderer = Renderer {
        cluster: cluster.as_ref(),
        helm,
        cli: &cli,
        connection,
        history,
        release,
        namespace,
        chart,
        files: &files,
    };
    let Some(mut renderings) = Renderings::make(&renderer, values).await? else {
        plan.notes
            .push("the chart does not render without what it waits for".to_owned());
        return Ok(planned);
    };
    let mut old = Manifest::default();
    if let Some(history) = history {
        hide_old_secrets(helm, history);
        old = Manifest::of_release(&history.baseline().release, namespace);
    }
    let misses_cluster =
        connection.is_none() && (chart.mentions("Capabilities") || chart.mentions("lookup"));
    let own = footprint::ids(
        [&old, &renderings.first]
            .into_iter()
            .chain(&renderings.others),
    );
    let is_unsettled = cluster.as_ref().is_some_and(|cluster| {
        !cluster.unsettling(&cluster.take_lookups(), &own).is_empty()
            || (!forecast.open_ended.is_empty() && renderer.mentions("APIVersions"))
    });
    if is_unsettled {
        plan.notes
            .push("the chart asks about the cluster, which an earlier stage may change, so any value may yet differ".to_owned());
    }
    if let Some(connection) = connection {
        let definitions: Vec<_> = forecast.definitions().cloned().collect();
        for manifest in [&mut old, &mut renderings.first]
            .into_iter()
            .chain(&mut renderings.others)
        {
            manifest.locate(&connection.api, &definitions).await?;
        }
        let entries = &helm.config.ignore_changes;
        let ignored = Ignored::read(&connection.api, entries, &old.objects).await?;
        let others = renderings.others.iter_mut().chain(&mut renderings.secret);
        for manifest in others.chain([&mut old, &mut renderings.first]) {
            ignored.strip(manifest);
        }
    } else if misses_cluster {
        plan.notes
            .push("the chart asks about the cluster, and was rendered without one, so any value may yet differ".to_owned());
    }

    let (first, others) = (&renderings.first, &renderings.others);
    let comparison = Comparison {
        new: first,
        varying: others,
        secret: renderings.secret.as_ref(),
        secrets: helm.step.secrets(),
    };
    let can_list =
        (is_new || connection.is_some()) && !stand_ins::branches_on_unknown(chart, values);
    let is_in = |object: &Object, other: &Manifest| object.find_in(&other.objects).is_some();
    // An object that the second rendering lacks is named after a stand-in.
    let is_named = |object: &&Object| others.first().is_none_or(|other| is_in(object, other));
    for object in first.objects.iter().filter(is_named) {
        if !can_list || !others.iter().all(|other| is_in(object, other)) {
            plan.deferred.push(Deferred {
                address: object.address(),
                waits_for: helm.situation.waits_for.clone(),
            });
            continue;
        }
        plan.changes.extend(match object.find_in(&old.objects) {
            Some(old) => comparison.update(old, object, &Live::Same),
            None => Some(comparison.create(object)),
        });
    }
    plan.notes.extend(comparison.notes_on_hiding(&plan.changes));
    if !misses_cluster && !is_unsettled {
        let values = comparison.values(&plan.changes, &old).into_iter();
        plan.facts.values = values
            .map(|(address, it)| (address, it.partial()))
            .collect();
    }
    let mut definitions = settled_definitions(&renderer, values).await?;
    definitions.retain(|it| it.find_in(&first.objects).is_none());
    if helm.situation.wants_document && values.is_wholly_known() && !misses_cluster && !is_unsettled
    {
        let are_sent = is_new || helm.config.crds == Crds::Upgrade;
        let sent = if are_sent { &definitions[..] } else { &[] };
        planned.sends = document::of(&comparison, sent, plan);
    }
    let crds = match connection {
        Some(connection) => ComparedCrds::of(definitions, connection, &forecast).await?,
        None if is_new => ComparedCrds::all_missing(definitions),
        None => ComparedCrds::all_missing(Vec::new()),
    };
    let crds = crds.plan(&renderer, is_new, first, &mut Vec::new())?;
    plan.changes.splice(..0, crds.changes.iter().cloned());
    crds.add_to(plan);
    masking::hide_old_fields(&mut plan.changes, &helm.memo().secret_fields);
    if !is_new && !plan.changes.is_empty() {
        plan.action = StageAction::Update;
    }
    Ok(planned)
}

/// The CRDs of the subcharts that no unknown value can switch off.
async fn settled_definitions(
    renderer: &Renderer<'_>,
    values: &Value,
) -> Result<Vec<Object>, Failure> {
    let switched_off = map_leaves(values, false, &|leaf, _| match leaf.is_known() {
        true => leaf.clone(),
        false => Value::bool(false),
    });
    match renderer.definitions(&switched_off).await {
        // An unknown value may be a subchart's map.
        Err(it) if it.kind == FailureKind::Error && !values.is_wholly_known() => Ok(Vec::new()),
        found => found,
    }
}

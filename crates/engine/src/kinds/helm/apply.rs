//! Carries out a plan: installs, upgrades or uninstalls, and finishes what Helm leaves undone.

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::Crds;
use stack_hcl_parse::syntax::Diagnostic;

use super::chart::Chart;
use super::instance::Helm;
use super::kubernetes::precheck::Method;
use super::kubernetes::{Ignored, Manifest, Object, PodMonitor, diagnosis, live, masking};
use super::plan::ticket::{Ticket, Upgrade};
use super::plan::tunnels::tunnels_in_values;
use super::prepare;
use super::release::{
    APPLIED_REVISION, AppliedRevision, Condition, Connection, DIGEST_LABEL, History,
    INTEGERS_LABEL, MEMO, Memo, integers_label, labels,
};
use super::render::{Renderer, prerendered, sensitivity};
use crate::failure::{Failure, FailureKind};
use crate::plan::{Change, ChangeAction};

/// Returns the new revision, which is null after an uninstall.
pub(super) async fn run(helm: &Helm, ticket: Ticket) -> Result<Value, Failure> {
    let Ticket {
        mut connection,
        history,
        changes,
        stale,
        upgrade,
    } = ticket;
    connection.reconnect().await?;
    let resource_version = |it: &Option<History>| Some(it.as_ref()?.latest.resource_version());
    if resource_version(&connection.history().await?) != resource_version(&history) {
        return Err(outdated(helm, &format!("release {}", connection.release)));
    }
    if upgrade.as_ref().is_some_and(|it| it.chart.was_edited()) {
        return Err(outdated(helm, "the chart"));
    }
    if let Some(upgrade) = &upgrade {
        prepare::stop_if_refused(helm, &connection, &upgrade.objections)?;
    }
    let has_secret_names = upgrade.as_ref().is_some_and(|it| it.has_secret_names);
    let shown = |change: &Change| match has_secret_names {
        true => (helm.step.secrets().mask(&change.address), change.action),
        false => (change.address.clone(), change.action),
    };

    let work = async {
        let (applied, revision) = match &upgrade {
            Some(upgrade) => {
                install(helm, &mut connection, history.as_ref(), upgrade, &changes).await?
            }
            None => uninstall(helm, &mut connection)
                .await
                .map(|()| (Manifest::default(), Value::null()))?,
        };
        remove_leftovers(&connection, &stale, &applied).await?;
        Ok(revision)
    };
    let shown = || changes.iter().map(shown).collect();
    helm.step.changing(shown, work).await
}

fn outdated(helm: &Helm, what: &str) -> Failure {
    helm.error(format!("{what} has changed since it was planned"))
        .with_help("nothing was done to the release; run again to see the new plan")
        .into()
}

fn timeout_flag(helm: &Helm) -> String {
    let seconds = helm.timeout().as_secs() + 1;
    format!("--timeout={seconds}s")
}

/// Returns the objects that Helm applied, and the revision. The objects differ from the plan's if
/// the chart renders at random.
async fn install(
    helm: &Helm,
    connection: &mut Connection,
    history: Option<&History>,
    upgrade: &Upgrade,
    changes: &[Change],
) -> Result<(Manifest, Value), Failure> {
    let (chart, files) = (&upgrade.chart, &upgrade.files);
    let method = Renderer::connected(helm, connection, history, chart, files).method();
    prepare::upgrade_definitions(helm, connection, upgrade, method).await?;
    if chart.is_plain() {
        prepare::make_prerequisites(helm, connection, &upgrade.manifest).await?;
    }
    let latest = history.map(|history| &history.latest);
    if let Some(pending) = latest.filter(|latest| latest.condition() == Condition::Pending) {
        connection.store().mark_failed(pending).await?;
    }
    let mut sensitive = Vec::new();
    sensitivity::sensitive_pointers(&helm.config.values.value, "", &mut sensitive);
    sensitive.retain(|pointer| !helm.step.secrets().appears_in_plan(pointer));
    let done = Memo {
        revision: None,
        sensitive,
        secret_fields: upgrade.secret_fields.clone(),
        tunnels: tunnels_in_values(helm),
    };
    // Until Helm is done, the release may hold the old secrets or the new ones.
    let mut interim = Memo {
        revision: latest.map(|latest| latest.number + 1),
        ..helm.memo()
    };
    interim.sensitive.extend(done.sensitive.iter().cloned());
    interim.sensitive.sort();
    interim.sensitive.dedup();
    for (address, paths) in &done.secret_fields {
        let known = interim.secret_fields.entry(address.clone());
        known.or_default().extend(paths.iter().cloned());
    }
    save_memo(helm, &interim).await?;

    call_helm(helm, connection, history, upgrade).await?;
    connection.reconnect().await?;
    let is_changed = |object: &&Object| {
        changes.iter().any(|change| {
            change.action == ChangeAction::Update && change.address == object.address()
        })
    };
    let now = connection.history().await?;
    helm.update_occupant(connection, now.as_ref()).await;
    let now = now.map(|history| history.latest).ok_or_else(|| {
        Diagnostic::error(format!(
            "Helm reported success, but there is no release {}",
            connection.release
        ))
    })?;
    let applied = connection.manifest_of(&now).await?;
    if !now.is_applied_server_side() {
        let entries = &helm.config.ignore_changes;
        let ignored = Ignored::read(&connection.api, entries, &applied.objects).await?;
        for object in ignored.filled(&applied.objects).iter().filter(is_changed) {
            live::repair(&connection.api, object).await?;
        }
    }
    let revision = AppliedRevision::of(&now);
    helm.step
        .set_memo(APPLIED_REVISION, Some(&revision))
        .await?;
    save_memo(helm, &done).await?;
    Ok((applied, now.value()))
}

async fn save_memo(helm: &Helm, memo: &Memo) -> Result<(), Failure> {
    if *memo == helm.memo() {
        return Ok(());
    }
    helm.step
        .set_memo(MEMO, Some(memo).filter(|memo| **memo != Memo::default()))
        .await
}

async fn call_helm(
    helm: &Helm,
    connection: &Connection,
    history: Option<&History>,
    upgrade: &Upgrade,
) -> Result<(), Failure> {
    let (chart, manifest) = (&upgrade.chart, &upgrade.manifest);
    let (config, cli) = (&helm.config, &connection.cli);
    let release = &connection.release;
    let renderer = Renderer::connected(helm, connection, history, chart, &upgrade.files);
    // The plan has shown whose edits this overwrites.
    let server_side = renderer.method() == Method::ServerSide;
    let client_side = cli.applies_server_side() && !server_side;
    let flags = [
        (
            config.create_namespace && connection.lacks_namespace().await?,
            "--create-namespace",
        ),
        (config.wait, "--wait"),
        (config.wait && config.wait_for_jobs, "--wait-for-jobs"),
        (config.crds == Crds::Skip, "--skip-crds"),
        (config.force_replace, cli.replace_flag()),
        (config.rollback_on_failure, cli.rollback_flag()),
        (server_side, "--server-side=true"),
        (server_side, "--force-conflicts"),
        (client_side, "--server-side=false"),
    ];
    let mut arguments = renderer.upgrade_arguments(upgrade.as_new);
    let wanted = flags.into_iter().filter(|(wanted, _)| *wanted);
    arguments.extend(wanted.map(|(_, flag)| flag.to_owned()));
    arguments.extend([
        timeout_flag(helm),
        format!("--labels={DIGEST_LABEL}={}", chart.digest),
        format!("--labels={INTEGERS_LABEL}={}", integers_label(history)),
    ]);
    let stack = helm.situation.analysis.stack().declared_name();
    let owner = labels::owner_labels(stack, &helm.step.shared().environment);
    arguments.extend(owner.map(|label| format!("--labels={label}")));

    let copy = prerendered::chart(&renderer, connection, manifest).await?;
    let read =
        |dir: &tempfile::TempDir| Chart::at(dir.path().to_owned(), None, config.chart.span());
    let prerendered = copy.as_ref().map(read).transpose()?;
    let renderer = Renderer {
        chart: prerendered.as_ref().unwrap_or(chart),
        ..renderer
    };

    let (verb, status) = match history.is_some_and(|history| history.ever_deployed) {
        true => ("upgrade", "upgrading"),
        false => ("install", "installing"),
    };
    helm.step.status(status);
    let mut monitor = PodMonitor::new(&helm.step, &connection.api, manifest);
    // Helm's errors can quote a whole Secret, so they are logged only once that is hidden.
    let command = renderer.command(&arguments, &config.values.value);
    let result = monitor.during(command.secret_output().run()).await;
    let hide = masking::secret_masker(manifest);
    let was_waiting = result
        .as_ref()
        .map_or(true, |output| diagnosis::is_about_waiting(&output.stderr));
    let mut failure = match result {
        Err(failure) => failure,
        Ok(output) => {
            for line in output.stderr.lines() {
                helm.step.log(&hide(line));
            }
            if output.success() {
                return Ok(());
            }
            let mut problem = helm.error(format!("cannot {verb} release {release}"));
            if output.stderr.contains("no matches for kind") {
                problem = problem.with_help(
                    "put the CRD in the chart's crds/, or in a stage that this one depends on",
                );
            }
            output.failure_from(problem)
        }
    };
    if was_waiting && failure.kind != FailureKind::Interrupted {
        failure.diagnostics.extend(monitor.report().await);
    }
    Err(failure.map(|problem| problem.map_text(&hide)))
}

/// Without `--ignore-not-found`, which reports success when access is denied.
async fn uninstall(helm: &Helm, connection: &mut Connection) -> Result<(), Failure> {
    helm.step.status("uninstalling");
    let command = connection.command().args([
        "uninstall",
        &format!("--namespace={}", connection.namespace),
        &timeout_flag(helm),
    ]);
    let command = command.args(helm.config.wait.then_some("--wait"));
    let output = command.args(["--", &connection.release]).run().await?;
    let problem = helm.error(format!("cannot uninstall release {}", connection.release));
    if !output.success() {
        return Err(output.failure_from(problem));
    }
    connection.reconnect().await?;
    match connection.history().await? {
        None => Ok(()),
        Some(_) => Err(problem
            .with_detail("Helm reported success, but the release is still there")
            .into()),
    }
}

/// After a failed revision, Helm loses track of objects that only one of the revisions has.
async fn remove_leftovers(
    connection: &Connection,
    stale: &[Object],
    applied: &Manifest,
) -> Result<(), Failure> {
    let is_left = |it: &&Object| !it.is_kept() && it.find_in(&applied.objects).is_none();
    for object in stale.iter().filter(is_left) {
        let Some(collection) = &object.collection else {
            continue;
        };
        let Some(body) = connection.api.get(collection, object.name()).await? else {
            continue;
        };
        let found = Object {
            body,
            ..object.clone()
        };
        let owner = ["name", "namespace"]
            .map(|part| found.annotation(&format!("meta.helm.sh/release-{part}")));
        if owner == [&connection.release, &connection.namespace] && !found.is_kept() {
            connection.api.delete(collection, object.name()).await?;
        }
    }
    Ok(())
}

//! Carries out a plan: installs, upgrades or uninstalls, and finishes what Helm leaves undone.

use std::time::Duration;

use stack_hcl_parse::syntax::Diagnostic;

use super::changes::FieldsByObject;
use super::chart::Chart;
use super::history::{Condition, History};
use super::integers;
use super::manifest::{Manifest, Object};
use super::ownership;
use super::render::Renderer;
use super::site::Site;
use super::values::{self, ValuesFiles};
use super::{Helm, MEMO, Memo, Ticket, drift, live, plan, troubles};
use crate::event::ResourceState;
use crate::failure::{Failure, FailureKind};
use crate::plan::{Change, ChangeAction};

/// On the release: a digest of the chart's files, subcharts included.
pub(super) const DIGEST_LABEL: &str = "stack-chart-digest";

/// Helm's own default.
const TIMEOUT: Duration = Duration::from_secs(300);

pub(super) struct Upgrade {
    pub chart: Chart,
    pub files: ValuesFiles,
    pub manifest: Manifest,
    pub as_new: bool,
    pub secret_fields: FieldsByObject,
    pub has_secret_names: bool,
}

pub(super) async fn run(helm: &Helm, ticket: Ticket) -> Result<(), Failure> {
    let Ticket {
        mut site,
        history,
        changes,
        stale,
        upgrade,
    } = ticket;
    site.reconnect().await?;
    let stamp = |history: &Option<History>| history.as_ref().map(|history| history.latest.stamp());
    if stamp(&site.store().read().await?) != stamp(&history) {
        return Err(outdated(helm, &format!("release {}", site.release)));
    }
    if upgrade
        .as_ref()
        .is_some_and(|upgrade| upgrade.chart.was_edited())
    {
        return Err(outdated(helm, "the chart"));
    }
    let has_secret_names = upgrade.as_ref().is_some_and(|it| it.has_secret_names);
    let report = |state| {
        for change in &changes {
            let masked = has_secret_names.then(|| helm.step.secrets().mask(&change.address));
            helm.step.resource(
                masked.as_ref().unwrap_or(&change.address),
                change.action,
                state,
            );
        }
    };
    report(ResourceState::Started);
    let work = async {
        let applied = match &upgrade {
            Some(upgrade) => install(helm, &mut site, history.as_ref(), upgrade, &changes).await?,
            None => uninstall(helm, &mut site)
                .await
                .map(|()| Manifest::default())?,
        };
        remove_leftovers(&site, &stale, &applied).await
    };
    let result = work.await;
    report(if result.is_ok() {
        ResourceState::Finished
    } else {
        ResourceState::Failed
    });
    result
}

fn outdated(helm: &Helm, what: &str) -> Failure {
    Diagnostic::error(format!("{what} has changed since it was planned"))
        .at(&helm.common.span, "")
        .with_help("nothing was done to the release; run again to see the new plan")
        .into()
}

fn timeout_flag(helm: &Helm) -> String {
    format!(
        "--timeout={}s",
        helm.common.timeout.unwrap_or(TIMEOUT).as_secs() + 1
    )
}

/// Returns what Helm applied: where the chart varies, that is another rendering than the plan's.
async fn install(
    helm: &Helm,
    site: &mut Site,
    history: Option<&History>,
    upgrade: &Upgrade,
    changes: &[Change],
) -> Result<Manifest, Failure> {
    let latest = history.map(|history| &history.latest);
    if let Some(pending) = latest.filter(|latest| latest.condition() == Condition::Pending) {
        site.store().mark_failed(pending).await?;
    }
    let mut sensitive = Vec::new();
    values::sensitive_pointers(&helm.config.values.value, "", &mut sensitive);
    sensitive.retain(|pointer| !helm.step.secrets().plainly_in(pointer));
    let done = Memo {
        revision: None,
        sensitive,
        secret_fields: upgrade.secret_fields.clone(),
        tunnels: plan::tunnels_in_values(helm),
    };
    let mut meanwhile = Memo {
        revision: latest.map(|latest| latest.number + 1),
        ..helm.memo()
    };
    meanwhile.sensitive.extend(done.sensitive.iter().cloned());
    meanwhile.sensitive.sort();
    meanwhile.sensitive.dedup();
    for (address, paths) in &done.secret_fields {
        meanwhile
            .secret_fields
            .entry(address.clone())
            .or_default()
            .extend(paths.iter().cloned());
    }
    remember(helm, &meanwhile).await?;

    call_helm(helm, site, history, upgrade).await?;
    site.reconnect().await?;
    let is_changed = |object: &&Object| {
        changes.iter().any(|change| {
            change.action == ChangeAction::Update && change.address == object.address()
        })
    };
    let now = site.store().read().await?;
    ownership::note(helm, site, now.as_ref()).await;
    let now = now.map(|history| history.latest).ok_or_else(|| {
        Diagnostic::error(format!(
            "Helm reported success, but there is no release {}",
            site.release
        ))
    })?;
    let mut applied = Manifest::of_release(&now.release, &site.namespace);
    applied.locate(&site.api, &[]).await?;
    if !now.is_applied_server_side() {
        for object in applied.objects.iter().filter(is_changed) {
            live::repair(&site.api, object).await?;
        }
    }
    let mark = drift::Mark::of(&now);
    helm.step.set_memo(drift::APPLIED, Some(&mark)).await?;
    remember(helm, &done).await?;
    Ok(applied)
}

async fn remember(helm: &Helm, memo: &Memo) -> Result<(), Failure> {
    if *memo == helm.memo() {
        return Ok(());
    }
    helm.step
        .set_memo(MEMO, Some(memo).filter(|memo| **memo != Memo::default()))
        .await
}

async fn call_helm(
    helm: &Helm,
    site: &Site,
    history: Option<&History>,
    upgrade: &Upgrade,
) -> Result<(), Failure> {
    let Upgrade {
        chart,
        files,
        manifest,
        as_new,
        ..
    } = upgrade;
    let (config, cli) = (&helm.config, &site.cli);
    let (release, namespace) = (site.release.as_str(), site.namespace.as_str());
    let renderer = Renderer {
        helm,
        cli,
        site: Some(site),
        history,
        release,
        namespace,
        chart,
        files,
    };
    // The plan has shown whose edits this overwrites. A release of Helm 3 stays client-side.
    let server_side = cli.applies_server_side()
        && history.is_none_or(|history| history.latest.is_applied_server_side());
    let flags = [
        (site.lacks_namespace().await?, "--create-namespace"),
        (config.wait, "--wait"),
        (config.rollback_on_failure, cli.rollback_flag()),
        (server_side, "--server-side=true"),
        (server_side, "--force-conflicts"),
        (
            cli.applies_server_side() && !server_side,
            "--server-side=false",
        ),
    ];
    let mut arguments = renderer.upgrade_arguments(*as_new);
    arguments.extend(
        flags
            .into_iter()
            .filter(|(wanted, _)| *wanted)
            .map(|(_, flag)| flag.to_owned()),
    );
    arguments.extend([
        timeout_flag(helm),
        format!("--labels={DIGEST_LABEL}={}", chart.digest),
        format!(
            "--labels={}={}",
            integers::LABEL,
            integers::label_for(history)
        ),
    ]);

    arguments.extend(ownership::labels(helm).map(|label| format!("--labels={label}")));
    let verb = if history.is_some_and(|history| history.ever_deployed) {
        "upgrade"
    } else {
        "install"
    };
    helm.step.status(if verb == "upgrade" {
        "upgrading"
    } else {
        "installing"
    });
    let mut watch = troubles::Watch::new(&helm.step, &site.api, manifest);
    // Helm's errors can quote a whole Secret, so they are logged only once that is hidden.
    let result = watch
        .during(
            renderer
                .command(&arguments, &config.values.value)
                .secret_output()
                .run(),
        )
        .await;
    let hide = troubles::secret_hider(manifest);
    let was_waiting = result
        .as_ref()
        .map_or(true, |output| troubles::is_about_waiting(&output.stderr));
    let mut failure = match result {
        Err(failure) => failure,
        Ok(output) => {
            output
                .stderr
                .lines()
                .for_each(|line| helm.step.log(&hide(line)));
            if output.success() {
                return Ok(());
            }
            let mut problem = Diagnostic::error(format!("cannot {verb} release {release}"))
                .at(&helm.common.span, "");
            if output.stderr.contains("no matches for kind") {
                problem = problem.with_help(
                    "put the CRD in the chart's crds/, or in a stage that this one depends on",
                );
            }
            output.failure_from(problem)
        }
    };
    if was_waiting && failure.kind != FailureKind::Interrupted {
        failure.diagnostics.extend(watch.report().await);
    }
    failure.diagnostics = failure
        .diagnostics
        .into_iter()
        .map(|problem| problem.map_text(&hide))
        .collect();
    Err(failure)
}

/// Without `--ignore-not-found`, which reports success when access is denied.
async fn uninstall(helm: &Helm, site: &mut Site) -> Result<(), Failure> {
    helm.step.status("uninstalling");
    let command = site.command().args([
        "uninstall",
        &format!("--namespace={}", site.namespace),
        &timeout_flag(helm),
    ]);
    let output = command
        .args(helm.config.wait.then_some("--wait"))
        .args(["--", &site.release])
        .run()
        .await?;
    let problem = Diagnostic::error(format!("cannot uninstall release {}", site.release))
        .at(&helm.common.span, "");
    if !output.success() {
        return Err(output.failure_from(problem));
    }
    site.reconnect().await?;
    match site.store().read().await? {
        None => Ok(()),
        Some(_) => Err(problem
            .with_detail("Helm reported success, but the release is still there")
            .into()),
    }
}

/// After a failed revision, Helm loses track of objects that only one of the revisions has.
async fn remove_leftovers(
    site: &Site,
    stale: &[Object],
    applied: &Manifest,
) -> Result<(), Failure> {
    for object in stale
        .iter()
        .filter(|object| !object.is_kept() && object.among(&applied.objects).is_none())
    {
        let Some(collection) = &object.collection else {
            continue;
        };
        let Some(body) = site.api.get(collection, object.name()).await? else {
            continue;
        };
        let found = Object {
            body,
            ..object.clone()
        };
        let owner = ["name", "namespace"]
            .map(|part| found.annotation(&format!("meta.helm.sh/release-{part}")));
        if owner == [&site.release, &site.namespace] && !found.is_kept() {
            site.api.delete(collection, object.name()).await?;
        }
    }
    Ok(())
}

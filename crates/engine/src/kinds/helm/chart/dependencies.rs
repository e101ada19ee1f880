//! Builds a chart's missing dependencies in a copy, so that the user's folder stays as it is.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value as Json;

use super::cache::Slot;
use super::fetcher::Fetcher;
use super::files;
use super::helmignore::HelmIgnore;
use super::settings::{Settings, host_of};
use crate::event::Activity;
use crate::failure::Failure;
use crate::kinds::helm::kubernetes::yaml;
use crate::system::folders::entries;
use crate::system::json::{items, text};
use crate::system::paths::normalize;

const FAILED: &str = "cannot build the chart's dependencies";

/// Whether `charts/` lacks a dependency, or holds another version than the lock file names.
pub(crate) fn are_missing(chart: &Path) -> bool {
    let subcharts = entries(&chart.join("charts"));
    let present: Vec<Json> = subcharts.iter().filter_map(|it| metadata(it)).collect();
    let locked = listed(chart, ["Chart.lock", "requirements.lock"]);
    declared(chart).iter().any(|wanted| {
        let same_name = |other: &&Json| other["name"] == wanted["name"];
        let mut versions = present.iter().filter(same_name).map(|it| &it["version"]);
        let has_repository = !text(&wanted["repository"]).is_empty();
        match locked.iter().find(same_name).filter(|_| has_repository) {
            Some(lock) => !versions.any(|version| *version == lock["version"]),
            None => versions.next().is_none(),
        }
    })
}

/// The folders of the `file://` dependencies of a chart and of its subcharts.
pub(crate) fn local_dependencies(chart: &Path) -> Vec<PathBuf> {
    let below = walkdir::WalkDir::new(chart.join("charts")).follow_links(true);
    let subcharts = (below.into_iter().flatten()).filter(|it| it.file_name() == "Chart.yaml");
    let charts = subcharts.filter_map(|entry| Some(entry.path().parent()?.to_owned()));
    let of = |chart: PathBuf| {
        let declared = declared(&chart).into_iter();
        declared.filter_map(move |it| Some(normalize(&chart.join(local_path(&it)?))))
    };
    charts.chain([chart.to_owned()]).flat_map(of).collect()
}

fn metadata(subchart: &Path) -> Option<Json> {
    Some(match subchart.is_dir() {
        true => yaml::document(&std::fs::read(subchart.join("Chart.yaml")).ok()?),
        false => yaml::document(files::Files::read(subchart).ok()?.get("Chart.yaml")?),
    })
}

fn declared(chart: &Path) -> Vec<Json> {
    listed(chart, ["Chart.yaml", "requirements.yaml"])
}

fn listed(chart: &Path, names: [&str; 2]) -> Vec<Json> {
    let read = |name| yaml::document(&std::fs::read(chart.join(name)).unwrap_or_default());
    let documents = names.map(read);
    let all = documents.iter().flat_map(|it| items(&it["dependencies"]));
    all.cloned().collect()
}

/// The folder of a complete copy, which lasts until the run ends.
pub(super) async fn build(fetcher: &Fetcher<'_>, chart: &Path) -> Result<PathBuf, Failure> {
    fetcher.cli.step.status("building the chart's dependencies");
    let _timed = fetcher.cli.step.stopwatch(Activity::Init);
    let copy_root = fetcher.cli.step.temp_dir()?.keep();
    let mut order = Vec::new();
    copy(&fs_err::canonicalize(chart)?, &copy_root, &mut order)?;
    for copy in order.iter().filter(|copy| are_missing(copy)) {
        build_in_place(fetcher, copy).await?;
    }
    Ok(order.pop().unwrap_or(copy_root))
}

/// Copies `chart` and its `file://` dependencies to their own absolute paths below `copy_root`, which
/// keeps relative references and so the lock file valid. `order` gets the copies, dependencies first.
fn copy(chart: &Path, copy_root: &Path, order: &mut Vec<PathBuf>) -> Result<(), Failure> {
    let target = copy_root.join(chart.strip_prefix("/").unwrap_or(chart));
    if order.contains(&target) {
        return Ok(());
    }
    for file in files::walk(chart, HelmIgnore::of(chart)) {
        let (source, name) = file?;
        let path = target.join(name);
        fs_err::create_dir_all(path.parent().unwrap_or(&target))?;
        fs_err::write(path, fs_err::read(source)?)?;
    }
    // Listed early too, so that a cycle ends.
    order.push(target.clone());
    for dependency in declared(chart) {
        let local = local_path(&dependency);
        if let Some(local) = local.filter(|path| path.is_relative() && chart.join(path).is_dir()) {
            copy(&normalize(&chart.join(local)), copy_root, order)?;
        }
    }
    order.retain(|copy| *copy != target);
    order.push(target);
    Ok(())
}

async fn build_in_place(fetcher: &Fetcher<'_>, chart: &Path) -> Result<(), Failure> {
    let dependencies = declared(chart);
    let sources: BTreeSet<&str> = dependencies
        .iter()
        .map(|wanted| text(&wanted["repository"]))
        .collect();
    let is_remote = |source: &&str| source.contains("://") && !source.starts_with("file://");
    let remote = sources.iter().copied().filter(is_remote);
    let hosts: BTreeSet<&str> = remote.map(host_of).collect();
    // With several hosts there is no telling whose login it is.
    let login = fetcher.login.as_ref().filter(|_| hosts.len() == 1);
    let mut settings = Settings::new(fetcher.cli)?;
    let mut indexes = Vec::new();
    for source in sources {
        if let Some(alias) = source.strip_prefix('@').or(source.strip_prefix("alias:")) {
            if let Some(url) = settings.add_alias(alias) {
                let index = fetcher.index(&url, None, FAILED).await?;
                settings.add_index(alias, &index)?;
                indexes.push(index);
            }
        } else if source.starts_with("oci://") {
            login
                .into_iter()
                .for_each(|login| settings.add_registry(source, login));
        } else if is_remote(&source) {
            let name = settings.add_repository(source, login);
            let index = fetcher.index(source, login, FAILED).await?;
            settings.add_index(&name, &index)?;
            indexes.push(index);
        }
    }
    let slot = slot_of(fetcher, chart, &indexes)?;
    if let Some(cached) = slot.as_ref().and_then(Slot::read) {
        let dir = chart.join("charts");
        fs_err::create_dir_all(&dir)?;
        archives(chart).iter().try_for_each(fs_err::remove_file)?;
        let write = |(name, content)| fs_err::write(dir.join::<PathBuf>(name), content);
        return Ok(cached.into_iter().try_for_each(write)?);
    }
    let arguments = ["dependency", "build", "--skip-refresh"];
    let command = settings.command()?.args(arguments).arg(chart);
    let output = command
        .args(fetcher.plain_http.then_some("--plain-http"))
        .run_logged()
        .await?;
    if !output.success() {
        return Err(fetcher.failure(&output, FAILED));
    }
    slot.inspect(|slot| slot.keep(&archives(chart)));
    Ok(())
}

/// `None` for a chart with no lock file, which Helm has to write.
fn slot_of(
    fetcher: &Fetcher<'_>,
    chart: &Path,
    indexes: &[PathBuf],
) -> Result<Option<Slot>, Failure> {
    let locks = ["Chart.lock", "requirements.lock"].map(|it| std::fs::read(chart.join(it)).ok());
    if locks.iter().all(Option::is_none) {
        return Ok(None);
    }
    let present = Vec::from_iter(entries(&chart.join("charts")).iter().map(|it| metadata(it)));
    let request = format!("{:?} {locks:?} {present:?}", declared(chart));
    Ok(Some(Slot::new(
        &fetcher.cli.step,
        &[&request],
        indexes,
        false,
    )?))
}

fn archives(chart: &Path) -> Vec<PathBuf> {
    let mut files = entries(&chart.join("charts"));
    files.retain(|file| file.is_file() && file.extension().is_some_and(|it| it == "tgz"));
    files
}

fn local_path(dependency: &Json) -> Option<&Path> {
    let path = text(&dependency["repository"]).strip_prefix("file://")?;
    Some(Path::new(path))
}

//! Where a release's chart is, and how to log in there.

use serde_json::Value as Json;
use std::collections::BTreeMap;

use super::reader::Reader;
use crate::commands::import::helmfile::lookups::has_holes;
use crate::system::json::text;
use crate::system::paths::normalize;

pub(super) fn read(reader: &mut Reader<'_>) {
    let release = reader.release;
    let (written, repository) = (text(&release.spec["chart"]), &release.spec["repository"]);
    // A stage has a repository's URL where Helmfile has its name, so that cannot be looked up.
    let has_default = has_holes(written.split('/').next().unwrap_or_default());
    let default = reader.lookups.filled(written, &BTreeMap::new());
    let default = default.filter(|it| {
        has_default && Some(it) == reader.lookups.filled(written, reader.host).as_ref()
    });
    if default.is_some() {
        reader.gap(
            "chart",
            "a variable may name another chart; this is its default",
        );
    }
    let chart = default.as_deref().unwrap_or(written);
    let local = normalize(&release.dir().join(chart));
    let is_path = chart.starts_with(['.', '/']) || !matches!(chart.split('/').count(), 2 | 3);
    if chart.starts_with("oci://") {
        published(reader, None, chart);
    } else if chart.contains("://") || chart.contains("::") {
        let chart = without_login(reader, &in_git(chart).unwrap_or(chart.to_owned()));
        reader.set("chart", chart);
    } else if local.exists() {
        reader.set("chart", reader.path(&local));
    } else if let Some((_, name)) = chart.split_once('/').filter(|_| repository.is_object()) {
        in_repository(reader, repository, name);
    } else if has_holes(chart) {
        reader.gap(
            "chart",
            "the chart is looked up; if that gives REPOSITORY/NAME, add `repository`",
        );
        published(reader, None, chart);
    } else if let Some((alias, name)) = chart.split_once('/').filter(|_| !is_path) {
        let why =
            format!("no helmfile has the URL of the repository {alias}; `helm repo list` shows it");
        let url = reader.unknown(
            reader.at("chart"),
            format!("{alias}_repository"),
            why,
            false,
        );
        published(reader, Some(url), name);
    } else {
        let why = format!("the chart {} is not there", reader.path(&local));
        let chart = reader.unknown(
            reader.at("chart"),
            format!("{}_chart", reader.name()),
            why,
            false,
        );
        reader.set("chart", chart);
    }
}

fn published(reader: &mut Reader<'_>, repository: Option<String>, chart: &str) {
    reader.set("repository", repository);
    reader.set("chart", chart);
    reader.set("version", reader.release.spec["version"].clone());
}

fn in_repository(reader: &mut Reader<'_>, repository: &Json, name: &str) {
    let url = without_login(reader, text(&repository["url"]));
    if let Some(git) = url
        .strip_prefix("git+")
        .and_then(|it| in_git(&format!("git::{it}")))
    {
        // The helm-git plugin makes a repository of the charts in a folder.
        let (dir, query) = git.split_once('?').unwrap_or((&git, ""));
        let reference = query.split('&').find(|it| it.starts_with("ref="));
        let reference = reference.map(|it| format!("?{it}")).unwrap_or_default();
        let chart = match dir.rsplit('/').next() == Some(name) {
            true => format!("{dir}{reference}"),
            false => format!("{}/{name}{reference}", dir.strip_suffix('/').unwrap_or(dir)),
        };
        reader.set("chart", chart);
    } else if repository["oci"] == true || url.starts_with("oci://") {
        let registry = url.trim_start_matches("oci://").trim_end_matches('/');
        published(reader, None, &format!("oci://{registry}/{name}"));
    } else {
        published(reader, Some(url), name);
    }
    log_in(reader, repository);
    for key in [
        "caFile",
        "certFile",
        "keyFile",
        "skipTLSVerify",
        "verify",
        "managed",
    ] {
        if !repository[key].is_null() {
            reader.gap(
                key,
                format!("a stage has nothing like a repository's `{key}`"),
            );
        }
    }
}

fn log_in(reader: &mut Reader<'_>, repository: &Json) {
    let alias = text(&repository["name"]);
    let [username, password] = ["username", "password"].map(|key| {
        // Helmfile also takes them from variables that are named after the repository.
        let variable = format!("{alias}_{key}").to_uppercase().replace('-', "_");
        match text(&repository[key]) {
            "" => (reader.host.contains_key(&variable)).then(|| reader.variable(&variable)),
            written if key == "password" && !has_holes(written) => {
                let why = format!("the password of the repository {alias} is not copied");
                Some(reader.unknown(reader.at(key), format!("{alias}_password"), why, true))
            }
            written => Some(written.to_owned()),
        }
    });
    if let Some((username, password)) = username.zip(password) {
        reader.set("username", username);
        reader.set("password", password);
    }
}

/// A password that is written into a URL is not copied.
fn without_login(reader: &mut Reader<'_>, url: &str) -> String {
    let authority = url.split("://").nth(1).and_then(|it| it.split('/').next());
    let login = authority.and_then(|it| it.rsplit_once('@')?.0.split_once(':'));
    match login.filter(|(_, password)| !has_holes(password)) {
        Some((user, password)) => {
            let why = "the password in the chart's URL is not copied".to_owned();
            let hole = reader.unknown(reader.at("url"), format!("{user}_password"), why, true);
            url.replacen(&format!(":{password}@"), &format!(":{hole}@"), 1)
        }
        None => url.to_owned(),
    }
}

/// Helmfile writes `@` before the folder in a repository, and `stack` writes `//`.
fn in_git(chart: &str) -> Option<String> {
    let (scheme, rest) = chart.strip_prefix("git::")?.split_once("://")?;
    let (host, path) = rest.split_once('/')?;
    let path = match path.split_once('@') {
        Some((repository, dir)) => format!("{repository}//{}", dir.trim_start_matches('/')),
        None => path.to_owned(),
    };
    Some(format!("git::{scheme}://{host}/{path}"))
}

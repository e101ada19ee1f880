//! Turns a stage's `chart` into a folder or archive on this machine. A run fetches each chart
//! once, so what it installs is the version that it planned.

pub(super) mod dependencies;
mod fetcher;
mod files;
mod settings;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use stack_hcl_parse::stack::{self, HelmConfig, Source};
use stack_hcl_parse::syntax::{Diagnostic, Span};

use self::fetcher::Fetcher;
use self::files::Files;
use self::settings::Login;
use super::cli::Cli;
use super::kubernetes::yaml;
use crate::failure::Failure;
use crate::system::git;
use crate::system::json::text;

pub(crate) struct Chart {
    pub path: PathBuf,
    pub name: String,
    pub version: String,
    pub files: Files,
    pub digest: String,
    commit: Option<String>,
}

impl Chart {
    /// `None` while an argument that chooses the chart is unknown.
    pub(crate) async fn fetch(cli: &Cli, config: &HelmConfig) -> Result<Option<Self>, Failure> {
        let optional = [&config.version, &config.username, &config.password];
        let optional = optional.map(|it| it.as_ref().map_or(Some(None), |it| it.known().map(Some)));
        let (Some(chart), [Some(version), Some(username), Some(password)]) =
            (config.chart.known(), optional)
        else {
            return Ok(None);
        };
        let login = (username.is_some() || password.is_some()).then(|| Login {
            username: username.cloned().unwrap_or_default(),
            password: password.cloned().unwrap_or_default(),
        });
        let span = config.chart.span();
        let fetcher = Fetcher {
            cli,
            span,
            login,
            plain_http: config.plain_http,
        };
        let version = version.map(String::as_str);
        let (path, commit) = match chart {
            stack::Chart::Source(source) => local(&fetcher, source).await?,
            stack::Chart::Oci(url) => (fetcher.remote(url, None, version).await?, None),
            stack::Chart::Repository { url, name } => {
                (fetcher.remote(url, Some(name), version).await?, None)
            }
        };
        let files = read(&path, span)?;
        let metadata = yaml::document(files.get("Chart.yaml").unwrap_or_default());
        let field = |name: &str| match &metadata[name] {
            serde_json::Value::Number(number) => number.to_string(),
            other => text(other).to_owned(),
        };
        let digest = files.digest();
        Ok(Some(Self {
            path,
            name: field("name"),
            version: field("version"),
            files,
            digest,
            commit,
        }))
    }

    /// The commit and the version, which a saved plan is tied to.
    pub(crate) fn resolved(&self) -> impl Iterator<Item = (String, String)> {
        let commit = self.commit.clone().map(|it| ("commit".to_owned(), it));
        let version = ("chart_version".to_owned(), self.version.clone());
        commit.into_iter().chain([version])
    }

    /// Such as `chart api 1.2.0 (commit 4b825dc…)`.
    pub(crate) fn description(&self) -> String {
        let commit = self.commit.as_ref().map(|it| format!(" (commit {it})"));
        let commit = commit.unwrap_or_default();
        format!("chart {} {}{commit}", self.name, self.version)
    }

    pub(crate) fn was_edited(&self) -> bool {
        !Files::read(&self.path).is_ok_and(|files| files.digest() == self.digest)
    }

    /// The text of each `{{ … }}` in the chart and its subcharts.
    pub(crate) fn actions(&self) -> Vec<String> {
        let mut actions = Vec::new();
        let templates = self.files.under("templates");
        for content in templates.chain(self.files.get("values.yaml")) {
            let text = String::from_utf8_lossy(content);
            let opened = text.split("{{").skip(1);
            let inside = opened.filter_map(|rest| rest.split("}}").next());
            actions.extend(inside.map(String::from));
        }
        actions
    }

    /// Whether it calls a function that gives something new each time.
    pub(crate) fn may_vary(&self) -> bool {
        static CALL: LazyLock<Option<Regex>> = LazyLock::new(|| {
            let names = "rand[A-Z]\\w*|gen[A-Z]\\w*|uuidv4|now|ago|shuffle|htpasswd|bcrypt|encryptAES|keys|values";
            Regex::new(&format!(r"(?-u)(^|[\s(|-])({names})\b")).ok()
        });
        self.actions()
            .iter()
            .any(|action| CALL.as_ref().is_none_or(|call| call.is_match(action)))
    }

    pub(crate) fn mentions(&self, word: &str) -> bool {
        self.actions().iter().any(|action| action.contains(word))
    }
}

fn read(path: &Path, span: &Span) -> Result<Files, Diagnostic> {
    Files::read(path).map_err(|error| {
        Diagnostic::error(format!("cannot read the chart {}: {error}", path.display())).at(span, "")
    })
}

/// The chart's path, with its dependencies built, and the commit of a git source.
async fn local(
    fetcher: &Fetcher<'_>,
    source: &Source,
) -> Result<(PathBuf, Option<String>), Failure> {
    let (path, commit) = match source {
        Source::Local(path) => (path.clone(), None),
        Source::Git(_) => {
            let checkout = git::checkout(&fetcher.cli.step, source, fetcher.span).await?;
            (checkout.dir, checkout.commit)
        }
    };
    if !path.is_file() && !path.join("Chart.yaml").is_file() {
        let what = if path.is_dir() {
            "has no Chart.yaml"
        } else {
            "does not exist"
        };
        let problem = Diagnostic::error(format!("the chart {} {what}", path.display()))
            .at(fetcher.span, "")
            .with_help("a chart from a repository needs `repository` too");
        // An earlier stage may be about to write it.
        return Err(Failure::unreachable(problem));
    }
    if !dependencies::are_missing(&path) {
        return Ok((path, commit));
    }
    let key = [
        "chart dependencies",
        &path.to_string_lossy(),
        &read(&path, fetcher.span)?.digest(),
    ];
    let build = dependencies::build(fetcher, &path);
    Ok((fetcher.once(&key, build).await?, commit))
}

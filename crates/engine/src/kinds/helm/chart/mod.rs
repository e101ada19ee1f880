//! Turns a stage's `chart` into a folder or archive on this machine. A run fetches each chart
//! once, so what it installs is the version that it planned.

mod cache;
pub(super) mod dependencies;
mod fetcher;
pub(super) mod files;
mod helmignore;
pub(super) mod kustomize;
pub(super) mod pin;
pub(super) mod plain;
pub(super) mod range;
mod registry;
mod settings;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use stack_hcl_parse::stack::{self, HelmConfig, Source};
use stack_hcl_parse::syntax::{Diagnostic, Span};
use tempfile::TempDir;

use self::fetcher::Fetcher;
use self::files::Files;
use self::helmignore::HelmIgnore;
use self::range::Range;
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
    /// The chart's folder, if it was made of plain manifests.
    generated: Option<TempDir>,
}

impl Chart {
    /// `None` while an argument that chooses the chart is unknown.
    pub(crate) async fn fetch(cli: &Cli, config: &HelmConfig) -> Result<Option<Self>, Failure> {
        let span = config.chart.span();
        if let Some(manifests) = &config.manifests {
            let generated = plain::of_manifests(cli, manifests, config)?;
            return Ok(Some(Self::generated(generated, None, span)?));
        }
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
        let fetcher = Fetcher {
            cli,
            span,
            login,
            plain_http: config.plain_http,
        };
        let range = Range::of(chart, version);
        let pinned = range.as_ref().map(|it| it.pinned(&cli.step)).transpose();
        let pinned = pinned.map_err(|problem| problem.at(span, ""))?.flatten();
        let version = pinned.as_ref().or(version).map(String::as_str);
        let (path, commit) = match chart {
            stack::Chart::Source(source) => local(&fetcher, source).await?,
            stack::Chart::Oci(url) => (fetcher.remote(url, None, version).await?, None),
            stack::Chart::Repository { url, name } => {
                (fetcher.remote(url, Some(name), version).await?, None)
            }
        };
        if path.is_dir() && !path.join("Chart.yaml").is_file() {
            let generated = plain::of_folder(cli, &path, config).await?;
            let chart = generated.map(|it| Self::generated(it, commit, span));
            return Ok(chart.transpose()?);
        }
        let chart = Self::at(path, commit, span)?;
        if let Some(range) = range {
            range.record(&cli.step, &chart.version);
        }
        Ok(Some(chart))
    }

    fn generated(dir: TempDir, commit: Option<String>, span: &Span) -> Result<Self, Diagnostic> {
        let chart = Self::at(dir.path().to_owned(), commit, span)?;
        Ok(Self {
            generated: Some(dir),
            ..chart
        })
    }

    pub(crate) fn at(
        path: PathBuf,
        commit: Option<String>,
        span: &Span,
    ) -> Result<Self, Diagnostic> {
        let files = read(&path, span)?;
        let metadata = yaml::document(files.get("Chart.yaml").unwrap_or_default());
        let field = |name: &str| match &metadata[name] {
            serde_json::Value::Number(number) => number.to_string(),
            other => text(other).to_owned(),
        };
        let digest = files.digest();
        Ok(Self {
            path,
            name: field("name"),
            version: field("version"),
            files,
            digest,
            commit,
            generated: None,
        })
    }

    /// A copy with no templates, which prints the `crds/` that its values switch on and cannot fail.
    pub(crate) fn only_definitions(&self, dir: &Path, span: &Span) -> Result<Self, Failure> {
        for (name, content) in self.files.behind_definitions() {
            let path = dir.join(name);
            fs_err::create_dir_all(path.parent().unwrap_or(dir))?;
            fs_err::write(path, content)?;
        }
        Ok(Self::at(dir.to_owned(), self.commit.clone(), span)?)
    }

    /// Whether it only prints manifests, so that nothing but its objects matters.
    pub(crate) fn is_plain(&self) -> bool {
        self.generated.is_some()
    }

    /// Earlier versions of `stack` took the digest of what `.helmignore` leaves out too.
    pub(crate) fn has_digest(&self, digest: &str) -> bool {
        let with_all = || Files::read_without(&self.path, HelmIgnore::default());
        digest == self.digest || with_all().is_ok_and(|files| files.digest() == digest)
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
        match self.is_plain() {
            true => format!("plain manifests{commit}"),
            false => format!("chart {} {}{commit}", self.name, self.version),
        }
    }

    pub(crate) fn was_edited(&self) -> bool {
        !Files::read(&self.path).is_ok_and(|files| files.digest() == self.digest)
    }

    /// The text of each `{{ … }}` in the chart and its subcharts.
    pub(crate) fn actions(&self) -> Vec<String> {
        let mut actions = Vec::new();
        if self.is_plain() {
            return actions;
        }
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
    if !path.exists() {
        let problem = Diagnostic::error(format!("the chart {} does not exist", path.display()))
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

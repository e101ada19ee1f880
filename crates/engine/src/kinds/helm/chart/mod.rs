//! Turns a stage's `chart` into a folder or archive on this machine. A run fetches each chart
//! once, so what it installs is the version that it planned.

pub(super) mod dependencies;
mod files;
mod settings;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use stack_hcl_parse::stack::{self, HelmConfig, Source};
use stack_hcl_parse::syntax::{Diagnostic, Span};

use super::cli::Cli;
use super::yaml;
use crate::event::Activity;
use crate::failure::{Failure, FailureKind};
use crate::system::git;
use crate::system::process::Output;
use files::Files;
use settings::{Login, Settings, split_login};

pub(super) struct Chart {
    pub path: PathBuf,
    pub name: String,
    pub version: String,
    pub files: Files,
    pub digest: String,
    commit: Option<String>,
}

impl Chart {
    /// `None` while an argument that chooses the chart is unknown.
    pub(super) async fn fetch(cli: &Cli, config: &HelmConfig) -> Result<Option<Self>, Failure> {
        let optional = [&config.version, &config.username, &config.password].map(|setting| {
            setting
                .as_ref()
                .map_or(Some(None), |setting| setting.known().map(Some))
        });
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
            stack::Chart::Source(source) => fetcher.local(source).await?,
            stack::Chart::Oci(url) => (fetcher.remote(url, None, version).await?, None),
            stack::Chart::Repository { url, name } => {
                (fetcher.remote(url, Some(name), version).await?, None)
            }
        };
        let files = read(&path, span)?;
        let metadata = yaml::document(files.get("Chart.yaml").unwrap_or_default());
        let field = |name: &str| match &metadata[name] {
            serde_json::Value::Number(number) => number.to_string(),
            other => yaml::text(other).to_owned(),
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

    /// What a saved plan is tied to.
    pub(super) fn resolved(&self) -> impl Iterator<Item = (String, String)> {
        let commit = self
            .commit
            .clone()
            .map(|commit| ("commit".to_owned(), commit));
        commit
            .into_iter()
            .chain([("chart_version".to_owned(), self.version.clone())])
    }

    /// Such as `chart api 1.2.0 (commit 4b825dc…)`.
    pub(super) fn description(&self) -> String {
        let commit = self
            .commit
            .as_ref()
            .map(|commit| format!(" (commit {commit})"));
        format!(
            "chart {} {}{}",
            self.name,
            self.version,
            commit.unwrap_or_default()
        )
    }

    pub(super) fn was_edited(&self) -> bool {
        !Files::read(&self.path).is_ok_and(|files| files.digest() == self.digest)
    }

    /// The text of each `{{ … }}` in the chart and its subcharts.
    pub(super) fn actions(&self) -> Vec<String> {
        let mut actions = Vec::new();
        for content in self
            .files
            .under("templates")
            .chain(self.files.get("values.yaml"))
        {
            let text = String::from_utf8_lossy(content);
            let inside = text
                .split("{{")
                .skip(1)
                .filter_map(|rest| rest.split("}}").next());
            actions.extend(inside.map(String::from));
        }
        actions
    }

    /// Whether it calls a function that gives something new each time.
    pub(super) fn may_vary(&self) -> bool {
        static CALL: LazyLock<Option<Regex>> = LazyLock::new(|| {
            let names = "rand[A-Z]\\w*|gen[A-Z]\\w*|uuidv4|now|ago|shuffle|htpasswd|bcrypt|encryptAES|keys|values";
            Regex::new(&format!(r"(?-u)(^|[\s(|-])({names})\b")).ok()
        });
        self.actions()
            .iter()
            .any(|action| CALL.as_ref().is_none_or(|call| call.is_match(action)))
    }

    pub(super) fn mentions(&self, word: &str) -> bool {
        self.actions().iter().any(|action| action.contains(word))
    }
}

fn read(path: &Path, span: &Span) -> Result<Files, Diagnostic> {
    Files::read(path).map_err(|error| {
        Diagnostic::error(format!("cannot read the chart {}: {error}", path.display())).at(span, "")
    })
}

struct Fetcher<'a> {
    cli: &'a Cli,
    span: &'a Span,
    login: Option<Login>,
    plain_http: bool,
}

impl Fetcher<'_> {
    async fn local(&self, source: &Source) -> Result<(PathBuf, Option<String>), Failure> {
        let (path, commit) = match source {
            Source::Local(path) => (path.clone(), None),
            Source::Git(_) => {
                let checkout = git::checkout(&self.cli.step, source, self.span).await?;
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
                .at(self.span, "")
                .with_help("a chart from a repository needs `repository` too");
            // An earlier stage may be about to write it.
            return Err(Failure::unreachable(problem));
        }
        if !dependencies::are_missing(&path) {
            return Ok((path, commit));
        }
        let question = [
            "chart dependencies",
            &path.to_string_lossy(),
            &read(&path, self.span)?.digest(),
        ];
        Ok((
            self.once(&question, dependencies::build(self, &path))
                .await?,
            commit,
        ))
    }

    /// `name` is the chart's in the repository at `url`; with none, `url` is an OCI reference.
    async fn remote(
        &self,
        url: &str,
        name: Option<&str>,
        version: Option<&str>,
    ) -> Result<PathBuf, Failure> {
        let question = [
            "chart",
            url,
            name.unwrap_or_default(),
            version.unwrap_or_default(),
        ];
        self.once(&question, self.pull(url, name, version)).await
    }

    async fn once(
        &self,
        question: &[&str],
        work: impl Future<Output = Result<PathBuf, Failure>>,
    ) -> Result<PathBuf, Failure> {
        let shared = self.cli.step.shared();
        let temp = shared.work.temp();
        // The part below our own folder is text, even where the whole path is not.
        let answer = async {
            let path = work.await?;
            Ok(path
                .strip_prefix(temp)
                .unwrap_or(&path)
                .to_string_lossy()
                .into_owned())
        };
        Ok(temp.join(
            shared
                .once(
                    question.iter().map(|&part| part.to_owned()).collect(),
                    answer,
                )
                .await?,
        ))
    }

    async fn pull(
        &self,
        url: &str,
        name: Option<&str>,
        version: Option<&str>,
    ) -> Result<PathBuf, Failure> {
        let step = &self.cli.step;
        step.status("fetching the chart");
        let _timed = step.stopwatch(Activity::Init);
        let (url, login_in_url) = split_login(url);
        let login = self.login.clone().or(login_in_url);
        let what = name.map_or_else(|| url.clone(), |name| format!("{name} from {url}"));
        let message = format!("cannot fetch the chart {what}");
        let mut settings = Settings::new(self.cli)?;
        let mut arguments: Vec<_> = version
            .map(|version| format!("--version={version}"))
            .into_iter()
            .collect();
        let reference = match name {
            None => {
                login
                    .iter()
                    .for_each(|login| settings.add_registry(&url, login));
                arguments.extend(self.plain_http.then(|| "--plain-http".to_owned()));
                url
            }
            Some(name)
                if login.is_some()
                    || settings.has_login_for(&url)
                    || step.secrets().appears_in(&url) =>
            {
                let repository = settings.add_repository(&url, login.as_ref());
                let output = settings
                    .command()?
                    .args(["repo", "update"])
                    .run_logged()
                    .await?;
                if !output.success() || output.stderr.contains("Unable to get an update") {
                    return Err(self.failure(&output, &message));
                }
                format!("{repository}/{name}")
            }
            Some(name) => {
                arguments.push(format!("--repo={url}"));
                name.to_owned()
            }
        };
        let destination = step.temp_dir()?;
        let command = settings
            .command()?
            .arg("pull")
            .arg("--destination")
            .arg(destination.path());
        let output = command
            .args(arguments)
            .args(["--", &reference])
            .run_logged()
            .await?;
        if !output.success() {
            return Err(self.failure(&output, &message));
        }
        let archive = fs_err::read_dir(destination.keep())?.next().transpose()?;
        archive
            .map(|archive| archive.path())
            .ok_or_else(|| output.failure(message))
    }

    fn failure(&self, output: &Output, message: &str) -> Failure {
        let said = output.stderr.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| said.contains(phrase));
        let mut problem = Diagnostic::error(message).at(self.span, "");
        if says(&[
            ": 401",
            ": 403",
            "unauthorized",
            "forbidden",
            "denied",
            "credential",
        ]) {
            problem = problem.with_help("check `username` and `password`");
        } else if says(&["http response to https client"]) {
            problem = problem.with_help("a registry without TLS needs `plain_http = true`");
        }
        let mut failure = output.failure_from(problem);
        if failure.kind == FailureKind::Error && says(&["dial tcp", "no such host", "timeout"]) {
            failure.kind = FailureKind::Unreachable;
        }
        failure
    }
}

//! Pulls a chart from a repository or a registry.

use std::path::PathBuf;

use stack_hcl_parse::syntax::{Diagnostic, Span};

use super::cache::Slot;
use super::range::is_exact;
use super::registry;
use super::settings::{Login, Settings, split_login};
use crate::event::Activity;
use crate::failure::{Failure, FailureKind};
use crate::kinds::helm::cli::Cli;
use crate::system::folders::entries;
use crate::system::process::Output;

pub(super) struct Fetcher<'a> {
    pub cli: &'a Cli,
    pub span: &'a Span,
    pub login: Option<Login>,
    pub plain_http: bool,
}

impl Fetcher<'_> {
    /// `name` is the chart's in the repository at `url`. With none, `url` is an OCI reference, and
    /// with an empty one it is that of an archive.
    pub(super) async fn remote(
        &self,
        url: &str,
        name: Option<&str>,
        version: Option<&str>,
    ) -> Result<PathBuf, Failure> {
        let pull = self.pull(url, name, version);
        let (name, version) = (name.unwrap_or_default(), version.unwrap_or_default());
        self.once(&["chart", url, name, version], pull).await
    }

    /// Does `work` once in a run for each `key`.
    pub(super) async fn once(
        &self,
        key: &[&str],
        work: impl Future<Output = Result<PathBuf, Failure>>,
    ) -> Result<PathBuf, Failure> {
        let shared = self.cli.step.shared();
        let temp = shared.work.temp();
        // The part below our own folder is text, even where the whole path is not.
        let answer = async {
            let path = work.await?;
            let below = path.strip_prefix(temp).unwrap_or(&path);
            Ok(below.to_string_lossy().into_owned())
        };
        let key = key.iter().map(|&part| part.to_owned()).collect();
        Ok(temp.join(shared.once(key, answer).await?))
    }

    /// The file that holds the index of the repository at `url`. A run fetches it once.
    pub(super) async fn index(
        &self,
        url: &str,
        login: Option<&Login>,
        message: &str,
    ) -> Result<PathBuf, Failure> {
        let fetch = async {
            let mut settings = Settings::new(self.cli)?;
            let name = settings.add_repository(url, login);
            let command = settings.command()?.args(["repo", "update"]);
            let output = command.run_logged().await?;
            if !output.success() || output.stderr.contains("Unable to get an update") {
                return Err(self.failure(&output, message));
            }
            let index = self.cli.step.temp_dir()?.keep().join("index.yaml");
            fs_err::rename(settings.index_of(&name), &index)?;
            Ok(index)
        };
        let mut key = vec!["chart index", url.trim_end_matches('/')];
        key.extend(login.iter().flat_map(|it| [&*it.username, &*it.password]));
        self.once(&key, fetch).await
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
        let named = name.filter(|name| !name.is_empty());
        let what = named.map_or_else(|| url.clone(), |name| format!("{name} from {url}"));
        let message = format!("cannot fetch the chart {what}");
        let mut settings = Settings::new(self.cli)?;
        let mut arguments = Vec::from_iter(version.map(|it| format!("--version={it}")));
        let request = [
            url.trim_end_matches('/'),
            name.unwrap_or_default(),
            version.unwrap_or_default(),
        ];
        let mut slot = None;
        let reference = match name {
            None => {
                login
                    .iter()
                    .for_each(|login| settings.add_registry(&url, login));
                arguments.extend(self.plain_http.then(|| "--plain-http".to_owned()));
                let asked =
                    registry::manifest(self.cli, &url, version, login.as_ref(), self.plain_http);
                if let Some(manifest) = step.until_stopped(asked).await? {
                    let file = step.private_file("", &manifest)?;
                    slot = Some(Slot::new(step, &request, &[file.to_path_buf()], false)?);
                }
                url.clone()
            }
            Some("") => settings.add_archive(&url, login.as_ref())?,
            Some(name) => {
                let index = self.index(&url, login.as_ref(), &message).await?;
                let (indexes, may_move) = ([index.clone()], !version.is_some_and(is_exact));
                slot = Some(Slot::new(step, &request, &indexes, may_move)?);
                let repository = settings.add_repository(&url, login.as_ref());
                settings.add_index(&repository, &index)?;
                format!("{repository}/{name}")
            }
        };
        let destination = step.temp_dir()?.keep();
        if let Some((file, content)) = slot.as_ref().and_then(|slot| slot.read()?.pop()) {
            fs_err::write(destination.join(&file), content)?;
            return Ok(destination.join(file));
        }
        let command = settings.command()?.args(["pull", "--destination"]);
        let command = command.arg(&destination).args(arguments);
        let output = command.args(["--", &reference]).run_logged().await?;
        if !output.success() {
            return Err(self.failure(&output, &message));
        }
        let mut archives = entries(&destination);
        slot.inspect(|slot| slot.keep(&archives));
        archives.pop().ok_or_else(|| output.failure(message))
    }

    pub(super) fn failure(&self, output: &Output, message: &str) -> Failure {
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
